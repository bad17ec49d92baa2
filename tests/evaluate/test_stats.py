import numpy as np
import pytest
from scipy.stats import ttest_1samp
from statsmodels.stats.proportion import proportion_confint

from pokecoord_rl.evaluate import stats

CASES = [(0.05, -0.05), (0.05, 0.0), (0.05, 0.6), (0.3, -0.4), (0.5, -0.6), (0.5, 0.0), (0.5, 0.8)]
SIZES = [(200, 2000), *(pytest.param(draws, 10_000, marks=pytest.mark.full) for draws in (100, 200, 500))]


def simulated(rng, rate, correlation, shape):
    """Each draw's share of wins, its two battles having this correlation."""
    both = rate**2 + correlation * rate * (1 - rate)
    return rng.choice([0, 0.5, 1], p=[1 - 2 * rate + both, 2 * (rate - both), both], size=shape)


def assert_covers(intervals, truth):
    coverage = np.mean([low <= truth <= high for low, high in intervals])
    print(f"coverage {coverage:.3f}")
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("draws", "runs"), SIZES)
@pytest.mark.parametrize(("rate", "correlation"), CASES)
def test_win_rate_interval_covers_the_truth(rate, correlation, draws, runs):
    shares = simulated(np.random.default_rng(0), rate, correlation, (runs, draws))
    assert_covers(map(stats.rate_interval, shares), rate)


@pytest.mark.parametrize(("draws", "runs"), SIZES)
@pytest.mark.parametrize(("rate", "correlation"), CASES)
def test_paired_interval_covers_the_truth(rate, correlation, draws, runs):
    rng, shape = np.random.default_rng(1), (runs, draws)
    before = simulated(rng, rate, correlation, shape)
    # Half of the draws go the same way in both arms.
    after = np.where(rng.random(shape) < 0.5, before, simulated(rng, rate + 0.04, correlation, shape))
    assert_covers((stats.rate_difference(a, b).ci95 for a, b in zip(after, before, strict=True)), 0.02)


def test_ratio_interval_covers_the_truth_when_draws_differ_in_size_and_rate():
    rng = np.random.default_rng(2)
    counts = rng.integers(0, 30, (2000, 50))
    sums = rng.binomial(counts, rng.beta(2, 3, counts.shape))
    assert_covers((stats.ratio_estimate(*run).ci95 for run in zip(sums, counts, strict=True)), 0.4)


@pytest.mark.parametrize("wins", [0, 3, 20, 40])
def test_wilson_agrees_with_statsmodels(wins):
    assert stats.wilson(wins / 40, 40) == pytest.approx(proportion_confint(wins, 40, method="wilson"))


def test_mean_agrees_with_scipy():
    values = np.random.default_rng(3).uniform(-0.5, 0.6, 30)
    ours, theirs = stats.mean_estimate(values, bound=1), ttest_1samp(values, 0)
    assert (ours.p, *ours.ci95) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))


@pytest.mark.parametrize("shares", [[0.0] * 20, [0.5] * 20, [1.0] * 20, [0.5]])
def test_draws_that_all_agree_still_leave_doubt(shares):
    same = stats.rate_difference(shares, shares)
    for low, high in (stats.rate_interval(shares), same.ci95):
        assert high - low > 0.05
    assert same.p == 1


def test_holm_steps_down():
    assert stats.holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_the_battles_that_are_asked_for_find_the_difference_four_times_in_five():
    rng = np.random.default_rng(4)
    spread = np.sqrt((0.55 * 0.45 + 0.45 * 0.55) / 2)
    pilot = stats.Estimate(mean=0.1, error=spread / np.sqrt(50), ci95=[], p=0.2)
    shape = 2000, 50 + stats.more_battles(pilot, draws=50, comparisons=1) // 2
    runs = zip(simulated(rng, 0.55, 0, shape), simulated(rng, 0.45, 0, shape), strict=True)
    assert np.mean([stats.rate_difference(a, b).p < 0.05 for a, b in runs]) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("spread", [0, 0.4], ids=["independent occasions", "draws that differ"])
def test_the_interval_of_a_share_covers_the_truth(spread):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(400):
        occasions = rng.poisson(8, 30)
        low, high = stats.share_interval(rng.binomial(occasions, 0.55 + spread * rng.choice([-1, 1], 30)), occasions)
        covered += low <= 0.55 <= high
    assert 0.9 <= covered / 400 <= 0.985


def test_the_smallest_difference_is_found_four_times_in_five():
    rng, gap = np.random.default_rng(0), stats.smallest_difference(400, arms=2)
    arms = ([rng.binomial(2, 0.5 + sign * gap / 2, 200) / 2 for sign in (1, -1)] for _ in range(500))
    assert 0.75 <= np.mean([stats.rate_difference(a, b).p < 0.05 for a, b in arms]) <= 0.85
