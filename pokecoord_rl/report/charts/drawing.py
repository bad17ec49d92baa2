"""Draws charts with matplotlib, for the page and for a file."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any, Literal, NamedTuple

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import ScaledTranslation

from pokecoord_rl.game.prompts.quoting import printable
from pokecoord_rl.report.charts.chart import COLOURS, FRAME, Chart, Series

FORMATS: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
"""Without a date, the same runs give the same file."""
_STYLE: dict[str, Any] = {
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,  # a name may hold dollars
    "font.sans-serif": ["DejaVu Sans"],
    "legend.frameon": False,
    "legend.borderpad": 0,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": FRAME["rule"],
    **dict.fromkeys(("axes.spines.top", "axes.spines.right"), False),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), FRAME["muted"]),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), COLOURS["ink"]),
}
_MARKERS = "osD^vP<"
"""Fewer than the colours, so that a colour comes round again with another marker."""
_DASHES: tuple[Literal["-", "--", ":", "-."], ...] = ("-", "--", ":", "-.")
_COLUMNS = 3
_INCH = 72
_CAPTION = 54
"""Characters a line."""


class _Panel(NamedTuple):
    """In points, without the legend."""

    width: int
    height: int
    font: int

    def legend(self, chart: Chart) -> list[str]:
        """A series that is named as its chart needs none."""
        names = [] if list(chart.series) == [chart.title] else chart.series
        return [_wrapped(name, (self.width - 120) * 2 // self.font) for name in names]

    def full_height(self, chart: Chart) -> float:
        caption = 1.2 * self.font * max(0, chart.x_title.count("\n") - 1)
        return self.height + caption + sum(self.font * (1.2 * name.count("\n") + 1.5) for name in self.legend(chart))


_ON_PAPER = _Panel(330, 230, 9)
_ON_PAGE = _Panel(330, 220, 12)
"""As narrow as a phone, so that its text is never scaled down."""


class Drawn(NamedTuple):
    svg: str
    x: list[float]
    y: list[float]
    """The values at the picture's edges, from which the page finds the point under the pointer."""


def as_svg(chart: Chart) -> Drawn:
    """An element for the page. matplotlib escapes its text."""
    # The salt keeps the ids of one page's charts apart.
    with _styled(_ON_PAGE, salt=chart.title), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure, text = _figure([chart], _ON_PAGE), io.StringIO()
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    x, y = figure.axes[0].transData.inverted().transform(figure.bbox.get_points()).T.tolist()
    svg = text.getvalue()
    return Drawn(svg[svg.index("<svg") :], x, y)


def as_file(charts: Sequence[Chart], format: str) -> bytes:
    """Side by side. Shares run from 0 to 100%, so that a paper's figures can be compared."""
    # A file has no caption, so the definition goes under the axis.
    charts = [
        each._replace(x_title=f"{each.x_title}\n{_wrapped(each.definition, _CAPTION)}".strip()) for each in charts
    ]
    with _styled(_ON_PAPER, salt="pokecoord"):
        figure, data = _figure(charts, _ON_PAPER), io.BytesIO()
        for chart, axes in zip(charts, figure.axes, strict=True):
            if chart.unit == "share":
                axes.set_ylim(0, 1)
        figure.savefig(data, format=format, metadata=FORMATS[format], dpi=200)
    return data.getvalue()


@contextmanager
def _styled(panel: _Panel, salt: str) -> Iterator[None]:
    with matplotlib.style.context(_STYLE | {"font.size": panel.font, "svg.hashsalt": salt}, after_reset=True):
        yield


def _wrapped(text: str, width: int) -> str:
    """A folder's name may hold bytes that are no text."""
    return textwrap.fill(printable(text.encode(errors="replace").decode()), width)


def _figure(charts: Sequence[Chart], panel: _Panel) -> Figure:
    rows = ceil(len(charts) / _COLUMNS)
    columns = ceil(len(charts) / rows)
    size = columns * panel.width / _INCH, rows * max(map(panel.full_height, charts)) / _INCH
    figure = Figure(size, dpi=_INCH, layout="constrained")
    for place, chart in enumerate(charts, 1):
        axes = figure.add_subplot(rows, columns, place)
        handles = [_draw_series(axes, series, n) for n, series in enumerate(chart.series.values())]
        _draw_axes(axes, chart)
        axes.set(xlabel=chart.x_title, ylabel=_wrapped(chart.y_title, 3 * panel.height // (2 * panel.font)))
        if names := panel.legend(chart):
            lines = 3.5 + 1.2 * (chart.x_title.count("\n") + any("\n" in name for name in chart.categories))
            below = axes.transAxes + ScaledTranslation(0, -lines * panel.font / _INCH, figure.dpi_scale_trans)
            length = 2.5 if any(series.look for series in chart.series.values()) else 0.5
            axes.legend(
                handles, names, loc="upper left", bbox_to_anchor=(0, 0), bbox_transform=below, handlelength=length
            )
    return figure


def _draw_series(axes: Axes, series: Series, place: int) -> Artist:
    """An interval is a band along a line, and a bar on a point that stands alone. Returns the legend's sample."""
    family, variant = series.look or (place, 0)
    colour, dashes = [*COLOURS.values()][family % len(COLOURS)], _DASHES[variant % len(_DASHES)]
    marker = _MARKERS[(family + variant // len(_DASHES)) % len(_MARKERS)]
    for run in series.runs:
        x, bounds = [point.x for point in run], [point.ci95 for point in run]
        if len(run) > 1:
            faint: dict[str, Any] = {"linewidth": 0.8, "alpha": 0.4} if series.smoothed else {}
            axes.plot(x, [point.y for point in run], color=colour, linestyle=dashes, **faint)
        if len(run) > 1 and all(bounds):
            low, high = zip(*bounds, strict=True)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        elif len(run) == 1 and bounds[0]:
            axes.plot(2 * x, bounds[0], color=colour, marker="_", linewidth=1.2)
    axes.plot([point.x for point in series.smoothed], [point.y for point in series.smoothed], color=colour, linewidth=2)
    look: dict[str, Any] = {
        "color": colour,
        "marker": marker,
        "markersize": 4,
        "fillstyle": "none" if variant else "full",
    }
    x, y = [dot.x for dot in series.dots], [dot.y for dot in series.dots]
    axes.plot(x, y, linestyle="", clip_on=False, in_layout=False, **look)
    labels: dict[tuple[float, float], list[str]] = {}
    for point in series.points:
        if point.label:
            labels.setdefault((point.x, point.y), []).append(point.label)
    for spot, names in labels.items():
        axes.annotate("\n".join(names), spot, (5, 3), textcoords="offset points", fontsize="small", color=colour)
    return Line2D([], [], linestyle=dashes if series.look else "", **look)


def _draw_axes(axes: Axes, chart: Chart) -> None:
    axes.grid(axis="y")
    axes.locator_params(nbins=5)
    if chart.categories:
        axes.set_xticks(range(len(chart.categories)), chart.categories, fontsize="small")
        axes.set_xlim(-0.6, len(chart.categories) - 0.4)
    else:
        points = [point for series in chart.series.values() for point in series.points]
        reach = max(point.x for point in points) or 1
        axes.set_xlim(-0.04 * reach, (1.3 if any(point.label for point in points) else 1.04) * reach)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    if chart.unit == "points":
        axes.axhline(0, color=FRAME["muted"], linewidth=0.8)
    if chart.unit == "share":
        axes.update_datalim([(0, 0)], updatex=False)
        axes.autoscale(axis="y")
        axes.set_ylim(0, min(axes.get_ylim()[1], 1.02))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    for axis in (axes.xaxis, axes.yaxis):
        if max(map(abs, axis.get_view_interval())) >= 1000:
            axis.set_major_formatter(EngFormatter(sep=""))
