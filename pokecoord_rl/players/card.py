"""What a checkpoint remembers of how it is to be played."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_serializer, field_validator

from pokecoord_rl.base.config import Settings, validate
from pokecoord_rl.base.files import read_json
from pokecoord_rl.game.settings import PROMPT_VERSION, Mode, Sight, Style, Talk
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.inference.model import Sampling


class Manner(Settings):
    """How a model is addressed, and how it replies."""

    style: Style = Style()
    sampling: Sampling = Sampling()


class Card(Manner):
    """Written last, so that it also marks a checkpoint as complete."""

    format_version: int = 1
    prompt_version: int = PROMPT_VERSION
    base: str | None = None
    """For an adapter: a hub id, or a folder. One that starts with `..` is relative to the checkpoint."""
    sight: Sight = "full"
    second: Manner | None = Field(default=None, exclude_if=lambda manner: manner is None)
    """Of the team's second seat, if it was trained with its own."""
    mode: Mode | None = None
    """None on a card that remembers no rules of talk."""
    announce: bool | None = None
    """None if it was as the mode has it."""
    talk: Talk = Talk()

    @field_validator("talk")
    @classmethod
    def _names_no_code(cls, talk: Talk) -> Talk:
        """A checkpoint may come from anyone, and to play a channel is to import it."""
        return talk.model_copy(update={"channel": None})

    @field_serializer("talk")
    def _only_what_was_changed(self, talk: Talk) -> dict[str, Any]:
        return talk.model_dump(exclude_none=True)


def read_card(model: str) -> Card | None:
    if not (path := Path(model) / CARD).is_file():
        return None
    stored = read_json(path)
    for manner in filter(None, (stored, stored.get("second"))):  # a style that names no version has the card's
        manner["style"] = {"prompt_version": stored.get("prompt_version", 1), **manner.get("style", {})}
    return validate(Card, stored)
