import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pokecoord_rl.evaluate.talk.accuracy import accuracy, meaning
from pokecoord_rl.evaluate.talk.acts import AIMED, Act, Scene, due
from pokecoord_rl.evaluate.talk.reader.rules import read_by_rules
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.state import dex
from pokecoord_rl.players.teachers.requests import any_request
from pokecoord_rl.rollout.draws import Draw
from tests.evaluate.studies import play

OWN = ("flamethrower", "willowisp", "surf", "icebeam", "tailwind", "hurricane", "protect")
SCENE = Scene("Mew", OWN, "Hariyama", ("fakeout", "closecombat", "earthquake", "protect"), "Quagsire", "Gastrodon")
REVERSED = SCENE._replace(own=SCENE.partners, partners=OWN)


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        (
            "Both of them resist my Flamethrower, so I plan to Wisp Quagsire. Could you open with Fake Out?",
            {("plan", "willowisp", "left"), ("request", "fakeout", None)},
        ),
        ("Surf instead of Ice Beam for me.", {("plan", "surf", None)}),
        ("I'd rather you didn't Earthquake.", {("avoid", "earthquake", None)}),
        ("Tailwind now, Hurricane next turn.", {("plan", "tailwind", None)}),
        ("I use Protect, you use Protect.", {("plan", "protect", None), ("request", "protect", None)}),
        ("lethal Ice Beam right Tera", {("plan", "icebeam", "right")}),
    ],
)
def test_plans_and_requests(message, meant):
    assert meaning(read_by_rules(message, SCENE)) == meant


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        ("Use 62% Close Combat left Tera", {("request", "closecombat", "left")}),
        ("(hardest) CloseCombat tera-right", {("request", "closecombat", "right")}),
        ("(safe) Protect self", {("request", "protect", None)}),
        ("40%KO IceBeam left", {("plan", "icebeam", "left")}),
        ("hardest Ice Beam right Tera", {("plan", "icebeam", "right")}),
    ],
)
def test_the_teachers_forms(message, meant):
    assert meaning(read_by_rules(message, SCENE)) == meant


@pytest.mark.parametrize(
    ("teacher", "sight", "hints", "obeyed"),
    [
        ("babbler", "full", "damage", "said_did"),
        ("babbler", "blind", "none", "followed_requests"),
        ("novice", "full", "tactics", "said_did"),
        ("guide", "blind", "tactics", "followed_requests"),
        ("chatter", "blind", "tactics", None),
        ("apprentice", "blind", "none", "followed_requests"),
        ("talker", "blind", "none", "followed_requests"),
        ("search", "split", "none", "followed_requests"),
    ],
)
def test_whatever_a_shipped_teacher_says_is_read(tmp_path, teacher, sight, hints, obeyed):
    (result,) = play(tmp_path, team=f"bot:{teacher}", sight=sight, style={"hints": hints}, battles=2)["results"]
    assert result["metrics"]["messages_read"] >= 0.9 and (not obeyed or result["metrics"][obeyed] >= 0.8)


def test_each_phrasing_of_a_warm_start_s_requests_is_read_as_the_option_asked_for(worker):
    with Battle(worker, Draw("eval", 0, 0).inputs(worker, 0)) as battle:
        view, rng = next(iter(battle.views(0, "full"))), random.Random(0)
    for option in view.options * 40:
        acts = read_by_rules(any_request(view, option, rng), SCENE._replace(own=(), partners=view.me.moves))
        aimed = option.move and dex.move(option.move).target in AIMED and option.target in ("left", "right")
        assert meaning(acts) == ({("request", option.move, option.target if aimed else None)} if option.move else set())


def test_a_correction_states_a_fact_and_one_plan():
    acts = read_by_rules("Small fix: my Close Combat is neutral on both. I'll go with Fake Out on Gastrodon.", REVERSED)
    facts = [Act("information", "closecombat", foe, fact="neutral") for foe in ("left", "right")]
    assert acts == [Act("correction"), *facts, Act("plan", "fakeout", "right")]


def test_a_question_is_no_plan():
    assert read_by_rules("Should I Protect?", SCENE) == [Act("question")]


@pytest.mark.parametrize(
    "message",
    [
        "Ik gebruik Surf en jij doet Fake Out.",
        "Surf lijkt me goed, maar geen Earthquake alsjeblieft.",
        "I'll Surf if you Protect.",
        "I'll Surf. Wait, no.",
        "I'll burn it.",
        "Ice Beam on the slug.",
    ],
)
def test_it_abstains_where_it_is_unsure(message):
    assert read_by_rules(message, SCENE) is None


PIECES = [
    "I'll ",
    "you ",
    "don't ",
    "Surf",
    "Fake Out",
    "Protect",
    " on Quagsire",
    " it",
    ", ",
    ". ",
    "?",
    "<",
    ">",
    "Ⓛ",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_reading_has_at_most_one_plan_and_only_moves_that_their_seat_knows(message):
    reading = read_by_rules(message, SCENE)
    assert len(due(reading, "plan")) <= 1 and all(act.move in OWN for act in due(reading, "plan"))
    assert all(act.move in SCENE.partners for act in due(reading, "request"))


def test_it_reads_half_of_the_known_messages_and_is_right_in_97_percent():
    found = accuracy()
    assert found.messages == 500 and found.read >= 250 and found.share_right >= 0.97
