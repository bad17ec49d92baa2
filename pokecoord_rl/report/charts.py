"""Lays out a chart. `templates/parts.html` draws it as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

_TICKS = 5


class Point(NamedTuple):
    x: float
    y: float
    ci95: Sequence[float] = ()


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
    x_title: str
    series: dict[str, list[Point]]
    x: Axis
    y: Axis


def chart(title: str, x_title: str, series: dict[str, list[Point]], percent: bool = False) -> list[Chart]:
    """The chart, or none if it would have no points. The x axis counts things, from zero."""
    points = [point for line in series.values() for point in line]
    if not points:
        return []
    x = Axis.over([0, *(point.x for point in points)], least_step=1)
    y = Axis.over([value for point in points for value in (point.y, *point.ci95)] + [0] * percent, percent)
    return [Chart(title, x_title, {name: line for name, line in series.items() if line}, x, y)]
