"""What every way of running a model offers, and the list of those ways."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, Self

from pydantic import Field, model_validator

from pokecoord_rl.base.config import Settings
from pokecoord_rl.types import Prompt, Reply
from pokecoord_rl.types.position import place_of

BACKENDS = {
    "hf": "pokecoord_rl.inference.local.model:load",
    "openai": "pokecoord_rl.inference.server:connect",
}
"""By a player's prefix, a function from an `Endpoint` to a `Model`. They are imported late, being slow to start."""


_SERVER_SETTINGS = ("top_p", "top_k", "min_p", "presence_penalty", "reasoning_effort", "max_completion_tokens", "stop")
UNDER_EXTRA = {name: f"Here the key for that is sampling.extra.{name}." for name in _SERVER_SETTINGS}
_SECRET_NAME = re.compile(
    r"(?:.*(?:api|access|secret|private|subscription|openai|auth))?key|(?:.*(?:api|access|auth|bearer|hf|session))?token"
    r"|.*(?:secret|password|credentials?|authorization|headers)|auth|bearer|cookie"
)
_SECRET_VALUE = re.compile(r"Bearer \S+|(?:sk-|hf_)[\w-]{16,}")


def _secrets(settings: object, name: str = "") -> Iterator[str]:
    """The names of those that hold one, however deep."""
    if settings is not None and _SECRET_NAME.fullmatch(re.sub("[^a-z]", "", name.lower())):
        yield name
    elif isinstance(settings, dict) and name != "schema":  # a JSON schema's fields may have any name
        for key, value in settings.items():
            yield from _secrets(value, str(key))
    elif isinstance(settings, list):
        for value in settings:
            yield from _secrets(value, name)
    elif isinstance(settings, str) and _SECRET_VALUE.fullmatch(settings):
        yield name


class Sampling(Settings):
    foreign_keys = UNDER_EXTRA

    temperature: float = Field(default=1.0, ge=0)
    max_tokens: int = Field(default=1024, ge=1)
    thinking: bool | None = None
    """None leaves it to the model's chat template."""
    extra: dict[str, Any] = Field(default_factory=dict)
    """Passed to a server as they are. In process, `top_p`, `top_k` and `dtype` are understood."""
    constrained: bool = Field(default=False, exclude_if=lambda constrained: not constrained)
    """A reply can only be a message or an option. Off, it is not stored, so that older folders keep their identity."""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, given: object) -> object:
        if name := next(_secrets(given), None):
            raise ValueError(
                f"Sampling settings are stored with the run, so {name} cannot be one. "
                "Put the key in an environment variable, and name that in the seat's key_variable."
            )
        return given

    @model_validator(mode="after")
    def _does_not_think_when_constrained(self) -> Self:
        if self.constrained and self.thinking:
            raise ValueError("a constrained reply has no room for thinking. Turn off constrained or thinking.")
        if self.constrained:  # left to itself, a chat template may open a thought
            object.__setattr__(self, "thinking", False)
        return self


class Model(Protocol):
    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply: ...


@dataclass(frozen=True)
class BySeat:
    """A model for each of a team's seats. A prompt that is for no seat goes to the first."""

    first: Model
    second: Model

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await (self.second if place_of(prompt.seat) else self.first).complete(prompt, sampling, seed)


@dataclass(frozen=True)
class WithEarlier:
    """The model under training, and the checkpoint that plays as `earlier` in this batch."""

    now: Model
    earlier: Model

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await self.now.complete(prompt, sampling, seed)


def as_one(models: Sequence[Model]) -> Model:
    """Of one model for both seats, or one for each."""
    return BySeat(*models) if len(models) > 1 else models[0]


class Endpoint(NamedTuple):
    backend: str
    name: str
    url: str
    key_variable: str
    concurrency: int
    dtype: str | None = None
    """In process. None is bfloat16 on a GPU and float32 on every CPU."""

    def open(self) -> Model:
        return resolve_name(BACKENDS[self.backend])(self)


def without_system_role(messages: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    system, user, *rest = messages
    return [user | {"content": f"{system['content']}\n\n{user['content']}"}, *rest]
