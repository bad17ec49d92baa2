"""Bradley-Terry ratings with intervals."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import choix
import numpy as np
from scipy.sparse.csgraph import connected_components

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.stats import ALPHA

ANCHOR_RATING = 1000.0
_ELO = 400 / log(10)
_PRIOR_WINS = 0.5
"""Each way, for each pair that met. It keeps the rating of a player that never won finite."""
_LEAST_WINS = 1e-3


class Meeting(NamedTuple):
    player: str
    opponent: str
    points: np.ndarray
    """The player's, by draw: 0 to 2, a tie being a half."""


class Rating(NamedTuple):
    rating: float
    ci95: list[float]


def rate(meetings: Sequence[Meeting], anchor: str, resamples: int = 1000) -> dict[str, Rating]:
    """All meetings are on the same draws, so a draw is reweighted in all of them at once (a Bayesian bootstrap)."""
    names = [anchor, *sorted({name for meeting in meetings for name in meeting[:2]} - {anchor})]
    draws = len(meetings[0].points)
    wins = np.zeros((len(names), len(names), draws))
    for player, opponent, points in meetings:
        if player != opponent:
            wins[names.index(player), names.index(opponent)] += points
            wins[names.index(opponent), names.index(player)] += 2 - points
    met = wins.any(axis=2) | wins.any(axis=2).T
    groups = connected_components(met, directed=False)[1]
    if apart := [name for name, group in zip(names, groups, strict=True) if group != groups[0]]:
        raise PokecoordError(f"No chain of opponents links {apart[0]} to {anchor}, on which ratings are anchored.")
    rng = np.random.default_rng(0)
    # The prior is drawn too, or a clean sweep would have an interval of no width.
    resampled = [
        _fit(wins @ rng.exponential(size=draws) + met * (rng.gamma(_PRIOR_WINS, size=met.shape) + _LEAST_WINS))
        for _ in range(resamples)
    ]
    bounds = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2], axis=0).T.tolist()
    fitted = _fit(wins.sum(axis=2) + met * _PRIOR_WINS).tolist()
    return {name: Rating(*values) for name, *values in zip(names, fitted, bounds, strict=True)}


def _fit(wins: np.ndarray) -> np.ndarray:
    if len(wins) == 1:
        return np.array([ANCHOR_RATING])
    strengths = choix.ilsr_pairwise_dense(wins, max_iter=10_000, tol=1e-5)
    return ANCHOR_RATING + _ELO * (strengths - strengths[0])
