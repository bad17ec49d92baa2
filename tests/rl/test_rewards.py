from types import SimpleNamespace

import pytest

from pokecoord_rl.rl.rewards import reward_function
from pokecoord_rl.rl.settings import Reward
from pokecoord_rl.types import Call, Prompt, Reply


@pytest.mark.parametrize(
    ("text", "expected"), [("Choose weak Surf", 0), ("CHOOSE 2", 0), ("Say safe Surf", 0), ("Choose safe Surf", -0.2)]
)
def test_a_choice_by_name_that_is_no_line_of_the_prompt_is_penalised(text, expected):
    reply = Reply(text, Prompt("", "", (), "1. weak Surf\n2. safe Protect\nChoose"))
    tied = SimpleNamespace(calls=[Call(5, 1, "p1", "choose", reply)], win_chance=0.5, hp_margin=0, invalid_replies=0)
    assert reward_function(Reward(misquoted_option=-0.2))(tied) == expected
