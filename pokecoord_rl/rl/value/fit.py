"""Fits the value model on battles, and checks it on others."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.special import expit

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate import stats
from pokecoord_rl.rl.value.battles import Positions
from pokecoord_rl.sim.value import ValueModel

FEWEST_BATTLES = 100
_HELD_OUT_ONE_IN = 5
_TRACE = 0.7
"""The lambda of TD(lambda): 1 would fit on results alone, with all their luck."""
_RIDGE = 5.0
_ROUNDS = 20
_BINS = 5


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


def fit_value_model(battles: Iterable[Positions], source: str) -> Fit:
    """Ties are left out. Battles between the same four teams are all fitted on or all held out."""
    decided = [each for each in battles if each.winner is not None]
    fitted = [each for each in decided if each.teams % _HELD_OUT_ONE_IN]
    held_out = [each for each in decided if not each.teams % _HELD_OUT_ONE_IN]
    if len(decided) < FEWEST_BATTLES or min(len({each.teams for each in part}) for part in (fitted, held_out)) < 2:
        raise PokecoordError(
            f"A value model needs {FEWEST_BATTLES} battles with a winner, between varied teams; found {len(decided)}."
        )
    weights, margin_weight = _weights(fitted).round(4), _margin_weight(fitted)
    logits = {
        "value model": [each.features @ weights for each in held_out],
        "HP margin": [each.margins * margin_weight for each in held_out],
    }
    named = dict(zip(fitted[0].names, weights.reshape(-1, 2).tolist(), strict=True))
    return Fit(
        ValueModel(format_version=2, fitted_on=f"{len(fitted)} {source}", weights=named),
        len(held_out),
        [_loss(name, own, held_out) for name, own in logits.items()],
        [row for name, own in logits.items() for row in _calibration(name, own, held_out)],
    )


def _results(battles: Sequence[Positions]) -> np.ndarray:
    return np.concatenate([np.full(len(each.margins), each.winner == 0) for each in battles])


def _weights(battles: Sequence[Positions]) -> np.ndarray:
    """Logistic regression on TD(lambda) returns by Newton's steps, with no negative weight.

    It has no intercept, so that the two sides' chances add up to one.
    """
    features = np.concatenate([each.features for each in battles], dtype=float)
    unchanged = np.concatenate([each.unchanged for each in battles], dtype=float)
    turns_left = np.concatenate([np.arange(len(each.margins))[::-1] for each in battles])
    won, weights = _results(battles), np.zeros(features.shape[1])
    for _ in range(_ROUNDS):
        chance = expit(features @ weights)
        surprise = _surprises(chance, expit(unchanged @ weights), won, turns_left)
        curvature = features.T @ (features * (chance * (1 - chance))[:, None]) + _RIDGE * np.eye(len(weights))
        root, slope = np.linalg.cholesky(curvature), features.T @ surprise - _RIDGE * weights
        weights = nnls(root.T, root.T @ weights + np.linalg.solve(root, slope))[0]
    return weights


def _surprises(chance: np.ndarray, unchanged: np.ndarray, won: np.ndarray, turns_left: np.ndarray) -> np.ndarray:
    """Each position's return less its chance. What a later random change added is left out: play did not earn it."""
    surprise = np.where(turns_left == 0, won, np.roll(unchanged, -1)) - chance
    for left in range(1, turns_left.max() + 1):
        (rows,) = np.nonzero(turns_left == left)
        surprise[rows] += _TRACE * surprise[rows + 1]
    return surprise


def _margin_weight(battles: Sequence[Positions]) -> float:
    leads = np.concatenate([each.margins if each.winner == 0 else -each.margins for each in battles], dtype=float)
    return minimize_scalar(lambda weight: np.logaddexp(0, -weight * leads).mean(), bounds=(0, 100)).x


def _loss(name: str, logits: Sequence[np.ndarray], battles: Sequence[Positions]) -> Loss:
    """The mean over positions. Its interval is over draws, since battles between the same teams end alike."""
    by_teams = {each.teams: np.zeros(2) for each in battles}
    for own, each in zip(logits, battles, strict=True):
        by_teams[each.teams] += np.logaddexp(0, -own if each.winner == 0 else own).sum(), len(own)
    sums, counts = np.array(list(by_teams.values())).T
    estimate = stats.ratio_estimate(sums, counts, bound=np.inf)
    return Loss(name, estimate.mean, estimate.ci95)


def _calibration(name: str, logits: Sequence[np.ndarray], battles: Sequence[Positions]) -> Iterator[Calibration]:
    """From the favoured side, in bins from 50% to 100%. Even positions favour nobody and are left out."""
    logit, won = np.concatenate(logits), _results(battles)
    chance, right = expit(abs(logit), dtype=float), (logit > 0) == won
    edges = np.linspace(0.5, 1, _BINS + 1)
    for low, high in pairwise(edges):
        if (inside := (low < chance) & (chance <= high)).any():
            span = f"{low:.0%} to {high:.0%}"
            yield Calibration(name, span, int(inside.sum()), chance[inside].mean(), right[inside].mean())
