"""A user's function in a seat."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import name_of
from pokecoord_rl.base.watchdog import Watchdog
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.types import Observation, Reply


@dataclass(frozen=True)
class FunctionPlayer:
    """Its replies are read and counted as a model's are. Nobody has counted its tokens, so they are unknown."""

    function: Callable[[Observation], object]
    style: Style

    async def reply(self, obs: Observation) -> Reply:
        prompt = compose(obs, self.style)
        # Like a model, it is not told whether its messages arrive.
        rules = replace(obs.rules, control="none")
        shown = obs._replace(view=obs.view.for_outsiders(), rules=rules, prompt=prompt)
        watchdog = Watchdog(f"py:{name_of(self.function)}")
        text = watchdog.call(lambda: self.function(shown))
        if inspect.isawaitable(text):
            text = await watchdog.wait(text)
        if not isinstance(text, str):
            raise PokecoordError(f"py:{name_of(self.function)} returned {text!r}; a reply is text, such as 'CHOOSE 1'.")
        return Reply(text, prompt, prompt_tokens=None, completion_tokens=None)
