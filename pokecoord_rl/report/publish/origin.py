"""What is known of a checkpoint: the run that trained it, and the studies that measured it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import or_shipped, read_json
from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.results import TEAM_ROLES, Summary
from pokecoord_rl.evaluate.study.folder import read_summary
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.players.card import Card, read_card
from pokecoord_rl.report.public_names import is_a_path, told_apart, without_folders
from pokecoord_rl.train.run.folder import RunFolder

_OF_THE_MACHINE = ("output_dir", "report_to", "wandb_project")


class Measurement(NamedTuple):
    summary: Summary
    weights: str | None
    """The fingerprint by which the summary knows the checkpoint."""
    is_of_the_start: bool = False


class Training(NamedTuple):
    step: int
    recipe: dict[str, Any]
    """Its keys, without the machine's paths and addresses."""
    software: list[Software]
    seat: str | None
    """If the checkpoint is one seat's adapter."""


class Origin(NamedTuple):
    folder: Path
    card: Card
    training: Training | None
    measurements: list[Measurement]


def read_origin(checkpoint: Path, studies: Sequence[Path] = ()) -> Origin:
    """A run's folder stands for its last checkpoint."""
    folder = or_shipped(Path(str(checkpoint).removeprefix("hf:")).expanduser(), "checkpoints").resolve()
    if (whole := RunFolder(folder)).is_begun and whole.steps():
        folder = whole.checkpoint(whole.last_step)
    if not (card := read_card(str(folder))):
        raise PokecoordError(
            f"{checkpoint} is not a complete checkpoint: it has no {checkpoints.CARD}. Give a training run's folder, "
            "or one of its checkpoint-N folders."
        )
    checkpoints.require(str(folder))
    weights = checkpoints.fingerprint(str(folder))
    own = [Measurement(read_summary(study.expanduser()), weights) for study in studies]
    for study, each in zip(studies, own, strict=True):
        if not _is_of_them(each):
            raise PokecoordError(f"The team of {study} does not have the weights of {checkpoint}.")
    seat = folder.name if str(folder) in checkpoints.seats_of(str(folder.parent)) else None
    team = folder.parent if seat else folder
    run, step = RunFolder(team.parent), re.fullmatch(r"checkpoint-(\d+)", team.name)
    if not (step and run.is_begun):
        return Origin(folder, card, None, own)
    stored = run.recipe()
    if card.mode is None:  # an earlier release's card has no rules of talk, and its run does
        rules = Card.of(stored.game.rules, card, card)
        card = card.model_copy(update={"mode": rules.mode, "announce": rules.announce, "talk": rules.talk})
    keys = stored.model_dump(mode="json")
    recipe = {key: _public(value) for key, value in keys.items() if key not in _OF_THE_MACHINE}
    recipe["vllm"].pop("servers")
    training = Training(int(step[1]), recipe, read_json(run.path / "recipe.json").get("software", []), seat)
    return Origin(folder, card, training, _evaluations(run, training.step, weights) + own)


def _evaluations(run: RunFolder, step: int, weights: str | None) -> list[Measurement]:
    """Of these very weights, and for comparison those of the run's start."""
    start = checkpoints.fingerprint(str(run.checkpoint(0)))
    found = [
        Measurement(read_summary(each.folder), weights if each.step == step else start, each.step != step)
        for each in run.evaluations()
        if each.step in (0, step)
    ]
    true = sorted(filter(_is_of_them, found), key=lambda each: each.is_of_the_start)
    return true if any(not each.is_of_the_start for each in true) else []


def _is_of_them(each: Measurement) -> bool:
    return any(each.weights and each.summary["settings"][role].get("weights") == each.weights for role in TEAM_ROLES)


def _public(value: Any) -> Any:
    """A prompt's text stays whole, since the model needs it."""
    if isinstance(value, dict) and value.keys() != {"text"}:
        names = told_apart({key: _public(key) for key in value})
        return {names[key]: _public(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_public, value))
    if not isinstance(value, str):
        return value
    kind, name = re.findall(r"^(hf:|openai:|)(.*)", value.strip(), re.DOTALL)[0]
    name, served = re.subn(r"@https?://.*", "", name) if kind == "openai:" else (name, 0)
    return kind + (without_folders(name) if is_a_path(name) else name) + "@BASE_URL" * served
