"""What a battle, or a fork of one, was worth to the team."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.pipeline.recipe import Reward, import_function
from pokecoord_rl.sim.forks import Ending


@dataclass(frozen=True)
class Outcome:
    result: int
    """1 for a win, -1 for a loss, 0 for a tie or a fork that stopped before the end."""
    hp_margin: float
    """The team's share of its HP left, less the foes' share."""
    invalid_replies: int
    completion_tokens: int
    messages: tuple[str, ...]
    win_chance: float | None = None
    """1, 0 or a half once the battle is over. Before that it is the value model's, and None without one."""


def reward_function(weights: Reward) -> Callable[[Outcome], float]:
    own = import_function(weights.function, "reward.function") if weights.function else lambda _: 0

    def reward(outcome: Outcome) -> float:
        extra = own(outcome)
        if not isinstance(extra, int | float) or not math.isfinite(extra):
            raise PokecoordError(f"{weights.function} returned {extra!r}; a reward is a finite number.")
        return (
            extra
            + weights.win * Ending(outcome.result, outcome.hp_margin, outcome.win_chance).expected_result
            + weights.hp_margin * outcome.hp_margin
            + weights.invalid_reply * outcome.invalid_replies
            + weights.thousand_tokens * outcome.completion_tokens / 1000
        )

    return reward
