"""The settings that a study and a training recipe share: a user's own prompt, talk, seats and metrics."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from pokecoord_rl.base.config import Settings
from pokecoord_rl.base.plugins import Function, TextFile, function_identity
from pokecoord_rl.types.rules import MODES, Mode, Talk

Place = Literal["first", "second", "opponent"]
DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"


class Seat(Settings):
    """What is set here overrides the settings of the whole run."""

    system: TextFile | None = None
    template: TextFile | None = None
    style: dict[str, Any] = Field(default_factory=dict)
    sampling: dict[str, Any] = Field(default_factory=dict)
    key_variable: str = DEFAULT_KEY_VARIABLE
    """The environment variable that holds its server's key. Empty sends none."""

    @field_validator("key_variable")
    @classmethod
    def _is_no_key(cls, name: str) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", name):
            raise ValueError("give the name of an environment variable, in capitals, and not the key itself.")
        return name

    @property
    def styled(self) -> dict[str, Any]:
        texts = {"system": self.system, "template": self.template}
        return self.style | {key: text for key, text in texts.items() if text}


class Seats(Settings):
    first: Seat = Seat()
    second: Seat = Seat()
    opponent: Seat = Seat()


def _one_needs_no_list(given: object) -> object:
    return [given] if isinstance(given, str) or callable(given) else given


class OwnParts(Settings):
    system: TextFile | None = None
    template: TextFile | None = None
    """`system` and `template` are for the team's two seats, and not for the opponent."""
    talk: Talk = Talk()
    seats: Seats = Seats()
    metrics: Annotated[list[Function], BeforeValidator(_one_needs_no_list)] = Field(default_factory=list)

    def seats_by_place(self) -> dict[Place, Seat]:
        def of_team(own: Seat) -> Seat:
            texts = {"system": own.system or self.system, "template": own.template or self.template}
            return own.model_copy(update=texts)

        first, second = of_team(self.seats.first), of_team(self.seats.second)
        return {"first": first, "second": second, "opponent": self.seats.opponent}

    def require_used(self, modes: Collection[Mode]) -> None:
        """A setting that no mode would read is a mistake, and the run would pass for a test of it."""
        if self.talk != Talk() and not any(MODES[mode].messages_per_seat for mode in modes):
            raise ValueError("The talk settings need a mode with messages, such as free-chat.")
        if self.talk.messages and "free-chat" not in modes:
            raise ValueError("talk.messages sets the number of messages in free-chat, which is not played.")
        if self.seats.second != Seat() and any(MODES[mode].one_mind for mode in modes):
            raise ValueError("In central the first seat's player answers for both, so seats.second has no effect.")

    def code_identity(self) -> dict[str, Any]:
        """Fingerprints of the functions. Making them checks that each can be imported."""
        code: dict[str, Any] = {}
        if self.talk.channel:
            code["channel"] = function_identity(self.talk.channel, "talk.channel")
        if self.metrics:
            code["metrics"] = [function_identity(metric, "metrics") for metric in self.metrics]
        return code
