from xml.etree import ElementTree

import pytest

from pokecoord_rl.report.charts.chart import Chart, Point, Series
from pokecoord_rl.report.charts.drawing import as_file, as_svg
from pokecoord_rl.report.charts.training import training_curves

SVG = "{http://www.w3.org/2000/svg}"


def chart_of(name, *points):
    return Chart("title", "", "step", "y", {name: Series([list(points)])})


def test_the_edges_that_the_page_is_given_place_each_dot_where_it_is_drawn():
    points = Point(3, -0.5), Point(40, 2)
    svg, (left, right), (bottom, top) = as_svg(chart_of("a name that takes a second line of the legend", *points))
    root = ElementTree.fromstring(svg)
    width, height = map(float, root.get("viewBox").split()[2:])
    marks = [(float(use.get("x")), float(use.get("y"))) for use in root.iter(f"{SVG}use")]
    for x, y, *_ in points:
        assert pytest.approx((width * (x - left) / (right - left), height * (top - y) / (top - bottom))) in marks


@pytest.mark.filterwarnings("error")
def test_a_name_is_drawn_as_its_text_on_the_page_and_in_a_file():
    chart = chart_of("_</text><img src=x> $a^$ \udcff\x1b", Point(1, 1))
    for svg in (as_svg(chart).svg, as_file([chart], "svg")):
        texts = [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]
        assert any(text.startswith("_</text><img src=x> $a^$ ?") for text in texts)


def test_a_sparse_metric_is_dots_with_gaps():
    (chart,), _ = training_curves([{"step": step, "reward": None if step % 15 else 1.0} for step in range(1, 151)])
    series = chart.series["reward"]
    assert [len(run) for run in series.runs] == [1] * 10 and len(series.dots) == 10 and not series.smoothed


def test_smoothing_hides_no_peak_and_a_rare_phase_is_not_smoothed():
    lines = [{"step": n, "reward": 96 * (n == 75), "time/evaluate": 96 * (n == 75) + 1e-5} for n in range(1, 151)]
    (reward,), (times,) = training_curves(lines)
    assert reward.series["reward"].smoothed and max(point.y for point in reward.series["reward"].points) == 96
    assert [round(point.y) for point in times.series["evaluate"].dots] == [96] and not times.series["evaluate"].smoothed
