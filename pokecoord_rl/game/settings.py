"""The rules that a team plays under, and the style in which a seat is addressed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from pokecoord_rl.base.config import Settings
from pokecoord_rl.base.plugins import Function, Named, TextFile

Sight = Literal["full", "field", "blind", "split"]
Control = Literal["none", "mute", "swap"]
Hints = Literal["none", "types", "damage", "tactics"]
Wording = Literal["full", "facts", "brief", "compact"]
Memory = Literal["turn", "battle"]
Opener = Literal["alternate", "first", "second"]

PromptVersion = Literal[1, 2]
PROMPT_VERSION: PromptVersion = 2
"""The newest. Any change to the text that a seat reads is a new version, and the old ones stay."""
MAX_TURNS = 100
MAX_MESSAGE_CHARACTERS = 1000
MAX_REPLY_CHARACTERS = 1_000_000
RETRIES = 2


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


class Style(Settings):
    wording: Wording = "full"
    prompt_version: PromptVersion = PROMPT_VERSION
    hints: Hints = "none"
    memory: Memory = "turn"
    prompt_budget: int = Field(default=16_000, ge=3_000)
    """In tokens, counted as three characters each so that it holds without a tokenizer."""
    system: TextFile | None = Field(default=None, exclude_if=lambda text: text is None)
    """A persona or instructions, which follow the rules in the system message."""
    template: TextFile | None = Field(default=None, exclude_if=lambda text: text is None)
    """Replaces the wording."""
