"""A user's own metrics: functions from an episode to a number, or to None if it gave them no occasion."""

import math
import re
import traceback
from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import Named, import_function, name_of
from pokecoord_rl.base.watchdog import Watchdog
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.metrics import METRICS, TALK_METRICS
from pokecoord_rl.types import Episode


def metric_name(function: Named) -> str:
    return re.split("[:.]", name_of(function).strip())[-1]


def finite(value: object, function: Named, kind: str) -> float:
    if not isinstance(value, int | float | np.number | np.bool_) or not math.isfinite(value):
        raise PokecoordError(f"{name_of(function)} returned {value!r}; a {kind} is a finite number.")
    return float(value)


class OwnMetrics:
    def __init__(self, functions: Sequence[Named]) -> None:
        self._functions: dict[str, Callable[[Episode], object]] = {}
        for function in functions:
            imported, name = import_function(function, "metrics"), metric_name(function)
            if not name.isidentifier() or name in METRICS | TALK_METRICS or name in self._functions:
                raise PokecoordError(f"A metric is known by its function's name, so {name!r} needs another.")
            self._functions[name] = imported

    def measure(self, episode: Episode) -> dict[str, float | None]:
        return {name: _measured(function, episode) for name, function in self._functions.items()}


def _measured(function: Callable[[Episode], object], episode: Episode) -> float | None:
    name = f"The metric {name_of(function)}"
    try:
        value = Watchdog(name).call(lambda: function(episode))
    except PokecoordError:
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise PokecoordError(
            f"{name} raised {error!r} at {place.filename}, line {place.lineno}. Mend it, and the same command resumes."
        ) from error
    return None if value is None else finite(value, function, "metric")


class MetricMean(TypedDict):
    mean: float | None
    ci95: list[float] | None
    battles: int


def metric_mean(values: np.ndarray) -> MetricMean:
    """Over the battles that have a value. `values` is [draw, side], with NaN for the others."""
    sums, counts = np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1)
    battles = int(counts.sum())
    if np.count_nonzero(counts) < 2:
        return MetricMean(mean=float(sums.sum() / battles) if battles else None, ci95=None, battles=battles)
    # A yes-or-no metric that has not yet varied may still do so, as a win rate may.
    yes_or_no = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    estimate = stats.ratio_estimate(sums, counts, bound=np.inf, step=yes_or_no / counts.mean())
    ci95 = np.clip(estimate.ci95, 0, 1).tolist() if yes_or_no else estimate.ci95
    return MetricMean(mean=estimate.mean, ci95=ci95, battles=battles)
