"""Simulated sweeps, in which the true mean over all seeds and draws is known."""

import numpy as np
import pytest
from scipy.stats import norm, ttest_1samp

from pokecoord_rl.evaluate.stats import mean_over_seeds, rate_interval, rate_over_seeds

TRIALS, DRAWS = 800, 40
LEAST_COVERAGE = 0.93
"""95%, less what 800 trials may miss it by."""


def sweep(random, seeds, level, seed_spread, draw_spread):
    """A battle is won if the seed's skill, the draw's ease and luck sum to more than 0. Returns the true rate too."""
    skill, ease = random.normal(level, seed_spread, (seeds, 1, 1)), random.normal(0, draw_spread, (1, DRAWS, 1))
    shares = (skill + ease + random.normal(size=(seeds, DRAWS, 2)) > 0).mean(axis=2)
    return shares, norm.cdf(level / np.sqrt(1 + seed_spread**2 + draw_spread**2))


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(
    ("seeds", "level", "seed_spread", "draw_spread"),
    [(2, 0, 0.3, 0.5), (3, 0.5, 0.6, 0), (5, 0, 0.3, 1), (10, 0, 0, 2), (5, -2.3, 0.2, 0.3)],
)
def test_a_win_rate_s_interval_covers_the_mean_over_seeds_and_draws(seeds, level, seed_spread, draw_spread):
    random = np.random.default_rng(0)
    every, (truth, *_) = zip(
        *(sweep(random, seeds, level, seed_spread, draw_spread) for _ in range(TRIALS)), strict=True
    )
    assert coverage((rate_over_seeds(shares)[1] for shares in every), truth) >= LEAST_COVERAGE


def test_neither_the_seeds_nor_the_draws_alone_would_cover_it_and_together_they_waste_little():
    random = np.random.default_rng(1)
    every, (truth, *_) = zip(*(sweep(random, 10, 0, 0.7, 1.5) for _ in range(TRIALS)), strict=True)
    assert coverage((rate_interval(shares.mean(axis=0)) for shares in every), truth) < 0.92
    assert coverage((ttest_1samp(shares.mean(axis=1), 0).confidence_interval() for shares in every), truth) < 0.92
    assert LEAST_COVERAGE <= coverage((rate_over_seeds(shares)[1] for shares in every), truth) < 0.985


def test_a_difference_is_covered_though_seeds_share_only_some_draws_and_its_p_agrees():
    random, found = np.random.default_rng(2), []
    for _ in range(TRIALS):
        (heard, high), (muted, low) = sweep(random, 4, 0.4, 0.3, 1), sweep(random, 4, 0, 0, 1)
        differences = heard - muted
        differences[0, DRAWS // 2 :] = differences[1, : DRAWS // 2] = np.nan
        found.append(mean_over_seeds(differences, bound=1, step=0.5))
    assert coverage((each.ci95 for each in found), high - low) >= LEAST_COVERAGE
    assert np.mean([(each.p < 0.05) == (each.ci95[0] > 0 or each.ci95[1] < 0) for each in found]) > 0.99


def test_seeds_that_never_win_keep_the_width_that_their_draws_have():
    assert rate_over_seeds(np.zeros((3, DRAWS))) == (0, rate_interval(np.zeros(DRAWS)))
