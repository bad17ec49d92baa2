"""A language model in a seat."""

from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import Field

from pokecoord_rl.config import Settings
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.types import Observation, Prompt, Reply


class Sampling(Settings):
    temperature: float = Field(default=1.0, ge=0)
    max_tokens: int = Field(default=1024, ge=1)
    thinking: bool | None = None
    """None leaves it to the model's chat template."""
    extra: dict[str, Any] = Field(default_factory=dict)
    """Passed to a server as they are. In process, `top_p` and `top_k` are understood."""


class Model(Protocol):
    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply: ...


@dataclass(frozen=True)
class Teammate:
    model: Model
    style: Style
    sampling: Sampling

    async def reply(self, obs: Observation) -> Reply:
        return await self.model.complete(compose(obs, self.style), self.sampling, obs.seed)
