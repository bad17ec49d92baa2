"""A language model in a seat."""

from dataclasses import dataclass

from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.types import Observation, Reply


@dataclass(frozen=True)
class Teammate:
    model: Model
    style: Style
    sampling: Sampling

    async def reply(self, obs: Observation) -> Reply:
        return await self.model.complete(compose(obs, self.style), self.sampling, obs.seed)
