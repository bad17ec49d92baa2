"""What a trial's timings say of a whole run: which phase holds it up, and how long it takes."""

import os
from typing import NamedTuple

from pokecoord_rl.train.check.findings import Finding
from pokecoord_rl.train.check.turns import TURNS, Trial
from pokecoord_rl.train.run.recipe import Recipe


class Phases(NamedTuple):
    """The seconds of one step."""

    sampling: float
    training: float


def replies_at_once(recipe: Recipe) -> int:
    """Over all ranks: each version of each draw of a batch waits for one."""
    return recipe.groups.draws_per_step * recipe.trainer.steps_per_batch * recipe.groups.num_generations


def _staleness_to_overlap(recipe: Recipe) -> int:
    return 2 * recipe.trainer.steps_per_batch - 1


def _overlaps(recipe: Recipe, shares_card: bool) -> bool:
    """On one card the two phases may run together, but each slows the other."""
    vllm = recipe.trainer.vllm
    return vllm.in_use and vllm.max_staleness >= _staleness_to_overlap(recipe) and not shares_card


def bottleneck(recipe: Recipe, step: Phases, shares_card: bool) -> Finding:
    vllm, ranks, at_once = recipe.trainer.vllm, int(os.environ.get("WORLD_SIZE", 1)), replies_at_once(recipe)
    if step.training >= step.sampling:
        slower, remedy = "Training", "More ranks would shorten it"
        remedy += (
            ", and so would gradient_checkpointing: false if memory allows" * recipe.trainer.gradient_checkpointing
        )
    elif not vllm.in_use:
        slower, remedy = "Sampling", "On a GPU, vllm.start would shorten it"
    elif at_once > (allowed := vllm.concurrency * ranks * max(1, len(vllm.servers))):
        slower, remedy = (
            "Sampling",
            f"vllm.concurrency lets only {allowed} of {at_once} replies run at once, so raise it",
        )
    else:
        slower = "Sampling"
        remedy = f"A batch has {at_once} replies under way at once. Raise draws_per_step, or give vLLM more GPUs"
    if _overlaps(recipe, shares_card):
        timing = "The two overlap"
    elif shares_card:
        timing = "The two share a card, so their times add up"
    elif vllm.in_use:
        timing = f"The two take turns, since vllm.max_staleness is below {_staleness_to_overlap(recipe)}"
    else:
        timing = "The two take turns"
    seconds = f"A step of the trial took {step.sampling:.1f} s to sample and {step.training:.1f} s to train"
    return Finding("Bottleneck", f"{slower}. {seconds}, with no group skipped. {timing}. {remedy}")


def hours(
    recipe: Recipe, short: Recipe, step: Phases, shares_card: bool, evaluation: Trial, turns: float, needed: float
) -> Finding:
    """`short` is the trial's recipe, and `needed` is the share of its calls that the run will need."""
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    starts, tried = recipe.groups.starts, short.groups.starts.turns if short.groups.starts else TURNS
    played = turns if starts is None else starts.share * starts.turns + (1 - starts.share) * turns
    training = recipe.max_steps * (max(step) if _overlaps(recipe, shares_card) else sum(step)) * played / tried / 3600
    battles = recipe.evaluation.battles_per_checkpoint * recipe.evaluation.inline
    evaluating = (
        battles * (1 - -recipe.max_steps // recipe.save_steps) * turns * evaluation.seconds_a_turn / ranks / 3600
    )
    training, evaluating = needed * training, needed * evaluating
    return Finding(
        "Time",
        f"About {training + evaluating:.2g} hours: {training:.2g} of GRPO and {evaluating:.2g} of evaluation"
        f"{', plus the warm start' * bool(recipe.warm_start)}. That is rough, since a trial's batches are small",
    )
