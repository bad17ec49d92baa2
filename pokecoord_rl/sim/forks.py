"""Scores versions of a turn by playing on from it, on as many workers as there are cores."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.sim.worker import Worker

Script = Literal["max-damage", "all-round"]
SCRIPTS: tuple[Script, ...] = get_args(Script)
RANDOM_SHARE = 0.15
"""Of the choices in a scripted battle, so that its positions also hold what no script would do."""


class Playout(NamedTuple):
    """How a fork goes on after the choices that it tries, and how it is judged if it stops before the end."""

    turns: int | None
    """Turns to play, the first included; None plays to the end."""
    script: Script = "max-damage"
    value_model: ValueModel | None = None


@dataclass(frozen=True)
class Fork:
    at: int
    """How many lines of the input log come before it."""
    versions: Sequence[Mapping[str, str]]
    """Choices by seat. The script fills in for the seats left out, and plays every later turn."""
    lucks: Sequence[str]
    playout: Playout


class Ending(NamedTuple):
    """Where a battle or a fork stopped, for one team."""

    finished: bool
    result: int
    """1, -1 or 0 for won, lost or neither."""
    hp_margin: float
    win_chance: float | None
    """A tie counts half. None if the battle is not over and there is no value model."""

    @property
    def expected_result(self) -> float:
        return self.result if self.win_chance is None else 2 * self.win_chance - 1


class Standing(NamedTuple):
    """The same for side 0."""

    winner: int | None
    margin: float
    win_chance: float | None
    finished: bool

    def seen_from(self, side: int) -> Ending:
        result = 0 if self.winner is None else 1 if self.winner == side else -1
        if side == 0:
            return Ending(self.finished, result, self.margin, self.win_chance)
        return Ending(self.finished, result, -self.margin, None if self.win_chance is None else 1 - self.win_chance)


Standings = list[list[Standing]]
"""By version, then by luck."""


def score(worker: Worker, inputs: Sequence[str], forks: Sequence[Fork]) -> list[Standings]:
    """`forks` are in the order of the battle. Equal versions are played once."""
    keys = [[tuple(sorted(version.items())) for version in fork.versions] for fork in forks]
    distinct = [list(dict.fromkeys(own)) for own in keys]
    asked = [_request(fork, [dict(key) for key in own]) for fork, own in zip(forks, distinct, strict=True)]
    played = worker.call("score", inputs=inputs, forks=asked)
    return [
        [[Standing(*standing) for standing in standings[once.index(key)]] for key in own]
        for own, once, standings in zip(keys, distinct, played, strict=True)
    ]


def _request(fork: Fork, versions: Sequence[Mapping[str, str]]) -> dict[str, object]:
    turns, script, model = fork.playout
    playout = {"turns": turns, "script": script, "value_model": model and model.model_dump()}
    return {"at": fork.at, "versions": versions, "lucks": fork.lucks, **playout}


class ScriptedBattle(NamedTuple):
    inputs: list[str]
    turn_starts: list[int]
    """How many inputs come before each turn."""


def scripted_battle(worker: Worker, opening: Sequence[str], scripts: Sequence[Script], seed: int) -> ScriptedBattle:
    """`scripts` has one for each side."""
    seeded = showdown_seed(seed, "noise")
    return ScriptedBattle(**worker.call("scripted", inputs=opening, scripts=scripts, noise=RANDOM_SHARE, seed=seeded))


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
