"""What release 728f5d1 wrote keeps its meaning. `value_728f5d1.json` holds a fit and chances that its code gave."""

from pathlib import Path

import pytest

from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.evaluate.review.run import read_reviews
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.forks import Fork, Playout, score, scripted_battle
from pokecoord_rl.sim.value import FIRST, read_value_model

RELEASED = read_json(Path(__file__).with_name("value_728f5d1.json"))


def chances(worker, model):
    found = []
    for number in range(4):
        inputs, starts = scripted_battle(worker, Draw("value", 5, number).inputs(worker, 0), ["all-round"] * 2, number)
        forks = [Fork(at, [{}], [showdown_seed(0)], Playout(1, "all-round", model)) for at in starts[:6]]
        found += [standings[0][0].win_chance for standings in score(worker, inputs, forks)]
    return found


def test_a_file_of_format_1_gives_the_chances_that_it_gave(worker, tmp_path):
    write_json(tmp_path / "mine.json", RELEASED["file"])
    for name, key in ((str(tmp_path / "mine.json"), "fitted"), (FIRST, "builtin")):
        assert chances(worker, read_value_model(name)) == pytest.approx(RELEASED["chances"][key], abs=1e-12)


def test_a_stored_review_keeps_its_regrets(tmp_path):
    decision = {"at": 5, "turn": 1, "win_chance": 0.5, "played": 0.4, "best_alone": 0.5, "best": 0.7, "better": {}}
    battle = {"draw": 0, "side": 0, "arm": "no-chat", "decisions": [decision]}
    write_json(tmp_path / "review.json", {"format_version": 1, "battles": [battle]})
    ((read,),) = read_reviews(tmp_path).values()
    assert (read.regret, read.regret_alone) == pytest.approx((0.3, 0.1))
