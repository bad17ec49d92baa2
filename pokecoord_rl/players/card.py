"""What a checkpoint remembers of how it is to be played."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_serializer, field_validator

from pokecoord_rl.base.config import Settings, validate
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.game.settings import PROMPT_VERSION, Style
from pokecoord_rl.inference.checkpoints import CARD, seats_of
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types.rules import Mode, Sight, Talk, TeamRules


class Manner(Settings):
    """How a model is addressed, and how it replies."""

    style: Style = Style()
    sampling: Sampling = Sampling()


class Card(Manner):
    """Written last, so that it also marks a checkpoint as complete."""

    format_version: int = 1
    prompt_version: int = PROMPT_VERSION
    base: str | None = None
    """For an adapter: a hub id, or a folder. One that starts with `..` or `./` is relative to the checkpoint."""
    sight: Sight = "full"
    second: Manner | None = Field(default=None, exclude_if=lambda manner: manner is None)
    """Of the team's second seat, if it was trained with its own."""
    mode: Mode | None = None
    """None on a card that remembers no rules of talk."""
    announce: bool | None = None
    """None if it was as the mode has it."""
    talk: Talk = Talk()

    @classmethod
    def of(cls, rules: TeamRules, first: Manner, second: Manner) -> Self:
        return cls(
            style=first.style,
            sampling=first.sampling,
            prompt_version=first.style.prompt_version,
            sight=rules.sight,
            second=second if second != first else None,
            mode=rules.mode,
            announce=None if rules.announces == rules.talk.announce_choice else rules.announces,
            talk=rules.changes,
        )

    @field_validator("talk")
    @classmethod
    def _names_no_code(cls, talk: Talk) -> Talk:
        """A checkpoint may come from anyone, and to play a channel is to import it."""
        return talk.model_copy(update={"channel": None})

    @field_serializer("talk")
    def _only_what_was_changed(self, talk: Talk) -> dict[str, Any]:
        return talk.model_dump(exclude_none=True)


def write_card(folder: Path, card: Card, base: str | None) -> None:
    """A seat's folder gets one too, so that it can be seated alone."""
    for seat, manner in zip(seats_of(str(folder)), (card, card.second or card), strict=False):
        own = {"style": manner.style, "sampling": manner.sampling, "prompt_version": manner.style.prompt_version}
        _write(Path(seat), card.model_copy(update=own | {"second": None}), base, folder.resolve().parent)
    _write(folder, card, base, folder.resolve().parent)


def _write(folder: Path, card: Card, base: str | None, run: Path) -> None:
    if base and Path(base).is_dir():
        # A base inside the run folder is named relatively, so that the folder can be moved.
        inside = Path(base).resolve().is_relative_to(run)
        base = os.path.relpath(Path(base).resolve(), folder.resolve()) if inside else str(Path(base).resolve())
    write_json(folder / CARD, card.model_copy(update={"base": base}).model_dump())


def read_card(model: str) -> Card | None:
    if not (path := Path(model) / CARD).is_file():
        return None
    stored = read_json(path)
    for manner in filter(None, (stored, stored.get("second"))):  # a style that names no version has the card's
        manner["style"] = {"prompt_version": stored.get("prompt_version", 1), **manner.get("style", {})}
    return validate(Card, stored)
