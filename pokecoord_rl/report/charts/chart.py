"""A chart as plain data."""

from collections.abc import Container, Iterable, Mapping, Sequence
from math import ceil
from statistics import fmean
from typing import Literal, NamedTuple

from pokecoord_rl.evaluate.validity import NO_RESULT, Validity, conditions

COLOURS = {"blue": "#2463d1", "amber": "#b86e00", "green": "#1a8450", "violet": "#9139b8", "red": "#c93c37"}
COLOURS |= {"teal": "#0b7f8c", "ink": "#1b2130", "pink": "#d6459b"}
FRAME = {"muted": "#5f687b", "rule": "#e0e3ea"}
"""Both are for white paper. The page puts its own colour of the same name in each one's place."""
_MARK = "×"
_FEW_POINTS = 30
_SMOOTHED_POINTS = 25


class Point(NamedTuple):
    x: float
    y: float
    ci95: Sequence[float] = ()
    label: str = ""


class Series(NamedTuple):
    runs: list[list[Point]]
    """Only the points of one run are joined, so that no line crosses a gap."""
    smoothed: Sequence[Point] = ()
    look: tuple[int, int] | None = None
    """The numbers of its colour and its dashes, where series belong together. Otherwise each has the next colour."""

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


class Chart(NamedTuple):
    title: str
    definition: str
    x_title: str
    y_title: str
    series: Mapping[str, Series]
    unit: Literal["number", "share", "points"] = "number"
    """Of the y axis. Points are a difference, so zero is marked."""
    categories: Sequence[str] = ()
    """Names for x = 0, 1, 2 and so on. Without them the x axis counts things, from zero."""


def marked(points: Iterable[Point], invalid: Container[float]) -> list[Point]:
    """Marks the checkpoints whose moves were mostly random. `caption` explains the mark."""
    return [point._replace(label=_MARK) if point.x in invalid else point for point in points]


def caption(results: Sequence[Validity]) -> str:
    """For a curve over checkpoints."""
    if not results:
        return ""
    meaning = f" {_MARK} marks {NO_RESULT}." * (not all(each["valid"] for each in results))
    return f" {conditions(results)}.{meaning}"


def filled(*charts: Chart) -> list[Chart]:
    """Without the series and the charts that have no points."""
    kept = (each._replace(series={name: own for name, own in each.series.items() if own.points}) for each in charts)
    return [each for each in kept if each.series]
