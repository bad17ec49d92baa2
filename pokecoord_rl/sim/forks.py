"""Scores versions of a turn by playing on from it, on as many workers as there are cores."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

from pokecoord_rl.sim.worker import Worker


@dataclass(frozen=True)
class Fork:
    at: int
    """How many lines of the input log come before it."""
    versions: Sequence[Mapping[str, str]]
    """Choices by seat. A scripted player fills in for the seats left out, and plays every later turn."""
    lucks: Sequence[str]
    turns: int | None
    """Turns to play, this one included; None plays to the end."""


class Standing(NamedTuple):
    winner: int | None
    margin: float

    def seen_from(self, side: int) -> tuple[int, float]:
        """1, -1 or 0 for won, lost or neither, and the HP margin."""
        return 0 if self.winner is None else 1 if self.winner == side else -1, -self.margin if side else self.margin


Standings = list[list[Standing]]
"""By version, then by luck."""


def score(worker: Worker, inputs: Sequence[str], forks: Sequence[Fork]) -> list[Standings]:
    """`forks` are in the order of the battle. Equal versions are played once."""
    keys = [[tuple(sorted(version.items())) for version in fork.versions] for fork in forks]
    distinct = [list(dict.fromkeys(own)) for own in keys]
    asked = [
        Fork(fork.at, [dict(key) for key in own], fork.lucks, fork.turns)
        for fork, own in zip(forks, distinct, strict=True)
    ]
    played = worker.call("score", inputs=inputs, forks=asked)
    return [
        [[Standing(*standing) for standing in standings[once.index(key)]] for key in own]
        for own, once, standings in zip(keys, distinct, played, strict=True)
    ]


class Scorer:
    def __init__(self, workers: int) -> None:
        self._threads = ThreadPoolExecutor(workers)
        self._workers: dict[int, Worker] = {}

    def _score(self, inputs: Sequence[str], forks: Sequence[Fork]) -> list[Standings]:
        thread = threading.get_ident()
        if thread not in self._workers:
            self._workers[thread] = Worker()
        return score(self._workers[thread], inputs, forks)

    async def score(self, inputs: Sequence[str], forks: Sequence[Fork]) -> list[Standings]:
        return await asyncio.wrap_future(self._threads.submit(self._score, inputs, forks))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()
