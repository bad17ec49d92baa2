"""What a seat needs from whoever fills it."""

from typing import Protocol

from pokecoord_rl.types import Observation, Reply


class Player(Protocol):
    """Keeps no state: all that it may know is in the question, so forks and replays need nothing from it."""

    async def reply(self, obs: Observation) -> Reply: ...
