"""Lays out a chart. `templates/chart.html` draws it as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import fmean
from typing import NamedTuple

_TICKS = 5
_FEW_POINTS = 30
_SMOOTHED_POINTS = 25


class Point(NamedTuple):
    x: float
    y: float
    ci95: Sequence[float] = ()


class Series(NamedTuple):
    runs: list[list[Point]]
    """Only the points of one run are joined, so that no line crosses a gap."""
    smoothed: Sequence[Point] = ()

    @classmethod
    def of_steps(cls, points: Sequence[Point], smooth: bool = True) -> "Series":
        """Only a long series without gaps is smoothed, and its raw values are drawn too."""
        runs: list[list[Point]] = []
        for point in points:
            if not runs or point.x != runs[-1][-1].x + 1:
                runs.append([])
            runs[-1].append(point)
        if not smooth or len(points) < 2 * _SMOOTHED_POINTS or len(points) < 0.9 * (points[-1].x - points[0].x):
            return cls(runs)
        size = ceil(len(points) / _SMOOTHED_POINTS)
        windows = (points[start : start + size] for start in range(0, len(points), size))
        return cls(runs, [Point(fmean(p.x for p in window), fmean(p.y for p in window)) for window in windows])

    @property
    def points(self) -> list[Point]:
        return [point for run in self.runs for point in run]

    @property
    def dots(self) -> list[Point]:
        few = len(self.points) <= _FEW_POINTS
        return [point for run in self.runs for point in run if few or point.ci95 or len(run) == 1]


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    percent: bool = False

    @classmethod
    def over(cls, values: Sequence[float], percent: bool = False, least_step: float = 0) -> "Axis":
        """Round ticks that span the values."""
        low, high = min(values), max(values)
        if high - low <= abs(high) * 1e-4:
            low, high = (min(low, 0), max(high, 0)) if high else (0, 1)
        rough = max((high - low) / _TICKS, least_step)
        unit = 10.0 ** floor(log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first, last = floor(round(low / step, 6)), ceil(round(high / step, 6))
        return cls([n * step for n in range(first, last + 1)], percent)

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    @property
    def label_length(self) -> int:
        return max(len(self.label(tick)) for tick in self.ticks)

    def label(self, value: float) -> str:
        if self.percent:
            return f"{value * 100:.4g}%"
        unit, suffix = next((pair for pair in ((1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, ""))
        return f"{value / unit:.5g}{suffix}"


class Chart(NamedTuple):
    title: str
    definition: str
    x_title: str
    series: Mapping[str, Series]
    x: Axis
    y: Axis

    @property
    def data(self) -> dict[str, object]:
        """For the page's readout and its download."""
        ends = {name: [axis.ticks[0], axis.ticks[-1]] for name, axis in (("x", self.x), ("y", self.y))}
        return {"series": [(name, own.points) for name, own in self.series.items()], "xTitle": self.x_title, **ends}


def chart(
    title: str, definition: str, x_title: str, series: Mapping[str, Series], percent: bool = False
) -> list[Chart]:
    """The chart, or none if it would have no points. The x axis counts things, from zero."""
    if not (points := [point for own in series.values() for point in own.points]):
        return []
    x = Axis.over([0, *(point.x for point in points)], least_step=1)
    y = Axis.over([value for point in points for value in (point.y, *point.ci95)] + [0] * percent, percent)
    return [Chart(title, definition, x_title, {name: own for name, own in series.items() if own.points}, x, y)]
