"""The value model against the simulator: does it know what a change causes?"""

import pytest
from typer.testing import CliRunner

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.cli import app
from pokecoord_rl.rl.value.interventions import Effect, effects, trials
from pokecoord_rl.sim.forks import Fork, Playout, score
from pokecoord_rl.sim.value import FIRST, read_value_model
from pokecoord_rl.sim.worker import Worker
from tests.game.playing import mon, opening

LOSSES = {"Tera spent for nothing", "Tera lost"}


def after(worker, inputs, model, *choices):
    versions = [{"p1": choice} for choice in choices]
    (standings,) = score(
        worker, inputs, [Fork(len(inputs), versions, [showdown_seed(0)], Playout(1, "max-damage", model))]
    )
    return [by_luck[0].win_chance for by_luck in standings]


@pytest.mark.parametrize("tera", ["Psychic", "Water", "Steel"], ids=["its own type", "to attack", "to guard"])
def test_tera_on_a_protect_is_a_loss(worker, tera):
    inputs = opening(p1=[mon("Mew", "protect,psychic,surf", tera=tera)], p2=[mon("Weavile", "nightslash")])
    spent, held = after(worker, inputs, read_value_model(), "move protect terastallize", "move protect")
    assert spent < held


def test_toxic_on_a_foe_is_a_gain_beyond_the_hp_that_it_has_taken(worker):
    inputs, model = opening(p1=[mon("Toxapex", "toxic,splash")]), read_value_model()
    blind = model.model_copy(update={"weights": model.weights | {"badly_poisoned": (0, 0)}})
    toxic, idle = after(worker, inputs, model, "move toxic 1", "move splash")
    assert toxic > after(worker, inputs, blind, "move toxic 1")[0] > idle


def test_every_change_is_predicted_with_its_known_sign_where_the_first_model_s_were_not(worker):
    found = trials(worker, [read_value_model(), read_value_model(FIRST)], 12, seed=7)
    now, first = ({row.change for row in effects(found, model) if row.predicted < 0} for model in (0, 1))
    assert len(effects(found)) >= 20 and now == LOSSES
    assert "Tera spent for nothing" not in first and "foe badly poisoned" in first


def test_play_finds_a_large_effect_and_tells_a_model_from_its_opposite(worker):
    model = read_value_model()
    opposite = model.model_copy(update={"weights": {name: (-a, -b) for name, (a, b) in model.weights.items()}})
    found = trials(worker, [model, opposite], 200, seed=7, changes=["Substitute"])
    assert [row.sign for place in (0, 1) for row in effects(found, place)] == ["agrees", "disagrees"]


def test_an_effect_whose_interval_holds_zero_has_no_sign():
    assert Effect("Spikes", 10, -0.01, 0.02, [-0.01, 0.05]).sign == "unclear"


def test_stock_showdown_finds_the_same_effects(worker, monkeypatch):
    fast = trials(worker, [read_value_model()], 3, seed=7)
    monkeypatch.setenv("POKECOORD_FAST_SIM", "0")
    with Worker() as stock:
        assert trials(stock, [read_value_model()], 3, seed=7) == fast


def test_judge_prints_a_table_for_each_model():
    result = CliRunner().invoke(app, ["value", "judge", "--battles", "0", "--positions", "2", "--beside", FIRST])
    assert (result.exit_code, result.output.count("Tailwind")) == (0, 2)


@pytest.mark.full
def test_no_sign_disagrees_where_the_played_effect_is_clear(worker):
    signs = [row.sign for row in effects(trials(worker, [read_value_model()], 2000, seed=0))]
    assert "disagrees" not in signs and signs.count("agrees") >= 10
