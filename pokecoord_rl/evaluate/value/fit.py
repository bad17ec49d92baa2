"""Fits the value model on the results of battles, and checks it on others."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from pokecoord_rl.analysis import stats
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.seeds import derive
from pokecoord_rl.sim.forks import SCRIPTS, scripted_battle
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.sim.worker import Worker

FEWEST_BATTLES = 100
_HELD_OUT_ONE_IN = 5
_RIDGE_C = 0.03
_BINS = 5
_TEAM_LINES = slice(1, 5)


class Positions(NamedTuple):
    """Of one battle, a row for each turn."""

    features: np.ndarray
    margins: np.ndarray
    won: bool
    """By side 0."""


class Loss(NamedTuple):
    predictor: str
    log_loss: float
    ci95: list[float]


class Calibration(NamedTuple):
    predictor: str
    chance: str
    positions: int
    predicted: float
    won: float


class Fit(NamedTuple):
    model: ValueModel
    held_out_battles: int
    losses: list[Loss]
    calibration: list[Calibration]


def scripted_logs(worker: Worker, battles: int, seed: int) -> Iterator[Sequence[str]]:
    """Every pairing of the scripts, so that the model has seen Tera kept as well as used."""
    pairings = list(product(SCRIPTS, repeat=2))
    for number in range(battles):
        draw = Draw("value", seed, number)
        yield scripted_battle(worker, draw.inputs(worker, 0), pairings[number % len(pairings)], draw.derive()).inputs


def recorded_logs(folders: Iterable[Path]) -> Iterator[Sequence[str]]:
    return (record["input_log"] for folder in folders for record in read_records(folder))


def fit_value_model(worker: Worker, input_logs: Iterable[Sequence[str]], source: str) -> Fit:
    """Ties are left out. Battles between the same four teams are all fitted on or all held out."""
    fitted: list[Positions] = []
    held_out: list[Positions] = []
    for inputs in input_logs:
        battle = worker.call("positions", inputs=inputs)
        if battle["winner"] is not None:
            names = battle["names"]
            part = fitted if derive(*inputs[_TEAM_LINES]) % _HELD_OUT_ONE_IN else held_out
            part.append(Positions(np.array(battle["rows"]), np.array(battle["margins"]), battle["winner"] == 0))
    if len(fitted) + len(held_out) < FEWEST_BATTLES or min(len(fitted), len(held_out)) < 2:
        raise PokecoordError(
            f"A value model needs {FEWEST_BATTLES} battles with a winner, between varied teams; "
            f"found {len(fitted) + len(held_out)}."
        )
    weights = _regression([each.features for each in fitted], fitted, _RIDGE_C)
    margin_weight = _regression([each.margins[:, None] for each in fitted], fitted, np.inf)
    logits = {
        "value model": [each.features @ weights for each in held_out],
        "HP margin": [each.margins * margin_weight for each in held_out],
    }
    pairs = weights.round(4).reshape(-1, 2).tolist()
    model = ValueModel(fitted_on=f"{len(fitted)} {source}", weights=dict(zip(names, pairs, strict=True)))
    return Fit(
        model,
        len(held_out),
        [_loss(name, own, held_out) for name, own in logits.items()],
        [row for name, own in logits.items() for row in _calibration(name, own, held_out)],
    )


def _results(battles: Sequence[Positions]) -> np.ndarray:
    return np.concatenate([np.full(len(each.margins), each.won) for each in battles])


def _regression(rows: Sequence[np.ndarray], battles: Sequence[Positions], ridge_c: float) -> np.ndarray:
    """Without an intercept and seen from both sides, so that the two sides' chances add up to one."""
    features, won = np.concatenate(rows), _results(battles)
    regression = LogisticRegression(C=ridge_c, fit_intercept=False, solver="newton-cholesky")
    return regression.fit(np.r_[features, -features], np.r_[won, ~won]).coef_[0]


def _loss(name: str, logits: Sequence[np.ndarray], battles: Sequence[Positions]) -> Loss:
    """The mean over positions. Its interval is over battles, since a battle's positions share their result."""
    losses = [np.logaddexp(0, -own if each.won else own) for own, each in zip(logits, battles, strict=True)]
    sums, counts = np.array([(loss.sum(), len(loss)) for loss in losses]).T
    estimate = stats.ratio_estimate(sums, counts, bound=np.inf)
    return Loss(name, estimate.mean, estimate.ci95)


def _calibration(name: str, logits: Sequence[np.ndarray], battles: Sequence[Positions]) -> Iterator[Calibration]:
    """From the favoured side, in bins from 50% to 100%. Even positions favour nobody and are left out."""
    logit, won = np.concatenate(logits), _results(battles)
    chance, right = 1 / (1 + np.exp(-abs(logit))), (logit > 0) == won
    edges = np.linspace(0.5, 1, _BINS + 1)
    for low, high in pairwise(edges):
        if (inside := (low < chance) & (chance <= high)).any():
            span = f"{low:.0%} to {high:.0%}"
            yield Calibration(name, span, int(inside.sum()), chance[inside].mean(), right[inside].mean())
