"""A run that has begun carries its own settings."""

import pytest

from pokecoord_rl import PokecoordError
from pokecoord_rl.train.run.folder import open_run

OWN = {"credit": "battle", "forks": {"turns": 3, "lucks": 1}, "reward": {"value_model": None}, "max_steps": 7}
OWN |= {"opponents": {"bot:random": 1, "self": 1}, "warm_start": {"teacher": "bot:random"}}


@pytest.fixture
def again(tmp_path):
    def resume(**keys):
        run = open_run({"model": "some/model", "output_dir": str(tmp_path)} | keys)
        run.folder.check(run.recipe)
        return run

    recipe, folder, _ = resume(**OWN, vllm={"servers": ["http://127.0.0.1:1"]})
    with folder.claimed(recipe):
        return resume


def test_a_key_that_is_left_out_takes_the_runs_value_and_that_is_said(again):
    recipe, _, kept = again(forks={"turns": 3})
    assert recipe == again(**OWN).recipe
    assert (recipe.groups.credit, recipe.groups.forks.lucks, recipe.max_steps) == ("battle", 1, 7)
    assert "forks.lucks is 1, not 4" in kept
    assert again(**OWN).kept == []


def test_the_servers_of_an_earlier_job_are_not_called_again(again):
    assert not again().recipe.trainer.vllm.in_use


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"forks": {"lucks": 4}}, "holds another run: its forks.lucks is 1, not 4. "),
        ({"reward": {"value_model": "builtin"}}, "reward.value_model is None, not 'builtin'"),
        ({"opponents": {"bot:random": 1}}, "opponents.self is 1.0, not None"),
        ({"warm_start": None}, "its warm_start is"),
        ({"warm_start": {"records": "study"}}, "warm_start.teacher is 'bot:random', not None"),
        ({"forks": {"luck": 1}}, "Unknown key 'forks.luck'"),
    ],
)
def test_a_key_that_is_written_never_gives_way_to_the_runs(again, keys, message):
    with pytest.raises(PokecoordError, match=message):
        again(**keys)
