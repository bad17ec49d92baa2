import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.sim.teams import draw_teams
from pokecoord_rl.sim.worker import Worker, available_cores
from tests.game.playing import finished, moments, opening, random_opening


def test_a_dead_worker_is_replaced_and_its_battle_goes_on_unchanged(worker):
    with Worker() as doomed:
        for step, battle in enumerate(moments(doomed, random_opening(doomed, 1), 1)):
            if step == 3:
                killed = doomed.process
                killed.kill()
            log = battle.sim.log
        assert doomed.process is not killed
    assert log == finished(worker, 1).sim.log


def test_teams_and_luck_are_seeded_and_logs_hold_no_clock(worker):
    assert draw_teams(worker, 1) == draw_teams(worker, 1) != draw_teams(worker, 2)
    log = finished(worker, 2).sim.log
    assert log == finished(worker, 2).sim.log
    assert not any(line.startswith("|t:|") for line in log)


def test_finished_and_abandoned_battles_leave_the_worker(worker):
    held = worker.call("usage")["battles"]
    finished(worker, 3)
    with Battle(worker, opening()):
        assert worker.call("usage")["battles"] == held + 1
    assert worker.call("usage")["battles"] == held


def test_an_illegal_choice_is_an_error_that_names_it(worker):
    with Battle(worker, opening()) as battle, pytest.raises(PokecoordError, match="p1 move surf"):
        battle.step({"p1": "move surf"})


def test_a_request_larger_than_a_pipe_is_answered(worker):
    assert "problem" in worker.call("parse", text="é" * 200_000)


def test_cores_follow_the_job(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert available_cores() == 1
