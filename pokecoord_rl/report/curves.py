"""What a report plots: wins against tokens, and the learning curves of a training run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from statistics import fmean
from typing import Any

from pokecoord_rl.pipeline.folder import Evaluated
from pokecoord_rl.report.charts import Chart, Point, chart

MAX_POINTS = 80
_HEADLINES = ("reward", "lead_on_script", "win_rate", "hp_margin")
_SHARES = ("win_rate", "equal_groups", "invalid_reply_rate")


def wins_against_tokens(results: Sequence[Mapping[str, Any]]) -> list[Chart]:
    """An arm with unknown counts is left out, and so are bots, which use no tokens."""
    charts = []
    for kind in ("prompt", "completion"):
        costs = ((result, result[f"{kind}_tokens_per_battle"]) for result in results)
        arms = {result["arm"]: [Point(cost, result["win_rate"], result["ci95"])] for result, cost in costs if cost}
        charts += chart(f"Win rate against {kind} tokens", f"{kind} tokens per battle", arms, percent=True)
    return charts


def checkpoint_curves(evaluations: Sequence[Evaluated], lines: Sequence[Mapping[str, Any]]) -> list[Chart]:
    wins, margins = defaultdict(list), defaultdict(list)
    for step, opponent, _, summary in evaluations:
        for result in summary["results"]:
            name = f"{result['arm']} against {opponent}"
            wins[name].append(Point(step, result["win_rate"], result["ci95"]))
            margins[name].append(Point(step, result["hp_margin"], result["hp_margin_ci95"]))
    charts = chart("Win rate", "step", wins, percent=True) + chart("HP margin", "step", margins)
    if spent := {line["step"]: line["model_tokens"] for line in lines if line.get("model_tokens")}:
        spent[0] = 0
        costs = {name: [p._replace(x=spent[p.x]) for p in points if p.x in spent] for name, points in wins.items()}
        charts += chart("Win rate against tokens", "model tokens spent on training battles", costs, percent=True)
    return charts


def training_curves(lines: Sequence[Mapping[str, Any]]) -> list[Chart]:
    """A chart for each logged figure, the collaboration metrics last. The phases' times share one."""
    logged = defaultdict(list)
    for line in lines:
        for key, value in line.items():
            if key != "step" and isinstance(value, int | float):
                logged[key].append(Point(line["step"], value))
    charts, times = [], {}
    for key in sorted(logged, key=lambda key: (key not in _HEADLINES, key.startswith("collab/"))):
        group, _, name = key.rpartition("/")
        if group == "time":
            times[name] = _thinned(logged[key])
        else:
            share = key in _SHARES or (group == "collab" and not key.endswith("_per_turn"))
            title = key.removeprefix("collab/").replace("_", " ")
            charts += chart(title, "step", {title: _thinned(logged[key])}, percent=share)
    return charts + chart("seconds per phase", "step", times)


def _thinned(points: Sequence[Point]) -> list[Point]:
    size = ceil(len(points) / MAX_POINTS)
    runs = (points[start : start + size] for start in range(0, len(points), size))
    return [Point(fmean(point.x for point in run), fmean(point.y for point in run)) for run in runs]
