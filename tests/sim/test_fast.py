"""The fast simulator and the in-place rewind, against stock Showdown."""

import subprocess

import pytest

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import any_option, max_damage
from pokecoord_rl.sim.forks import Fork, Playout, score
from pokecoord_rl.sim.install import ENV, node_command
from pokecoord_rl.sim.replay import log_digest, replay
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.sim.worker import Worker
from tests.game.playing import finished, moments, mon, opening, random_opening

LUCKS = [showdown_seed(n) for n in range(2)]


def mixed(obs, hints):
    """Short battles that still see status moves, switches and Tera."""
    return (max_damage if obs.seed // 1000 % 3 else any_option)(obs, hints)


@pytest.mark.parametrize("battles", [30, pytest.param(3000, marks=pytest.mark.full)])
def test_fast_logs_equal_stock_logs(worker, battles):
    sims = (finished(worker, -1 - seed, mixed).sim for seed in range(battles))
    inputs, digests = zip(*((sim.inputs, log_digest(sim.log)) for sim in sims), strict=True)
    assert replay(inputs).digests == list(digests)


def test_the_fast_path_refuses_an_unknown_version(tmp_path):
    script = tmp_path / "other.js"
    script.write_text(f"require({str(ENV / 'fast.js')!r}).install('0.12.0');")
    command, environment = node_command(script)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode
    assert "not 0.12.0. Set POKECOORD_FAST_SIM=0." in done.stderr


def forks_of(worker, seed):
    """At every decision, mid-turn switches included: the script's own choices, and two other versions."""
    forks = []
    for battle in moments(worker, random_opening(worker, seed), seed, mixed):
        if not battle.ended:
            views = battle.views(0, "full")
            picks = [[(view, view.options[n % len(view.options)].command) for view in views] for n in (seed, -1)]
            versions = [{v.seat: command for v, command in pick if not battle.refusal(v, [command])} for pick in picks]
            turns, script = (1, 2, 1, None)[len(forks) % 4], ("max-damage", "all-round", "all-round")[len(forks) % 3]
            forks.append(
                Fork(len(battle.sim.inputs), [{}, *versions], LUCKS, Playout(turns, script, read_value_model()))
            )
    return battle.sim.inputs, forks


@pytest.mark.parametrize("battles", [2, pytest.param(20, marks=pytest.mark.full)])
def test_forks_rewound_in_place_score_as_stock_snapshots_do(worker, battles):
    with Worker(fast=False) as plain:
        for seed in range(battles):
            inputs, forks = forks_of(worker, seed)
            assert score(worker, inputs, forks) == score(plain, inputs, forks), seed


def test_a_forks_standing_is_the_margin_of_playing_it(worker):
    inputs = opening(p1=[mon("Mew", "seismictoss,splash")])
    hit, idle = {"p1": "move seismictoss 1"}, {"p1": "move splash"}
    ((hits, idles, again),) = score(worker, inputs, [Fork(len(inputs), [hit, idle, hit], LUCKS, Playout(1))])
    with Battle(worker, inputs) as battle:
        battle.step(dict.fromkeys(("p2", "p3", "p4"), "move splash") | hit)
    assert hits == again == [(None, battle.margin(0), None, False)] * 2
    assert hits[0].seen_from(1) == (False, 0, pytest.approx(-100 / 651 / 6), None)
    assert idles[0].margin == pytest.approx(0)
