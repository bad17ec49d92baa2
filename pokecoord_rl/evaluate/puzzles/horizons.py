"""Checks that a short fork ranks a seat's options as long playouts do."""

import itertools
import random
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from scipy.stats import spearmanr

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.puzzles.mining import positions
from pokecoord_rl.evaluate.puzzles.scoring import values
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.worker import Worker

HORIZONS = (1, 2, 3, None)
_OPTIONS = 6
_SHORT_LUCKS = 2
_LONG_LUCKS = 16
_PROTECTS = ("protect", "detect", "spikyshield", "banefulbunker", "burningbulwark", "silktrap")


class Horizon(TypedDict):
    score: str
    rank_correlation: float
    ci95: list[float]
    margin_lost: float
    protect_first: float


def check_horizons(worker: Worker, count: int, seed: int, advance: Callable[[], None] = lambda: None) -> list[Horizon]:
    """For each horizon, over one position a draw: the rank correlation with the mean of many playouts to the end,
    the long-run margin lost by taking its favourite option, and how often that favourite is a Protect."""
    rows = []
    for number in itertools.count():
        rng = random.Random(number)
        position = rng.choice(positions(worker, Draw("train-puzzle", seed, number)))
        seat, commands = rng.choice(list(position.options.items()))
        commands = rng.sample(commands, min(_OPTIONS, len(commands)))
        fork = worker, position.inputs, position.side, [position.habits | {seat: command} for command in commands]
        truth = values(*fork, "truth", _LONG_LUCKS, None).mean(axis=1)
        shorts = [values(*fork, "short", _SHORT_LUCKS, turns).mean(axis=1) for turns in HORIZONS]
        if all(np.ptp(worth) for worth in (truth, *shorts)):
            protects = [command.split()[1] in _PROTECTS for command in commands]
            rows.append([
                (spearmanr(truth, worth).statistic, truth.max() - truth[worth.argmax()], protects[worth.argmax()])
                for worth in (*shorts, truth)
            ])  # fmt: skip
            advance()
        if len(rows) == count:
            break
    table = np.array(rows, dtype=float)
    names = [
        *(f"{turns or 'all'} turns, {_SHORT_LUCKS} lucks" for turns in HORIZONS),
        f"all turns, {_LONG_LUCKS} lucks",
    ]
    return [
        {
            "score": name,
            "rank_correlation": table[:, n, 0].mean(),
            "ci95": stats.mean_estimate(table[:, n, 0], bound=1.0).ci95,
            "margin_lost": table[:, n, 1].mean(),
            "protect_first": table[:, n, 2].mean(),
        }
        for n, name in enumerate(names)
    ]
