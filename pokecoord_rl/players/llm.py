"""A language model in a seat."""

import sys
from dataclasses import dataclass, field, replace

from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.prompts.unwrapping import split_reasoning, without_reasoning
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.types import Observation, Reply

_THINKS_ANYWAY = (
    "Warning: a model is thinking, though thinking is off. Its server or chat template ignores that switch, so these "
    "are the results of a model that thinks. Each such call is recorded with unasked_thinking."
)


@dataclass(frozen=True)
class Teammate:
    model: Model
    style: Style
    sampling: Sampling
    _warned: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    async def reply(self, obs: Observation) -> Reply:
        reply = await self.model.complete(compose(obs, self.style), self.sampling, obs.seed)
        if not (reply.tokens or reply.reasoning):
            reply = self._with_reasoning_apart(reply)
        if self.sampling.thinking is False and not reply.tokens and (reply.reasoning or "").strip():
            reply = replace(reply, unasked_thinking=True)
        if reply.unasked_thinking and not self._warned:
            self._warned.add(_THINKS_ANYWAY)
            print(_THINKS_ANYWAY, file=sys.stderr)
        return reply

    def _with_reasoning_apart(self, reply: Reply) -> Reply:
        """A server without a reasoning parser leaves it in the text, from where it would come back as history."""
        reasoning, text = split_reasoning(reply.text, opened=reply.cut_off and bool(self.sampling.thinking))
        unfinished = without_reasoning(reply.text) is None
        return replace(reply, text=text, reasoning=reasoning or None, cut_off=reply.cut_off or unfinished)
