"""One seat of a battle as a Gymnasium environment. Scripts play the other three."""

from collections.abc import Callable
from typing import Any

import gymnasium

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.game.any_text import AnyText
from pokecoord_rl.game.env import BattleEnv
from pokecoord_rl.players.bots import max_damage
from pokecoord_rl.sim.worker import SEATS
from pokecoord_rl.types import Observation
from pokecoord_rl.types.position import PARTNER, SIDES, side_of

Replier = Callable[[Observation], str]


def _max_damage(obs: Observation) -> str:
    return max_damage(obs, "none")


class SeatEnv(gymnasium.Env[str, str]):
    """`settings` are BattleEnv's, and its rules bind the seat's own team only."""

    def __init__(
        self, seat: str = "p1", partner: Replier = _max_damage, foes: Replier = _max_damage, **settings: Any
    ) -> None:
        if seat not in SEATS:
            raise PokecoordError(f"Unknown seat {seat!r}. {nearest(seat, SEATS)}")
        if settings.get("mode") == "central" and seat != SIDES[side_of(seat)][0]:
            raise PokecoordError(f"In central mode {PARTNER[seat]} answers for {seat}. Take that seat.")
        self.seat, self._partner, self._foes = seat, partner, foes
        settings.setdefault("sides", [side_of(seat)])
        self.game = BattleEnv(**settings)
        self.observation_space, self.action_space = AnyText(), AnyText()

    def _play_others(self) -> None:
        game = self.game
        while not game.battle.ended and game.agent_selection != self.seat:
            replier = self._partner if game.agent_selection == PARTNER[self.seat] else self._foes
            game.step(replier(game.ask))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self.game.reset(int(self.np_random.integers(2**63)) if seed is None else seed, options)
        self._play_others()
        return self.game.observe(self.seat), self.game.infos[self.seat]

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        game, seat = self.game, self.seat
        if not game.battle.ended:
            game.step(action)
            self._play_others()
        return game.observe(seat), game.rewards[seat], game.terminations[seat], game.truncations[seat], game.infos[seat]

    def close(self) -> None:
        self.game.close()
