"""The rules that a team plays under, and the style in which a seat is addressed."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from pokecoord_rl.config import Settings

Mode = Literal["free-chat", "one-message", "no-chat", "central"]
Sight = Literal["full", "field", "blind"]
Control = Literal["none", "mute", "swap"]
Hints = Literal["none", "types", "damage"]
Wording = Literal["full", "brief", "compact"]
Memory = Literal["turn", "battle"]

PROMPT_VERSION = 1
"""Raise it with any change to the text that a seat reads: results of different versions are not pooled."""
MAX_TURNS = 100
MAX_MESSAGE_CHARACTERS = 1000
RETRIES = 2


@dataclass(frozen=True)
class TalkRules:
    messages_per_seat: int
    announce_choice: bool = True
    one_mind: bool = False


MODES: dict[Mode, TalkRules] = {
    "free-chat": TalkRules(4),
    "one-message": TalkRules(1),
    "no-chat": TalkRules(0, announce_choice=False),
    "central": TalkRules(0, one_mind=True),
}


@dataclass(frozen=True)
class TeamRules:
    mode: Mode = "free-chat"
    sight: Sight = "full"
    control: Control = "none"
    announce: bool | None = None
    """None leaves it to the mode."""

    @property
    def talk(self) -> TalkRules:
        return MODES[self.mode]

    @property
    def announces(self) -> bool:
        return self.talk.announce_choice if self.announce is None or self.talk.one_mind else self.announce

    @property
    def seen(self) -> Sight:
        """One mind knows what both of its seats know."""
        return "full" if self.talk.one_mind else self.sight


class Style(Settings):
    wording: Wording = "full"
    hints: Hints = "none"
    memory: Memory = "turn"
    prompt_budget: int = Field(default=16_000, ge=3_000)
    """In tokens, counted as three characters each so that it holds without a tokenizer."""
