from hypothesis import given
from hypothesis import strategies as st

from pokecoord_rl.report.charts import Axis
from pokecoord_rl.report.curves import training_curves


@given(st.lists(st.floats(-(2**30), 2**30, width=32), min_size=1))
def test_an_axis_spans_its_values_with_a_few_distinct_labels(values):
    axis = Axis.over(values)
    assert all(-1e-5 <= axis.share(value) <= 1 + 1e-5 for value in values)
    assert 2 <= len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) <= 7


def test_a_sparse_metric_is_dots_with_gaps():
    (chart,), _ = training_curves([{"step": step, "reward": None if step % 15 else 1.0} for step in range(1, 151)])
    series = chart.series["reward"]
    assert [len(run) for run in series.runs] == [1] * 10 and len(series.dots) == 10 and not series.smoothed


def test_smoothing_hides_no_peak_and_a_rare_phase_is_not_smoothed():
    lines = [{"step": n, "reward": 96 * (n == 75), "time/evaluate": 96 * (n == 75) + 1e-5} for n in range(1, 151)]
    (reward,), (times,) = training_curves(lines)
    assert reward.series["reward"].smoothed and max(point.y for point in reward.series["reward"].points) == 96
    assert [round(point.y) for point in times.series["evaluate"].dots] == [96] and not times.series["evaluate"].smoothed
