"""Intervals and tests. Each takes one value per draw, since a draw's two battles are not independent."""

from collections.abc import Callable, Sequence
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri, stdtr, stdtrit

ALPHA = 0.05
POWER = 0.8
_LEAST_P = 1e-9
_PRIOR_VARIANCE = 0.25
"""That of one draw at even odds whose two battles agree."""


class Estimate(NamedTuple):
    mean: float
    error: float
    ci95: list[float]
    p: float
    """Two-sided, against a true mean of zero."""


def wilson(rate: float, trials: float) -> list[float]:
    """Written out, since importing statsmodels' would add a second to every study."""
    prior = ndtri(ALPHA / 2) ** 2
    middle = (rate * trials + prior / 2) / (trials + prior)
    reach = sqrt(prior * (trials * rate * (1 - rate) + prior / 4)) / (trials + prior)
    return [max(0.0, float(middle - reach)) if rate > 0 else 0.0, min(1.0, float(middle + reach)) if rate < 1 else 1.0]


def rate_interval(shares: ArrayLike) -> list[float]:
    """Wilson's interval, for as many independent battles as would vary this much. A share is 0, 0.5 or 1."""
    values = np.asarray(shares, dtype=float)
    rate, draws = float(values.mean()), len(values)
    observed, if_independent = 2 * float(((values - rate) ** 2).sum()), draws * rate * (1 - rate)
    # With the prior, a run without a win counts each draw once, and one whose draws all split keeps some width.
    design_effect = (observed + 2 * _PRIOR_VARIANCE) / (if_independent + _PRIOR_VARIANCE)
    return wilson(rate, 2 * draws / design_effect)


def mean_estimate(per_draw: ArrayLike, bound: float, step: float = 0.0) -> Estimate:
    """Student's t for a mean within ±`bound`.

    `step` is how far one battle moves a draw's value when it turns from a loss to a win. One such step is added
    to the spread (as Agresti and Min do for matched pairs): arms that have not yet disagreed may still differ.
    """
    values = np.asarray(per_draw, dtype=float)
    mean, draws = float(values.mean()), len(values)
    if draws < 2:
        return Estimate(mean, bound, [-bound, bound], 1.0)
    error = sqrt((float(((values - mean) ** 2).sum()) + step**2) / (draws - 1) / draws)
    reach = float(stdtrit(draws - 1, 1 - ALPHA / 2)) * error
    p = float(2 * stdtr(draws - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, error, [max(mean - reach, -bound), min(mean + reach, bound)], p)


def rate_difference(a: ArrayLike, b: ArrayLike) -> Estimate:
    """`a` less `b`, paired by draw."""
    return mean_estimate(np.subtract(a, b), bound=1.0, step=0.5)


def _reach_over_seeds(values: np.ndarray) -> tuple[float, Callable[[float], float]]:
    """The standard error of the mean of the seeds' means, and its interval's half width at each alpha.

    The seeds' spread holds all the noise but that of the draws which they share, so their covariance is added. Each
    part has its own t (Banerjee), since one t for their sum (Satterthwaite) covers too seldom with few seeds.
    """
    seeds, draws = values.shape
    means, played = np.nanmean(values, axis=1), np.isfinite(values).sum(axis=1)
    between = float(means.var(ddof=1)) / seeds
    residuals = np.nan_to_num(values - means[:, None]) / np.sqrt(played * np.maximum(played - 1, 1))[:, None]
    shared = max(0.0, float((residuals.sum(axis=0) ** 2).sum() - (residuals**2).sum()) / seeds / (seeds - 1))

    def reach(alpha: float) -> float:
        t_seeds, t_draws = (stdtrit(max(n - 1, 1), 1 - alpha / 2) for n in (seeds, draws))
        return sqrt(t_seeds**2 * between + t_draws**2 * shared)

    return sqrt(between + shared), reach


def mean_over_seeds(values: np.ndarray, bound: float, step: float = 0.0) -> Estimate:
    """As `mean_estimate`, for the mean over all seeds as well as all draws.

    `values` has a row for each seed and a column for each draw, and NaN where that seed did not play it. Seeds that
    happen to agree never make the interval narrower than the draws alone would.
    """
    over_draws = mean_estimate(np.nanmean(values, axis=0), bound, step)
    if len(values) == 1:
        return over_draws
    from scipy.optimize import brentq  # slow to import

    mean, (error, reach) = float(np.nanmean(values, axis=1).mean()), _reach_over_seeds(values)
    p = brentq(lambda alpha: reach(alpha) - abs(mean), _LEAST_P, 1) if reach(_LEAST_P) > abs(mean) else _LEAST_P
    low, high = min(mean - reach(ALPHA), over_draws.ci95[0]), max(mean + reach(ALPHA), over_draws.ci95[1])
    return Estimate(mean, max(error, over_draws.error), [max(low, -bound), min(high, bound)], max(p, over_draws.p))


def rate_over_seeds(shares: np.ndarray) -> tuple[float, list[float]]:
    """A win rate and its interval, from shares that are laid out as for `mean_over_seeds`."""
    rate, (low, high) = float(np.nanmean(shares, axis=1).mean()), rate_interval(np.nanmean(shares, axis=0))
    if len(shares) > 1 and 0 < rate < 1:
        reach = _reach_over_seeds(shares)[1](ALPHA) * np.array([-1, 1])
        # Seeds crowd together near 0 and 1, which only the interval in log odds allows for.
        ends = [low, high, *(rate + reach), *expit(logit(rate) + reach / (rate * (1 - rate)))]
        low, high = max(0.0, float(min(ends))), min(1.0, float(max(ends)))
    return rate, [low, high]


def ratio_estimate(sums: np.ndarray, counts: np.ndarray, bound: float = 1.0, step: float = 0.0) -> Estimate:
    """A mean within ±`bound` over events of which draws have unequal numbers, by the delta method."""
    ratio = sums.sum() / counts.sum()
    return mean_estimate(ratio + (sums - ratio * counts) / counts.mean(), bound, step)


def share_interval(successes: np.ndarray, occasions: np.ndarray) -> list[float]:
    """As `rate_interval`, for draws with unequal numbers of occasions."""
    total = occasions.sum()
    rate, per_draw = float(successes.sum() / total), total / np.count_nonzero(occasions)
    observed, if_independent = ((successes - rate * occasions) ** 2).sum(), total * rate * (1 - rate)
    design_effect = (observed + per_draw * _PRIOR_VARIANCE) / (if_independent + _PRIOR_VARIANCE)
    return wilson(rate, total / max(1, design_effect))


def count_interval(sums: np.ndarray, turns: np.ndarray) -> list[float] | None:
    if len(sums) < 2:
        return None
    low, high = ratio_estimate(sums, turns, bound=np.inf).ci95
    return [max(0.0, low), high]


def smallest_difference(battles: int, arms: int) -> float:
    """In win rate, found with `POWER` near even odds, where it is largest. A single arm is held against a half."""
    comparisons, variance = max(1, arms * (arms - 1) // 2), min(arms, 2) * _PRIOR_VARIANCE / battles
    return min(1.0, float(ndtri(1 - ALPHA / 2 / comparisons) + ndtri(POWER)) * sqrt(variance))


def holm(p_values: Sequence[float]) -> list[float]:
    if len(p_values) < 2:
        return list(p_values)
    from statsmodels.stats.multitest import multipletests  # takes over a second to import

    return multipletests(p_values, method="holm")[1].tolist()


def more_battles(estimate: Estimate, draws: int, comparisons: int) -> int | None:
    """Further battles per arm to find a true difference of this size with `POWER`. None if there is no difference."""
    if estimate.mean == 0:
        return None
    needed = draws * ((ndtri(1 - ALPHA / 2 / comparisons) + ndtri(POWER)) * estimate.error / estimate.mean) ** 2
    return 2 * max(ceil(needed) - draws, 1)
