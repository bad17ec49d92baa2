"""What release 728f5d1 wrote keeps its meaning. `value_728f5d1.json` holds a fit and chances that its code gave."""

from pathlib import Path

import pytest

from pokecoord_rl import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.evaluate.review.run import read_reviews
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.forks import Fork, Playout, score, scripted_battle
from pokecoord_rl.sim.value import BUILTIN, FIRST, as_begun, as_continued, read_value_model
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe

RELEASED = read_json(Path(__file__).with_name("value_728f5d1.json"))
RELEASED_IDENTITY = "b3b036286ee53b13"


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


def test_builtin_is_the_first_model_only_to_a_run_that_began_with_it():
    assert as_continued(BUILTIN, as_begun(BUILTIN, RELEASED_IDENTITY)) == FIRST
    assert as_continued(BUILTIN, as_begun(BUILTIN, read_value_model().identity)) == BUILTIN
    assert as_continued("mine.json", FIRST) == as_begun("mine.json", RELEASED_IDENTITY) == "mine.json"


def test_a_run_begun_with_the_old_builtin_goes_on_with_it(tmp_path):
    def recipe(name):
        return load_recipe({"model": "nano", "output_dir": str(tmp_path), "reward": {"value_model": name}})

    folder, stored = RunFolder(tmp_path), recipe(BUILTIN).model_dump(mode="json")
    write_json(tmp_path / "recipe.json", {"format_version": 1, **stored, "code": {"value_model": RELEASED_IDENTITY}})
    for _ in range(2):  # the first resumption writes recipe.json anew
        with folder.claimed(continued := folder.continued(recipe(BUILTIN))):
            assert read_value_model(continued.reward.value_model).identity == RELEASED_IDENTITY
    with pytest.raises(PokecoordError, match="holds another run"):
        folder.check(folder.continued(recipe("builtin-v2")))


def test_a_stored_review_keeps_its_regrets(tmp_path):
    decision = {"at": 5, "turn": 1, "win_chance": 0.5, "played": 0.4, "best_alone": 0.5, "best": 0.7, "better": {}}
    battle = {"draw": 0, "side": 0, "arm": "no-chat", "decisions": [decision]}
    write_json(tmp_path / "review.json", {"format_version": 1, "battles": [battle]})
    ((read,),) = read_reviews(tmp_path).values()
    assert (read.regret, read.regret_alone) == pytest.approx((0.3, 0.1))
