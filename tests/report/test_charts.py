from hypothesis import given
from hypothesis import strategies as st

from pokecoord_rl.report.charts import Axis
from pokecoord_rl.report.curves import MAX_POINTS, training_curves


@given(st.lists(st.floats(-(2**30), 2**30, width=32), min_size=1))
def test_an_axis_spans_its_values_with_a_few_distinct_labels(values):
    axis = Axis.over(values)
    assert all(-1e-5 <= axis.share(value) <= 1 + 1e-5 for value in values)
    assert 2 <= len({axis.label(tick) for tick in axis.ticks}) == len(axis.ticks) <= 7


def test_a_long_run_is_averaged_and_an_unknown_value_is_not_drawn_as_zero():
    lines = [{"step": step, "reward": None if step % 3 else 1.0} for step in range(3000)]
    (chart,) = training_curves(lines)
    assert len(chart.series["reward"]) <= MAX_POINTS
    assert {point.y for point in chart.series["reward"]} == {1.0}
