"""A draw is four teams. Its name says which stream it is from, so that training never meets evaluation's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.sim.teams import draw_teams
from pokecoord_rl.sim.worker import Worker, opening_inputs

Stream = Literal["eval", "train", "teacher", "donor", "puzzle", "train-puzzle", "value"]


@dataclass(frozen=True)
class Draw:
    stream: Stream
    seed: int
    number: int
    pool: tuple[str, ...] = ()

    def derive(self, *path: object) -> int:
        return derive(self.stream, self.seed, self.number, *path)

    def inputs(self, worker: Worker, side: int) -> list[str]:
        """The opening of the battle in which the team plays `side`. Both sides meet the same four teams."""
        return opening_inputs(_teams(worker, self), showdown_seed(self.derive("luck", side)))


@lru_cache(maxsize=16)
def _teams(worker: Worker, draw: Draw) -> Sequence[str]:
    return draw_teams(worker, draw.derive(), draw.pool)
