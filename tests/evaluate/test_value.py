"""The value model and the scripts that play on in forks, on the real simulator."""

import json
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from pokecoord_rl import PokecoordError, Study, run_study
from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.rl.value.battles import Positions, randomised_battles, recorded_battles
from pokecoord_rl.rl.value.fit import fit_value_model
from pokecoord_rl.rl.value.greedy import judge_by_play
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.forks import SCRIPTS, Fork, Playout, score, scripted_battle
from pokecoord_rl.sim.replay import log_digest, replay
from pokecoord_rl.sim.value import read_value_model
from tests.game.playing import mon, opening

LUCKS = [showdown_seed(0)]


def chances(worker, inputs, versions, turns=1, script="max-damage"):
    (standings,) = score(
        worker, inputs, [Fork(len(inputs), versions, LUCKS, Playout(turns, script, read_value_model()))]
    )
    return [by_luck[0] for by_luck in standings]


def test_sleep_is_worth_something_though_it_takes_no_hp(worker):
    inputs = opening(p1=[mon("Mew", "spore,splash")])
    asleep, idle = chances(worker, inputs, [{"p1": "move spore 1"}, {"p1": "move splash"}])
    assert asleep.margin == idle.margin
    assert asleep.seen_from(0).win_chance > idle.seen_from(0).win_chance
    assert asleep.seen_from(0).win_chance + asleep.seen_from(1).win_chance == pytest.approx(1)


def test_a_fork_that_ends_is_worth_its_result(worker):
    (ended,) = chances(worker, Draw("value", 5, 0).inputs(worker, 0), [{}], turns=None)
    assert ended.win_chance == 1 - ended.winner
    assert [ended.seen_from(side).expected_result for side in (ended.winner, 1 - ended.winner)] == [1, -1]


@pytest.mark.parametrize(
    ("team", "foe", "all_round", "max_damage"),
    [
        ([mon("Mew", "surf", tera="Water")], "Arcanine", "move surf terastallize", "move surf"),
        ([mon("Mew", "tackle,spore")], "Snorlax", "move spore 1", "move tackle 1"),
        ([mon("Mew", "tackle"), mon("Darkrai", "darkpulse")], "Gengar", "switch 2", "default"),
    ],
    ids=["tera", "status", "switch"],
)
def test_the_all_round_script_plays_the_whole_game(worker, monkeypatch, team, foe, all_round, max_damage):
    monkeypatch.setattr("pokecoord_rl.sim.forks.RANDOM_SHARE", 0)
    first = opening(team, [mon(foe)], [mon("Seismitoad", ability="waterabsorb")], [mon(foe)])
    for script, choice in (("all-round", all_round), ("max-damage", max_damage)):
        assert scripted_battle(worker, first, [script] * 2, 0).inputs[len(first)] == f">p1 {choice}"


def test_scripted_battles_replay_on_stock_showdown(worker):
    pairings = enumerate([*product(SCRIPTS, repeat=2)] * 2)
    logs = [scripted_battle(worker, Draw("value", 5, n).inputs(worker, 0), pair, n).inputs for n, pair in pairings]
    assert replay(logs).digests == [log_digest(Battle(worker, inputs).sim.log) for inputs in logs]


def test_a_fit_on_a_users_records_beats_a_coin_and_can_be_read_back(worker, tmp_path):
    run_study(Study(team="bot:eager-tera", modes=["no-chat"], battles=110), tmp_path / "study", progress=False)
    fit = fit_value_model(recorded_battles(worker, [tmp_path / "study"]), "battles")
    assert fit.held_out_battles % 2 == 0  # a draw's two battles stay together
    assert all(loss.ci95[0] < loss.log_loss < 0.69 for loss in fit.losses)
    (tmp_path / "mine.json").write_text(fit.model.model_dump_json())
    assert read_value_model(str(tmp_path / "mine.json")) == fit.model


def test_a_fit_finds_a_known_weight_though_later_changes_hide_it():
    """The result follows the lead of the last turn, and a change before that turn replaces the first turn's lead."""
    random, battles = np.random.default_rng(0), []
    for number, leads in enumerate(random.normal(size=(8000, 2))):
        features = np.outer(leads, [1, 0])
        winner = int(random.random() > expit(1.5 * leads[1]))
        battles.append(Positions(number, ["lead"], features, features[[0, 0]], leads, winner))
    assert fit_value_model(battles, "battles").model.weights["lead"] == pytest.approx((1.5, 0), abs=0.1)


def test_some_turns_of_a_randomised_battle_start_with_a_change(worker):
    battles = list(randomised_battles(worker, 10, 5))
    changed = np.concatenate([(each.features != each.unchanged).any(axis=1) for each in battles])
    assert (len(battles), len({each.teams for each in battles})) == (10, 3) and 0.15 < changed.mean() < 0.5
    assert battles[0].names == list(read_value_model().weights)


def test_too_few_battles_are_refused(worker):
    with pytest.raises(PokecoordError, match="needs 100 battles"):
        fit_value_model(randomised_battles(worker, 3, 0), "battles")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no value model at"), ([], "not a value model"), ({"weights": {"hp": [1, 1]}}, "other features")],
)
def test_a_bad_value_model_is_named(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "value.json").write_text(json.dumps(content))
    with pytest.raises(PokecoordError, match=cause):
        read_value_model(str(tmp_path / "value.json"))


def test_following_the_value_model_wins_and_following_its_opposite_loses(worker):
    model = read_value_model()
    opposite = model.model_copy(update={"weights": {name: (-a, -b) for name, (a, b) in model.weights.items()}})
    playouts = {"opposite": Playout(1, "all-round", opposite), "value": Playout(1, "all-round", model)}
    worst, best = judge_by_play(worker, playouts, 4, 1, 5, lambda: None)
    assert (worst.wins, best.wins >= 0.75, best.lead_on_first) == (0, True, best.wins)
