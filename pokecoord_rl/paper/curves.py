"""Learning curves over the seeds of a recipe."""

from collections.abc import Mapping, Sequence
from math import ceil

import pandas as pd

from pokecoord_rl.paper.runs import player_name
from pokecoord_rl.pipeline.folder import RunFolder

_WINDOWS = 12
Curves = dict[str, pd.DataFrame]
"""By label, a frame with the columns `mean`, `low` and `high` over the steps."""


def _over_seeds(seeds: Sequence[pd.Series]) -> pd.DataFrame:
    """Only steps that every seed has, or the mean would jump where one drops out."""
    table = pd.concat(seeds, axis=1).dropna().sort_index()
    return pd.DataFrame({"mean": table.mean(axis=1), "low": table.min(axis=1), "high": table.max(axis=1)})


def held_out_wins(groups: Mapping[str, Sequence[RunFolder]]) -> Curves:
    """The band is the seeds' range, or a single seed's 95% interval."""
    curves = {}
    for name, runs in groups.items():
        by_opponent: dict[str, list[dict[int, list[float]]]] = {}
        for run in runs:
            own: dict[str, dict[int, list[float]]] = {}
            for step, _, _, summary, partner in run.evaluations():
                result, opponent = summary["results"][0], player_name(summary["settings"]["opponent"]["spec"])
                if not partner:
                    own.setdefault(opponent, {})[step] = [result["win_rate"], *result["ci95"]]
            for opponent, points in own.items():
                by_opponent.setdefault(opponent, []).append(points)
        for opponent, seeds in by_opponent.items():
            frames = [pd.DataFrame.from_dict(each, orient="index", columns=["mean", "low", "high"]) for each in seeds]
            label = name + f", {len(seeds)} evaluated" * (len(seeds) < len(runs)) + f" against {opponent}"
            curves[label] = _over_seeds([frame["mean"] for frame in frames]) if len(frames) > 1 else frames[0]
    return curves


def training_figure(groups: Mapping[str, Sequence[RunFolder]], key: str) -> Curves:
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
