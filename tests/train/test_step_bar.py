import time
from types import SimpleNamespace
from unittest.mock import Mock

from pokecoord_rl.base import progress
from pokecoord_rl.train.trainer import step_bar
from tests.evaluate.studies import wait_until


def test_the_time_so_far_goes_on_after_a_checkpoint(monkeypatch, capsys):
    clock = iter([time.monotonic() - 7200, time.monotonic()])
    monkeypatch.setattr(step_bar, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0.01)
    state = SimpleNamespace(max_steps=9, global_step=0, is_world_process_zero=True)
    with step_bar.StepBar(Mock(), "GRPO") as bar:
        bar.on_step_begin(None, state, None)
        bar.on_save(None, state, None)
        state.global_step = 4
        bar.on_step_begin(None, state, None)
        printed = []
        wait_until(lambda: printed.append(capsys.readouterr().err) or "4/9" in printed[-1])
    assert "4/9, 2:0" in printed[-1]
