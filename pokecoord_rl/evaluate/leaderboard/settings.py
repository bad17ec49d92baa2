"""Who is on a board, and under which rules. These are also the keys of a board file."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from pokecoord_rl.base.config import Settings, undotted
from pokecoord_rl.evaluate.leaderboard.suites import suite_settings
from pokecoord_rl.players.seats import Seat
from pokecoord_rl.types.rules import MODES, Mode, Sight

_LONGEST_NAME = 80


class Entry(Seat):
    """A player with its own settings, which go with it into every seat."""

    player: str
    name: str | None = None
    """What the board calls it. None is `player` without its server's address."""
    concurrency: int | None = Field(default=None, ge=1)
    """The most battles at once in its pairings."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_a_player(cls, given: object) -> object:
        return {"player": given} if isinstance(given, str) else undotted(given) if isinstance(given, dict) else given

    @field_validator("name")
    @classmethod
    def _is_one_short_line(cls, name: str | None) -> str | None:
        if name is not None and not (name.isprintable() and 0 < len(name.strip()) <= _LONGEST_NAME):
            raise ValueError(f"give one line of at most {_LONGEST_NAME} characters.")
        return name and name.strip()

    @property
    def seat(self) -> Seat:
        return Seat(**{key: getattr(self, key) for key in Seat.model_fields})


_CLIENT_NAMES = {
    "players.api_key": "Put the key in an environment variable, and name that in the player's key_variable.",
    "players.model": "Here the key for that is player, as openai:MODEL@BASE_URL.",
    "players.base_url": "Here the key for that is player, as openai:MODEL@BASE_URL.",
    "battles": "Here the key for that is suite.",
}


class Tournament(Settings):
    foreign_keys = _CLIENT_NAMES | {
        f"players.{key}": f"Here the key for that is the player's sampling.{key}."
        for key in ("temperature", "max_tokens", "thinking")
    }

    players: list[Entry] = Field(default_factory=list)
    suite: str = "standard-v1"
    mode: Mode = "free-chat"
    sight: Sight = "full"
    """`mode` and `sight` are for both teams of every pairing."""
    cross_play: bool = True
    talk_value: bool = True
    style: dict[str, Any] = Field(default_factory=dict)
    sampling: dict[str, Any] = Field(default_factory=dict)
    """`style` and `sampling` are for every player, and a player's own override them."""
    concurrency: int = Field(default=32, ge=1, le=4096)
    workers: int | None = Field(default=None, ge=1, le=1024)

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        suite_settings(self.suite)
        if MODES[self.mode].one_mind and self.sight != "full":
            raise ValueError(f"In {self.mode} one player sees what both seats see, so its sight can only be full.")
        return self
