"""The rules that a team plays under: what its seats see, and how they may talk."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pokecoord_rl.base.config import Settings
from pokecoord_rl.base.plugins import Function, Named

Sight = Literal["full", "field", "blind", "split"]
Control = Literal["none", "mute", "swap"]
Opener = Literal["alternate", "first", "second"]
MAX_MESSAGE_CHARACTERS = 1000


@dataclass(frozen=True)
class TalkRules:
    messages_per_seat: int
    announce_choice: bool = True
    one_mind: bool = False
    max_characters: int = MAX_MESSAGE_CHARACTERS
    opener: Opener = "alternate"
    simultaneous: bool = False
    """Both seats reply before either hears the other."""
    channel: Named | None = None


MODES: dict[str, TalkRules] = {
    "free-chat": TalkRules(4),
    "one-message": TalkRules(1),
    "no-chat": TalkRules(0, announce_choice=False),
    "central": TalkRules(0, one_mind=True),
}
if TYPE_CHECKING:
    Mode = str
else:
    Mode = Literal[tuple(MODES)]


class Talk(Settings):
    """A user's changes to the modes that have messages. What is left out stays as the mode has it."""

    messages: int | None = Field(default=None, ge=1, le=100)
    """For each seat and turn, in free-chat."""
    max_characters: int | None = Field(default=None, ge=1, le=10_000)
    opener: Opener | None = None
    simultaneous: bool | None = None
    channel: Function | None = None


@dataclass(frozen=True)
class TeamRules:
    mode: Mode = "free-chat"
    sight: Sight = "full"
    control: Control = "none"
    announce: bool | None = None
    """None leaves it to the mode."""
    changes: Talk = Talk()

    @cached_property
    def talk(self) -> TalkRules:
        rules = MODES[self.mode]
        if not rules.messages_per_seat:
            return rules
        changed = {key: value for key, value in self.changes if value is not None}
        if (messages := changed.pop("messages", None)) and self.mode == "free-chat":
            changed["messages_per_seat"] = messages
        return replace(rules, **changed)

    @property
    def announces(self) -> bool:
        return self.talk.announce_choice if self.announce is None or self.talk.one_mind else self.announce

    @property
    def seen(self) -> Sight:
        """One mind knows what both of its seats know."""
        return "full" if self.talk.one_mind else self.sight
