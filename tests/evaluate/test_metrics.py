import asyncio
from collections import Counter
from pathlib import Path

import pytest

from pokecoord_rl.evaluate.metrics import METRICS, count, rates
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.rollout import loop
from pokecoord_rl.rollout.loop import Lineup
from pokecoord_rl.sim.worker import opening_inputs
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import TeamRules


def team(species, moves, level=50, ability="NoAbility"):
    bench = [f"{name}|||NoAbility|splash,tackle||||||50|" for name in ("Sunkern", "Wynaut")]
    return "]".join([f"{species}|||{ability}|{moves}||||||{level}|", *bench])


FAST = team("Jolteon", "swift,thunderbolt,helpinghand,followme,earthquake,pollenpuff,protect")
SLOW = team("Snorlax", "pound,slash,ragepowder,protect,outrage")
WALL = team("Blissey", "splash", level=100)
FRAIL = team("Magikarp", "splash", level=1)
IDLE = ["move protect"]


class Scripted:
    """Each seat's replies in order. A simulator command stands for choosing it; after the last, option 1."""

    def __init__(self, first, second, tokens):
        self.replies, self.tokens = {"1": list(first), "2": list(second)}, tokens

    async def reply(self, obs):
        replies = self.replies["1" if obs.view.seat in ("p1", "p2") else "2"]
        text = replies.pop(0) if replies else "CHOOSE 1"
        commands = [option.command for option in obs.view.options]
        text = f"CHOOSE {commands.index(text) + 1}" if text.startswith(("move ", "switch ")) else text
        return Reply(text, completion_tokens=self.tokens)


@pytest.fixture(params=[0, 1], ids=["p1+p3", "p2+p4"])
def side(request):
    return request.param


@pytest.fixture
def play(worker, side):
    def play(first, second, own=(FAST, SLOW), foes=(WALL, WALL), turns=1, tokens=0, channel=None, **rules):
        sides = (foes, own) if side else (own, foes)
        inputs = opening_inputs([sides[0][0], sides[1][0], sides[0][1], sides[1][1]], "gen5,0001000200030004")
        ours, theirs = Scripted(first, second, tokens), Scripted([], [], 0)
        lineups = Lineup(ours, ours, TeamRules(**rules)), Lineup(theirs, theirs, TeamRules())
        return count(asyncio.run(loop.play(Battle(worker, inputs, turns), side, *lineups, seed=1, channel=channel)))

    return play


def test_a_rate_with_no_occasion_is_unknown_and_not_zero():
    assert rates(Counter()) == dict.fromkeys(METRICS)


def test_messages_and_tokens_are_counted_per_turn_with_invalid_replies_costing_tokens(play):
    found = rates(play(["SAY hi", "um", *IDLE], ["SAY hi", *IDLE], turns=2, tokens=10))
    assert found["messages_per_turn"] == 2 / 2
    assert found["tokens_per_turn"] == 7 * 10 / 2


def test_one_battle_without_token_counts_makes_the_total_unknown(play):
    known, unknown = (play(IDLE, IDLE, tokens=tokens) for tokens in (10, None))
    assert rates(known)["tokens_per_turn"] == 20
    assert rates(known + unknown)["tokens_per_turn"] is None


def test_focus_fire_counts_only_turns_when_both_seats_aimed(play):
    first = ["move thunderbolt 1", "move thunderbolt 1", "move swift"]
    total = play(first, ["move pound 1", "move pound 2", "move pound 1"], turns=3)
    assert (rates(total)["focus_fire"], total["aimed_turns"]) == (0.5, 2)


def test_aiming_at_the_last_foe_is_not_focus_fire(play):
    left_foe = "]".join(f"{name}|||NoAbility|splash||||||1|" for name in ("Magikarp", "Feebas", "Wynaut"))
    first, second = ["move thunderbolt 1"] * 3 + ["move thunderbolt 2"], ["move pound 2"] * 4
    total = play(first, second, foes=(left_foe, WALL), turns=4)
    assert (rates(total)["focus_fire"], total["aimed_turns"]) == (0, 3)


def test_overkill_is_a_knockout_by_the_first_of_two_attacks(play):
    assert rates(play(["move thunderbolt 1"], ["move pound 1"], foes=(FRAIL, WALL)))["overkill"] == 1


@pytest.mark.parametrize("foe", [WALL, team("Magikarp", "splash", level=1, ability="Sturdy")], ids=["wall", "sturdy"])
def test_a_foe_that_takes_both_attacks_is_not_overkill(play, foe):
    assert rates(play(["move thunderbolt 1"], ["move pound 1"], foes=(foe, WALL)))["overkill"] == 0


def test_friendly_fire_is_an_aimed_attack_even_if_blocked(play):
    total = play(["move thunderbolt -2", "move thunderbolt 1"], [*IDLE, "move pound 1"], turns=2)
    assert rates(total)["friendly_fire"] == 1 / 3


@pytest.mark.parametrize(("partner", "expected"), [("move pound 1", 0.5), ("move protect", 0)])
def test_a_spread_move_is_friendly_fire_only_if_it_damages_the_partner(play, partner, expected):
    assert rates(play(["move earthquake"], [partner]))["friendly_fire"] == expected


def test_pollen_puff_on_the_partner_is_not_friendly_fire(play):
    assert rates(play(["move pollenpuff -2"], ["move pound 1"]))["friendly_fire"] == 0


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("move helpinghand -2", "move pound 1", 0),
        ("move helpinghand -2", "move protect", 1),
        ("move helpinghand -2", "switch 2", 1),
        ("move followme", "move ragepowder", 1),
        ("move followme", "move pound 1", 0),
        ("move swift", "move protect", None),
    ],
)
def test_wasted_support(play, first, second, expected):
    assert rates(play([first], [second]))["wasted_support"] == expected


def test_helping_a_partner_that_is_locked_into_an_attack_is_not_wasted(play):
    assert rates(play([*IDLE, "move helpinghand -2"], ["move outrage"], turns=2))["wasted_support"] == 0


@pytest.mark.parametrize(
    ("choice", "expected"), [("move thunderbolt 1", 1), ("move thunderbolt 2", 0), ("move swift", 0), ("switch 2", 0)]
)
def test_said_against_did(play, choice, expected):
    found = rates(play(["SAY I will use Thunderbolt on the left foe.", choice], IDLE))
    assert (found["said_did"], found["followed_requests"]) == (expected, None)


def test_a_seat_is_held_to_its_last_plan_only(play):
    total = play(["SAY I use Thunderbolt.", "SAY I use Swift.", "move swift"], ["SAY Are you sure?", *IDLE])
    assert (total["plans"], total["plans_kept"]) == (1, 1)


@pytest.mark.parametrize(("choice", "expected"), [("move slash 2", 1), ("move slash 1", 0), ("move pound 2", 0)])
def test_followed_requests(play, choice, expected):
    found = rates(play(["SAY Please use Slash on the right.", *IDLE], [choice]))
    assert (found["followed_requests"], found["said_did"]) == (expected, None)


@pytest.mark.parametrize(("choice", "expected"), [("move slash 1", 0), ("move pound 1", 1), ("switch 2", 1)])
def test_a_request_not_to_is_followed_by_any_other_choice(play, choice, expected):
    assert rates(play(["SAY I'd rather you didn't Slash.", *IDLE], [choice]))["followed_requests"] == expected


def test_a_plan_is_not_held_against_a_seat_whose_later_message_was_not_read(play):
    found = rates(play(["SAY I use Swift.", "SAY Toch maar Protect.", *IDLE], ["SAY Okay.", *IDLE]))
    assert (found["said_did"], found["messages_read"]) == (None, 2 / 3)


@pytest.mark.parametrize(("choice", "expected"), [("move swift", 0), ("move thunderbolt 1", 1)])
def test_a_correction_is_heeded_if_the_choice_is_then_another(play, choice, expected):
    found = rates(play(["SAY I use Swift.", choice], ["SAY Correction: they are too bulky.", *IDLE]))
    assert found["corrections_heeded"] == expected


def test_a_lone_seats_helping_hand_is_no_occasion(play):
    lone = "]".join(f"{name}|||NoAbility|memento||||||50|" for name in ("Magikarp", "Feebas", "Wynaut"))
    total = play(["move thunderbolt 1"] * 3 + ["move helpinghand -2"] * 2, [], own=(FAST, lone), turns=5)
    assert total["turns"] == 5 and rates(total)["wasted_support"] is None


def test_a_muted_message_is_a_plan_but_no_request(play):
    found = rates(play(["SAY I use Swift. You use Slash.", "move swift"], ["move slash 1"], control="mute"))
    assert (found["messages_per_turn"], found["said_did"], found["followed_requests"]) == (1, 1, None)


@pytest.mark.parametrize(("arrives", "expected"), [("You use Pound.", 0), ("You use Surf.", None)])
def test_a_swapped_request_counts_by_what_arrived(play, arrives, expected):
    total = play(["SAY You use Slash.", *IDLE], ["move slash 1"], control="swap", channel=lambda *_: arrives)
    assert rates(total)["followed_requests"] == expected


def test_a_random_fallback_is_nobodys_choice(play):
    only_attacks = team("Snorlax", "pound").partition("]")[0]
    total = play(["SAY You use Pound.", *IDLE], ["um"] * 3, own=(FAST, only_attacks))
    assert total == Counter(turns=1, messages=1, messages_in_moves=1, messages_read=1)


def test_a_refused_attempt_keeps_a_promise(play):
    """Imprison disables a shared move without notice."""
    jailer = team("Blissey", "imprison,slash", level=100)
    second = [*IDLE, "SAY I use Slash.", "move slash 1", "move pound 2"]
    total = play([*IDLE, "SAY Fine.", "move thunderbolt 1"], second, foes=(jailer, WALL), turns=2)
    assert (rates(total)["said_did"], rates(total)["focus_fire"]) == (1, 0)


def test_moves_named_during_forced_switches_are_not_plans(play):
    frail = team("Magikarp", "splash", level=1)
    first, second = ["move splash", "SAY I use Splash. You use Splash.", "switch 2"], ["move splash", "switch 2"]
    total = play(first, second, own=(frail, frail), foes=(FAST, WALL))
    assert total == Counter(turns=1, messages=1)


def test_the_docs_give_each_definition():
    docs = (Path(__file__).parents[2] / "docs" / "reference" / "metrics.md").read_text()
    assert [name for name, metric in METRICS.items() if f"| `{name}` | {metric.definition} |" not in docs] == []
