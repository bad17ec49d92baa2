"""Learning curves over the seeds of a recipe."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil

import pandas as pd

from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.evaluate.study.compare import CONTROLLED, talk_worth
from pokecoord_rl.report.charts.chart import Chart, Point, Series, caption, filled, marked
from pokecoord_rl.report.runs import evaluations_in
from pokecoord_rl.train.run.folder import RunFolder

_WINDOWS = 12
_RANGE = "A band is the seeds' range."
_RANGE_OR_INTERVAL = "A band is the seeds' range, or one seed's 95% interval."
Groups = Mapping[str, Sequence[RunFolder]]
"""The runs of each recipe, one for each seed."""
Curves = dict[str, pd.DataFrame]
"""By label, a frame with the columns `mean`, `low` and `high` over the steps. Its `attrs` may name invalid steps."""
Estimates = dict[str, list[float]]
"""By label, a value and the ends of its interval."""


def _played(groups: Groups) -> str:
    evaluations = (each for runs in groups.values() for run in runs for each in evaluations_in([run.path]))
    return _RANGE_OR_INTERVAL + caption([result for each in evaluations for result in each.results])


def learning(groups: Groups) -> list[Chart]:
    series = _series(held_out_wins(groups))
    return filled(Chart("Win rate", _played(groups), "step", "Battles won", series, "share"))


def talk(groups: Groups) -> list[Chart]:
    series, y_title = _series(held_out_worth(groups), 100), "Wins from talk, in points"
    return filled(Chart("What talk is worth", _played(groups), "step", y_title, series, "points"))


def reward(groups: Groups) -> list[Chart]:
    """The lead on the script where it was logged, since that is less noisy."""
    titles = {"lead_on_script": "Reward less the script's", "reward": "Reward"}
    charts = (
        Chart(title, _RANGE, "step", title, _series(training_figure(groups, key))) for key, title in titles.items()
    )
    return filled(*charts)[:1]


def talk_value(groups: Groups) -> list[Chart]:
    series = _series(training_figure(groups, "talk_value"), 100)
    return filled(Chart("Talk value", _RANGE, "step", "Value of a turn's talk, in points", series, "points"))


def _series(curves: Curves, scale: float = 1) -> dict[str, Series]:
    series = {}
    for label, curve in curves.items():
        rows = (scale * curve).itertuples()
        points = (Point(int(step), float(mean), [float(low), float(high)]) for step, mean, low, high in rows)
        series[label] = Series([marked(points, curve.attrs.get("invalid", ()))])
    return series


def _over_seeds(seeds: Sequence[pd.Series]) -> pd.DataFrame:
    """Only steps that every seed has, or the mean would jump where one drops out."""
    table = pd.concat(seeds, axis=1).dropna().sort_index()
    return pd.DataFrame({"mean": table.mean(axis=1), "low": table.min(axis=1), "high": table.max(axis=1)})


def held_out_wins(groups: Groups) -> Curves:
    """Heard and under each control, beside each partner."""

    def wins(summary: Summary) -> Estimates:
        names = (CONTROLLED.get(result["control"], "") for result in summary["results"])
        return {name: [each["win_rate"], *each["ci95"]] for name, each in zip(names, summary["results"], strict=True)}

    return _checkpoint_curves(groups, wins)


def held_out_worth(groups: Groups) -> Curves:
    """The win rate heard less that under each control."""

    def worth(summary: Summary) -> Estimates:
        return {f"heard less {CONTROLLED[each.control]}": [each.difference, *each.ci95] for each in talk_worth(summary)}

    return _checkpoint_curves(groups, worth)


def _checkpoint_curves(groups: Groups, read: Callable[[Summary], Estimates]) -> Curves:
    """The band is the seeds' range, or a single seed's 95% interval."""
    curves = {}
    for name, runs in groups.items():
        by_curve: dict[str, dict[int, dict[int, list[float]]]] = {}
        invalid: dict[str, set[int]] = {}
        for seed, run in enumerate(runs):
            for each in evaluations_in([run.path]):
                assert each.step is not None
                matchup = f" with {each.partner}" * bool(each.partner) + f" against {each.opponent}"
                for arm, estimate in read(each.summary).items():
                    curve_name = matchup + f", {arm}" * bool(arm)
                    by_curve.setdefault(curve_name, {}).setdefault(seed, {})[each.step] = estimate
                    if not all(result["valid"] for result in each.results):
                        invalid.setdefault(curve_name, set()).add(each.step)
        for curve_name, seeds in by_curve.items():
            frames = [pd.DataFrame.from_dict(own, "index", columns=["mean", "low", "high"]) for own in seeds.values()]
            label = name + f", {len(seeds)} evaluated" * (len(seeds) < len(runs)) + curve_name
            curves[label] = _over_seeds([frame["mean"] for frame in frames]) if len(frames) > 1 else frames[0]
            curves[label].attrs["invalid"] = invalid.get(curve_name, set())
    return curves


def training_figure(groups: Groups, key: str) -> Curves:
    """Each seed is first averaged over windows of steps, a twelfth of the run each."""
    curves = {}
    for name, runs in groups.items():
        seeds = [pd.Series({line["step"]: line.get(key) for line in run.metrics()}, dtype=float) for run in runs]
        if last := min(seed.index.max() if seed.count() else 0 for seed in seeds):
            width = ceil(last / _WINDOWS)
            ends = [seed[seed.index <= last] for seed in seeds]
            curves[name] = _over_seeds(
                [each.groupby((-(-each.index // width) * width).to_numpy().clip(max=last)).mean() for each in ends]
            )
    return curves
