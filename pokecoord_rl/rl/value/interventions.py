"""Judges a value model by intervention: what it says that a change is worth, beside what play finds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.evaluate import stats
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.sim.worker import Worker

_FIRST_DRAW = 10**6
"""No fit is long enough to reach it."""
_LATEST_TURN = 6
_TURNS_TO_THE_END = 50


class Trial(NamedTuple):
    """One change in one position. The figures are what it added for the team that made it."""

    change: str
    played: float
    """To the result, which is 1 for a win and 0 for a loss."""
    predicted: list[float]
    """To the chance of winning, by each model."""


class Effect(NamedTuple):
    change: str
    positions: int
    predicted: float
    played: float
    ci95: list[float]

    @property
    def sign(self) -> str:
        """Of the prediction, where the played effect is clear."""
        if self.ci95[0] <= 0 <= self.ci95[1]:
            return "unclear"
        return "agrees" if self.predicted * self.played > 0 else "disagrees"


def trials(
    worker: Worker,
    models: Sequence[ValueModel],
    positions: int,
    seed: int,
    changes: Sequence[str] | None = None,
    advance: Callable[[], None] = lambda: None,
) -> list[Trial]:
    """Each position is of its own draw, and is played to the end as it is and after each change, with the same luck."""
    found, dumped = [], [model.model_dump() for model in models]
    for number in range(positions):
        draw = Draw("value", seed, _FIRST_DRAW + number)
        effects = worker.call(
            "intervene",
            inputs=draw.inputs(worker, 0),
            turns=number % _LATEST_TURN,
            seed=showdown_seed(draw.derive("change")),
            lucks=[showdown_seed(draw.derive("turn", turn)) for turn in range(_TURNS_TO_THE_END)],
            changes=changes,
            models=dumped,
        )
        found += [Trial(change, played, predicted) for change, (played, *predicted) in effects.items()]
        advance()
    return found


def effects(found: Iterable[Trial], model: int = 0) -> list[Effect]:
    """The means over the positions in which each change took hold. `model` is a place in `Trial.predicted`."""
    by_change = defaultdict(list)
    for trial in found:
        by_change[trial.change].append((trial.predicted[model], trial.played))
    rows = []
    for change, pairs in sorted(by_change.items()):
        predicted, played = np.array(pairs).T
        estimate = stats.mean_estimate(played, bound=1.0, step=1.0)
        rows.append(Effect(change, len(pairs), float(predicted.mean()), estimate.mean, estimate.ci95))
    return rows
