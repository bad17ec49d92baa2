"""All that can be found wrong with a recipe before a model loads."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.value.battles import battles_in
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.sim.teams import read_teams
from pokecoord_rl.sim.value import RecordedBattle, read_value_model
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.folder import short_name
from pokecoord_rl.train.run.recipe import Evaluation, Recipe
from pokecoord_rl.train.run.stored import code_identity
from pokecoord_rl.train.trainer.settings import Lora, head_refused

_HEAD = "lm_head"
_BEYOND_LORA = ("use_dora", "modules_to_save", "trainable_token_indices", "target_parameters")


def _require_other_draws(evaluation: Evaluation, battles: Iterable[RecordedBattle], source: str) -> None:
    """Goes by the battles themselves, since a file of records may have left its study's folder."""
    for number, side, seed in battles:
        draw = Draw("eval", evaluation.seed, number)
        if number < evaluation.battles // 2 and seed == str(draw.derive("match", side)):
            raise PokecoordError(
                f"{source} draws that this run is evaluated on. "
                f"Set evaluation.seed to another number than {evaluation.seed}, or record with --stream train."
            )


def _require_strangers(strangers: Sequence[str]) -> None:
    names: dict[str, str] = {}
    for partner in strangers:
        try:
            parse_spec(partner, second=True)
        except PokecoordError as error:
            raise PokecoordError(f"evaluation.partners takes self or a player. {error}") from None
        if (other := names.setdefault(short_name(partner), partner)) != partner:
            shown = (name.partition("@http")[0] for name in (other, partner))
            raise PokecoordError(f"evaluation.partners: {' and '.join(shown)} would share a folder. Rename one.")


def _adapter_config(model: str) -> dict[str, Any]:
    return read_json(Path(checkpoints.first_of(model)) / checkpoints.ADAPTER_CONFIG)


def _require_fitting_adapters(recipe: Recipe) -> None:
    model, per_seat = recipe.model, recipe.trainer.adapters == "per-seat"
    if seats := checkpoints.seats_of(model):
        instead = f"start from one seat's, such as {seats[0]}"
        if not checkpoints.differ_only_in_weights(*seats):
            raise PokecoordError(f"The seats of {model} are not adapters of one shape on one base model, so {instead}.")
        if not per_seat:
            raise PokecoordError(f"{model} has an adapter for each seat. Set adapters: per-seat, or {instead}.")
        if recipe.warm_start:
            raise PokecoordError(f"A warm start teaches one model, and {model} has two. Leave it out, or {instead}.")
    if per_seat and checkpoints.base_of(model):
        config = _adapter_config(model)
        if (
            config.get("peft_type") != "LORA"
            or config.get("bias", "none") != "none"
            or any(map(config.get, _BEYOND_LORA))
        ):
            raise PokecoordError(
                f"adapters: per-seat needs plain LoRA, and {model} trains more than that. "
                "Merge it into its model, and train that."
            )


def _require_plain_head(model: str, lora: Lora) -> None:
    """By the head's usual name. One with another is found when the model has loaded."""
    brought = checkpoints.base_of(model) is not None
    targets = _adapter_config(model).get("target_modules") if brought else lora.target_modules
    try:
        adapted = re.fullmatch(targets, _HEAD) if isinstance(targets, str) else _HEAD in (targets or ())
    except re.error as error:
        raise PokecoordError(f"lora.target_modules is read as a pattern, and is none: {error}.") from None
    if adapted:
        raise head_refused(_HEAD, brought)


def check_inputs(recipe: Recipe) -> RolloutCollector:
    code_identity(recipe)
    if recipe.model != NANO:
        checkpoints.require(recipe.model)
    _require_fitting_adapters(recipe)
    _require_plain_head(recipe.model, recipe.trainer.lora)
    if recipe.evaluation.teams not in (None, recipe.game.teams):
        with Worker() as worker:
            read_teams(worker, Path(str(recipe.evaluation.teams)))
    for opponent in recipe.evaluation.opponents:
        parse_spec(opponent, seat=recipe.game.seats.opponent)
    _require_strangers(recipe.evaluation.strangers)
    if warm_start := recipe.warm_start:
        if warm_start.teacher:
            parse_spec(warm_start.teacher)
        elif next(read_records(str(warm_start.records)), None) is None:
            raise PokecoordError(f"warm_start.records: {warm_start.records} holds no battle.")
        else:
            _require_other_draws(
                recipe.evaluation,
                battles_in(str(warm_start.records)),
                f"warm_start.records: {warm_start.records} holds",
            )
    if name := recipe.groups.reward.value_model:
        _require_other_draws(recipe.evaluation, read_value_model(name).first_battles, f"{name} was fitted on")
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    if recipe.trainer.vllm.starts_own and ranks > int(os.environ.get("LOCAL_WORLD_SIZE", ranks)):
        raise PokecoordError("vllm.start serves one machine. On several, give vllm.servers, as --vllm-nodes does.")
    if (draws := recipe.groups.draws_per_step) < ranks:
        raise PokecoordError(f"draws_per_step is {draws}, which leaves some of {ranks} ranks idle.")
    scorers = max(1, available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    return RolloutCollector(recipe.game, recipe.groups, scorers, recipe.evaluation.talk_value, recipe.split_by)
