"""Checks a training recipe by three steps in a scratch folder: two on its own play, and one at the worst length."""

import math
import resource
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.gpus import Shares
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.inference.model import Model
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.players.llm import Teammate
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.processes import playing
from pokecoord_rl.rl.settings import Starts
from pokecoord_rl.rollout.loop import Lineup
from pokecoord_rl.train.check import machine, pace
from pokecoord_rl.train.check.findings import Finding, attempt
from pokecoord_rl.train.check.turns import TURNS, Trial, first_turns, invalid_replies, sampling_speed, turns_a_battle
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import Recipe, load_recipe

_FORKING = ("turn", "call", "message")
_MOST_BATTLES = 8
_STEPS, _TIMED, _WORST = 3, 1, 2
"""The first step is not timed, since kernels compile in it."""


def quick_checks(recipe: Recipe) -> Iterator[Finding]:
    def free_folder() -> str:
        folder = RunFolder(recipe.trainer.output_dir)
        folder.check(recipe)
        return f"{folder.path} " + (f"resumes at step {folder.last_step}" if folder.steps() else "is free")

    yield machine.simulator()
    yield attempt("Run folder", free_folder)
    yield machine.torch_driver()
    if recipe.model != NANO:
        yield (found := machine.weights(recipe.model))
        if found.verdict == "ok":
            yield from machine.kernels(recipe.model)
            yield from machine.triton(recipe.model)
    if recipe.trainer.vllm.starts_own:
        yield machine.vllm_program()
    base = checkpoints.base_of(recipe.model) or recipe.model
    yield from (machine.training_server(url, base) for url in recipe.trainer.vllm.servers)


def _shortened(recipe: Recipe, home: str) -> Recipe:
    """From the run's last checkpoint, if it has one. Every group is trained on, so that there is a gap to measure."""
    folder, starts = RunFolder(recipe.trainer.output_dir), recipe.groups.starts
    changes: dict[str, Any] = {
        "output_dir": home,
        "model": str(folder.checkpoint(folder.last_step)) if folder.steps() else recipe.model,
        "credit": recipe.groups.credit if recipe.groups.credit in _FORKING else "turn",
        "starts": starts if starts and starts.share == 1 else Starts(script="all-round", turns=TURNS, share=1),
        "vllm.max_staleness": 0,
    }
    fixed = {"warm_start": None, "max_steps": _STEPS, "steps_per_batch": 1, "save_steps": _STEPS}
    return load_recipe(recipe.model_dump(), changes | fixed | {"skip_equal_groups": False, "keep_episodes_mb": 0})


def _evaluation_trial(recipe: Recipe, collector: RolloutCollector, model: Model) -> Trial:
    first, second, _ = (Teammate(model, manner.style, manner.sampling) for manner in recipe.game.manners.values())
    bot, battles = Bot(SCRIPTS["max-damage"]), min(_MOST_BATTLES, recipe.evaluation.concurrency)
    teams = Lineup(first, second, recipe.game.rules), Lineup(bot, bot, recipe.game.rules)
    return first_turns(collector.worker, *teams, battles, collector.pool)


def _peak_memory() -> str:
    import torch

    if torch.cuda.is_available():
        most, total = torch.cuda.max_memory_reserved(), torch.cuda.mem_get_info()[1]
        return f"{most / 1e9:.1f} of the card's {total / 1e9:.1f} GB"
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{resident / 1e9:.1f} GB of main memory"


def trial(recipe: Recipe, cards: Shares) -> Iterator[Finding]:
    """Runs on every rank."""
    import torch
    from accelerate.utils import broadcast_object_list, gather_object
    from transformers import PrinterCallback, TrainerCallback

    from pokecoord_rl.train.check import dry_run
    from pokecoord_rl.train.run import stages
    from pokecoord_rl.train.run.warm_start import check_teacher

    check_teacher(recipe)
    first_rank, steps = stages.join_ranks(recipe.trainer), list[dict[str, Any]]()
    with ExitStack() as stack:
        # Beside the run's folder, where the servers can read it too.
        parent = Path(recipe.trainer.output_dir).absolute().parent
        parent.mkdir(parents=True, exist_ok=True)
        (home,) = broadcast_object_list([tempfile.mkdtemp(prefix=".check-", dir=parent) if first_rank else ""])
        if first_rank:
            stack.callback(shutil.rmtree, home)
        short = _shortened(recipe, home)
        collector = stack.enter_context(check_inputs(short))
        stages.load_players(collector)
        worst, worst_tokens = dry_run.worst_case(short, collector)

        # A server's speed depends on how many replies it has under way, so it is timed on a whole batch.
        together = recipe.trainer.steps_per_batch if recipe.trainer.vllm.in_use else 1

        def play(models: Sequence[Model], batch: range, rank: int, ranks: int) -> list[Experience]:
            if batch.start == _WORST:
                return [Experience(worst)]
            steps_played = range(_TIMED, _TIMED + together) if batch.start == _TIMED else batch
            return collect(models, steps_played, rank, ranks)[:1]

        class Noting(TrainerCallback):
            def on_step_end(self, *_: Any, **__: Any) -> None:
                steps.append(trainer.step_figures)
                if len(steps) == _WORST:
                    trainer.largest_gap = math.inf  # that step's samples are made up

        start = stages.base_model(short.model, short.nano, short.game, RunFolder(home))
        log = parent / f"{Path(recipe.trainer.output_dir).name}-check-vllm.log"
        servers = stack.enter_context(stages.vllm_servers(short.model, short.game, short.trainer, cards, log))
        collect = stack.enter_context(playing(collector, servers))
        trainer = stack.enter_context(stages.new_trainer(start, short.trainer, play, servers))
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(Noting())
        try:
            trainer.train()
            with trainer.source.policy(trainer) as model:
                evaluation = _evaluation_trial(short, collector, model)
        except torch.OutOfMemoryError:
            raise PokecoordError(
                f"The card ran out of memory in step {len(steps) + 1} of {_STEPS}. The longest pass has "
                f"{worst_tokens:,} tokens. Lower batch_tokens or sampling.max_tokens, set gradient_checkpointing, "
                "or use ZeRO-3."
            ) from None
        turns = turns_a_battle(collector.worker, collector.pool)
    # A rank that has played its share waits for the others, and counts that as training.
    sampling, training = zip(*gather_object([(steps[_TIMED]["time/play"], steps[_TIMED]["time/train"])]), strict=True)
    step, shares_card = (
        pace.Phases(max(sampling) / together, min(training)),
        cards.shared and short.trainer.vllm.starts_own,
    )
    served = (
        "Each kind of module changes the served model"
        if recipe.trainer.vllm.in_use
        else "The sampler uses the trainer's own"
    )
    yield Finding("Adapter", served)
    yield Finding("Sampler gap", f"{steps[0]['sampler_gap'] or 0:.1e} in a token's log-probability")
    yield Finding("Peak memory", f"{_peak_memory()}, with a pass of {worst_tokens:,} tokens")
    untaught = recipe.warm_start and short.model == recipe.model
    yield invalid_replies(evaluation.calls, None if untaught else "Add a warm_start, or raise sampling.max_tokens.")
    yield sampling_speed(evaluation)
    yield Finding("Training", f"{worst_tokens / steps[_WORST]['time/train']:,.0f} tokens a second on each rank")
    # After a warm start, a choice will no longer take several attempts.
    needed = fmean(call.option is not None for call in evaluation.calls) if untaught else 1
    yield pace.bottleneck(recipe, step, shares_card)
    yield pace.hours(recipe, short, step, shares_card, evaluation, turns, needed)
