from types import SimpleNamespace

import pytest

from pokecoord_rl.rl.rewards import reward_function
from pokecoord_rl.rl.settings import Reward
from pokecoord_rl.types import Call, Prompt, Reply, TeamTurn
from pokecoord_rl.types.position import Option


@pytest.mark.parametrize(
    ("text", "expected"), [("Choose weak Surf", 0), ("CHOOSE 2", 0), ("Say safe Surf", 0), ("Choose safe Surf", -0.2)]
)
def test_a_choice_by_name_that_is_no_line_of_the_prompt_is_penalised(text, expected):
    reply = Reply(text, Prompt("", "", (), "1. weak Surf\n2. safe Protect\nChoose"))
    tied = SimpleNamespace(calls=[Call(5, 1, "p1", "choose", reply)], win_chance=0.5, hp_margin=0, invalid_replies=0)
    assert reward_function(Reward(misquoted_option=-0.2))(tied) == expected


def said(seat, message, arrives=True):
    return Call(5, 1, seat, "say", Reply(""), message=message, delivered=message if arrives else None)


def chose(seat, move, target="left", fallback=False):
    option = Option("", "move", move, target)
    return Call(5, 1, seat, "choose", Reply(""), moves=("surf", "icebeam"), option=option, fallback=fallback)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([said("p1", "Use Ice Beam on the left"), chose("p3", "icebeam")], 0),
        ([said("p1", "(hardest) IceBeam left"), chose("p3", "icebeam")], 0),
        ([chose("p1", "surf"), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Use Ice Beam with Tera"), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Good luck"), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Use Ice Beam on the right"), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Use Ice Beam. Use Surf."), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Do not use Ice Beam"), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Use Ice Beam", arrives=False), chose("p3", "icebeam")], -0.2),
        ([said("p1", "Use Ice Beam"), chose("p3", "icebeam", fallback=True)], -0.2),
        ([chose("p3", "icebeam")], 0),
    ],
)
def test_a_turn_of_two_seats_is_penalised_unless_a_request_arrives_and_is_followed(calls, expected):
    tied = SimpleNamespace(
        calls=calls, team_turns=[TeamTurn(5, 1, calls)], win_chance=0.5, hp_margin=0, invalid_replies=0
    )
    assert reward_function(Reward(no_request_followed=-0.2))(tied) == expected
