from collections import Counter

import pytest

from pokecoord_rl.base.config import read_recipe, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import bundled
from pokecoord_rl.evaluate.study.plan import Plan, battle_keys
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.evaluate.study.summary import new_tallies, summarise


def study(**keys):
    return validate(Study, {"team": "bot:talker", **keys})


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({"modes": ["central", "no-chat", "central"]}, ["central", "no-chat"]),
        ({"modes": ["free-chat", "no-chat"], "controls": ["mute"]}, ["free-chat+mute", "no-chat"]),
        ({"modes": ["free-chat", "no-chat"], "controls": ["none", "swap"]}, ["free-chat", "free-chat+swap", "no-chat"]),
        ({"modes": ["free-chat", "central"], "announce": False}, ["free-chat+no-announce", "central"]),
        ({"factorial": True}, ["free-chat", "free-chat+no-announce", "no-chat+announce", "no-chat"]),
    ],
)
def test_arms(keys, names):
    assert [arm.name for arm in study(**keys).arms] == names


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"battles": 7}, "even number"),
        ({"battles": 0}, "battles"),
        ({"modes": ["freechat"]}, "Did you mean 'free-chat'"),
        ({"modes": ["central"], "partner": "bot:random"}, "cannot have a partner"),
        ({"factorial": True, "modes": ["no-chat"]}, "crosses one mode"),
        ({"factorial": True, "announce": True}, "drop announce"),
        ({"batles": 4}, "Did you mean 'battles'"),
    ],
)
def test_unplayable_study_is_refused(keys, message):
    with pytest.raises(PokecoordError, match=message):
        study(**keys)


@pytest.mark.parametrize("name", ["study", "study-vs-9b", "study-vs-2b"])
def test_shipped_recipe_is_a_study_of_the_27b(name):
    plan = Plan.of(validate(Study, read_recipe(bundled("recipes") / "qwen3.8-27b" / f"{name}.yaml")))
    assert plan.team.name == "Qwen/Qwen3.8-27B" and plan.team.style.hints == "none"


def test_effects_of_a_team_that_wins_with_talk_and_half_the_time_with_the_announcement_alone():
    factorial = study(factorial=True, battles=40)
    tallies = new_tallies(factorial)
    for draw, side, arm in battle_keys(factorial):
        won = arm.startswith("free-chat") or (arm == "no-chat+announce" and side == 0)
        tallies[arm].wins[draw, side] = won
        tallies[arm].sums += Counter(battles=1, win=won)
    summary = summarise(factorial, {"sight": "full", "stream": "eval", "teams": None}, tallies)
    effects = {row["effect"]: row["difference"] for row in summary["effects"]}
    assert effects == {"talk": 0.75, "announcement": 0.25, "interaction": -0.5}
    same, *others = summary["differences"]
    assert (same["difference"], same["p_holm"], same["more_battles"]) == (0, 1, None)
    assert all(row["difference"] > 0 and row["p"] < row["p_holm"] < 0.05 and not row["more_battles"] for row in others)
