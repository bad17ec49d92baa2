"""Learning curves over the seeds of each recipe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil, inf
from statistics import fmean

import pandas as pd

from pokecoord_rl.evaluate.stats import mean_estimate
from pokecoord_rl.evaluate.study.compare import CONTROLLED
from pokecoord_rl.evaluate.study.seeds import Pool
from pokecoord_rl.report.charts.chart import Chart, Point, Series, caption, filled, marked
from pokecoord_rl.report.runs import evaluations_in, pools, with_seeds
from pokecoord_rl.train.run.folder import RunFolder

_WINDOWS = 12
_BAND = "Bands and bars are 95% intervals of the mean"
Groups = Mapping[str, Sequence[RunFolder]]
"""The runs of each recipe, one for each seed."""
Estimates = Iterator[tuple[str, str, float, list[float], bool]]
"""Each has its arm, a name, a value, its interval, and whether it is valid."""


def _band(groups: Groups, of_one_seed: str) -> str:
    seeds = [len(runs) for runs in groups.values()]
    if max(seeds, default=0) <= 1:
        return of_one_seed and f"{_BAND} {of_one_seed}, for one seed."
    lone = f" A single seed's are {of_one_seed} alone." if of_one_seed else " A single seed has none."
    return f"{_BAND} over seeds and battles." + lone * (1 in seeds)


def _played(groups: Groups) -> str:
    evaluations = (each for runs in groups.values() for run in runs for each in evaluations_in([run.path]))
    return _band(groups, "over battles") + caption([result for each in evaluations for result in each.results])


def learning(groups: Groups) -> list[Chart]:
    series = _checkpoint_curves(groups, _wins)
    return filled(Chart("Win rate", _played(groups), "step", "Battles won", series, "share"))


def talk(groups: Groups) -> list[Chart]:
    series, y_title = _checkpoint_curves(groups, _worth), "Wins from talk, in points"
    return filled(Chart("What talk is worth", _played(groups), "step", y_title, series, "points"))


def reward(groups: Groups) -> list[Chart]:
    """The lead on the script where every recipe logged it, since that is less noisy."""
    title, series = "Reward less the script's", _logged(groups, "lead_on_script")
    if len(rewards := _logged(groups, "reward")) > len(series):
        title, series = "Reward", rewards
    return filled(Chart(title, _band(groups, ""), "step", title, series))


def talk_value(groups: Groups) -> list[Chart]:
    series, y_title = _logged(groups, "talk_value", 100), "Value of a turn's talk, in points"
    return filled(Chart("Talk value", _band(groups, ""), "step", y_title, series, "points"))


def _controls(pool: Pool) -> dict[str, str]:
    return {arm: CONTROLLED.get(pool.results(arm)[0]["control"], "") for arm in pool.arms}


def _wins(pool: Pool) -> Estimates:
    for arm, control in _controls(pool).items():
        outcome = pool.outcome(arm)
        yield arm, control, outcome["win_rate"], outcome["ci95"], outcome["valid"]


def _worth(pool: Pool) -> Estimates:
    controls = _controls(pool)
    for each in pool.differences():
        if controls[each.b] and not controls[each.a]:
            ci95 = [100 * end for end in each.ci95]
            yield each.b, f"heard less {controls[each.b]}", 100 * each.difference, ci95, each.valid


def _checkpoint_curves(groups: Groups, read: Callable[[Pool], Estimates]) -> dict[str, Series]:
    """A curve has only the steps that the most seeds have, or its mean would jump where one drops out."""
    series, variants = {}, dict[str, int]()
    for family, (label, runs) in enumerate(groups.items()):
        curves: dict[str, dict[int, list[Point]]] = {}
        for first, pool in pools(evaluations_in([run.path for run in runs])):
            assert first.step is not None
            matchup = f" with {first.partner}" * bool(first.partner) + f" against {first.opponent}"
            for arm, name, value, ci95, valid in read(pool):
                by_seeds = curves.setdefault(matchup + f", {name}" * bool(name), {})
                point = marked([Point(first.step, value, ci95)], [] if valid else [first.step])
                by_seeds.setdefault(len(pool.results(arm)), []).extend(point)
        for name, by_seeds in curves.items():
            seeds = max(by_seeds)
            counted = with_seeds(label, seeds) if seeds == len(runs) else f"{label} ({seeds} of {len(runs)} seeds)"
            look = (family, variants.setdefault(name, len(variants))) if len(groups) > 1 else None
            series[counted + name] = Series([sorted(by_seeds[seeds])], look=look)
    return series


def _logged(groups: Groups, key: str, scale: float = 1) -> dict[str, Series]:
    """Up to the last step that every seed has. Each seed is first averaged over twelfths of that."""
    series = {}
    for family, (label, runs) in enumerate(groups.items()):
        seeds = [pd.Series({line["step"]: line.get(key) for line in run.metrics()}, dtype=float) for run in runs]
        if last := min(seed.index.max() if seed.count() else 0 for seed in seeds):
            width, steps = ceil(last / _WINDOWS), pd.concat(seeds, axis=1).sort_index().loc[:last]
            windows = scale * steps.groupby((-(-steps.index // width) * width).to_numpy().clip(max=last)).mean()
            points = [
                Point(int(step), fmean(values), mean_estimate(values, inf).ci95 if len(values) > 1 else ())
                for step, *values in windows.dropna().itertuples()
            ]
            series[with_seeds(label, len(runs))] = Series([points], look=(family, 0))
    return series
