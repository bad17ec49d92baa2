"""The style in which a seat is addressed, and the limits of a battle."""

from typing import Literal

from pydantic import Field

from pokecoord_rl.base.config import Settings
from pokecoord_rl.base.plugins import TextFile

Hints = Literal["none", "types", "damage", "tactics"]
Wording = Literal["full", "facts", "brief", "compact"]
Memory = Literal["turn", "battle"]

PromptVersion = Literal[1, 2, 3]
PROMPT_VERSION: PromptVersion = 3
"""The newest. Any change to the text that a seat reads is a new version, and the old ones stay."""
MAX_TURNS = 100
MAX_REPLY_CHARACTERS = 1_000_000
RETRIES = 2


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
