"""Fills a template and gives it its script. What a template is given stays text."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pokecoord_rl.base.files import write_bytes
from pokecoord_rl.evaluate.metrics import METRICS
from pokecoord_rl.evaluate.validity import NO_RESULT, held_out_text, share_text
from pokecoord_rl.report.charts.chart import COLOURS, FRAME, Chart
from pokecoord_rl.report.viewer.terms import explanations

_SCRIPTS = Path(__file__).parent / "templates" / "script"


def _drawn(chart: Chart) -> tuple[str, dict[str, object]]:
    """Its SVG, and the data for the page's readout and download."""
    from pokecoord_rl.report.charts.drawing import as_svg  # a trainer shows battles, and needs no matplotlib

    svg, x, y = as_svg(chart)
    series = [(name, own.points) for name, own in chart.series.items()]
    return svg, {"series": series, "xTitle": chart.x_title, "categories": chart.categories, "x": x, "y": y}


def _as_row(record: Mapping[str, object]) -> Markup:
    """The attribute that adds a row to its table's download. An interval is two columns, and no cell is nested."""
    cells: dict[str, object] = {}
    for key, value in record.items():
        if key.endswith("ci95"):
            cells[f"{key}_low"], cells[f"{key}_high"] = value if isinstance(value, list) else (None, None)
        elif not isinstance(value, list | dict):
            cells[key] = value
    return Markup('data-row="{}"').format(json.dumps(cells))


@cache
def _templates() -> Environment:
    loader = PackageLoader("pokecoord_rl.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.globals.update(as_row=_as_row, drawn=_drawn, chart_colours=COLOURS | FRAME, explanations=explanations)
    pages.globals.update(metrics=METRICS, no_result=NO_RESULT, share_text=share_text, held_out_text=held_out_text)
    return pages


def render(template: str, scripts: Sequence[str] = (), **content: Any) -> str:
    """`scripts` are those that it needs beyond the downloads of tables and charts."""
    parts = ((_SCRIPTS / f"{part}.js").read_text(encoding="utf-8") for part in ("dom", "figures", *scripts))
    script = "\n".join(["'use strict';", *parts])
    # The page's policy lets this one script run, and nothing load.
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return _templates().get_template(template).render(content, script=script, script_hash=digest)


def write_page(page: str, path: Path) -> Path:
    write_bytes(path, page.encode(errors="replace"))
    return path
