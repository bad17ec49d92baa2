import re

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.replies import Choose
from pokecoord_rl.game.talk import command_of
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import Talk
from tests.game.playing import moments, mon, opening, play, prompt_of, random_opening, talk_state, text_of

TEAMS = {
    "p1": [mon("Mew", "thunderbolt,protect")],
    "p2": [mon("Gyarados", "waterfall")],
    "p3": [mon("Blastoise", "icebeam")],
    "p4": [mon("Garchomp", "dragonclaw")],
}


def facts(worker, seat, sight, hints="damage"):
    with Battle(worker, opening(**TEAMS)) as battle:
        return text_of(battle, seat, sight, wording="facts", hints=hints)


def test_a_seat_that_sees_reads_the_foes_and_what_each_teammates_attacks_would_do(worker):
    own, partners = facts(worker, "p1", "blind").split("Your partner can use:")
    assert "left Gyarados is fit, the right Garchomp is fit" in own
    assert re.search(r"1. [5-9]\d% Thunderbolt left\n2. 00% Thunderbolt right\n3. Thunderbolt partner\n", own)
    left, right = (int(re.search(rf"(\d\d)% Ice Beam {place}\n", partners)[1]) for place in ("left", "right"))
    assert right > 3 * left > 0


def test_a_blind_seat_reads_no_foe_and_no_percentage(worker):
    text = facts(worker, "p3", "blind")
    assert "1. Ice Beam left\n" in text
    assert not re.search(r"Gyarados|Garchomp|\d%", text)


def test_in_split_sight_nothing_is_said_of_the_hidden_foe(worker):
    text = facts(worker, "p1", "split")
    assert "% Ice Beam left" in text
    assert not re.search(r"Garchomp|% [\w ]+ right", text)


def test_no_hint_marks_an_option_as_best_or_safe(worker):
    assert facts(worker, "p1", "blind", "tactics") == facts(worker, "p1", "blind", "damage")
    assert not re.search(r"\d%", facts(worker, "p1", "blind", "none"))


@pytest.mark.parametrize("wording", ["full", "facts", "brief", "compact"])
@pytest.mark.parametrize("hints", ["types", "damage"])
def test_each_reply_that_a_prompt_allows_takes_its_own_option(worker, wording, hints):
    twins = opening(p1=[mon("Mew"), mon("Ditto"), mon("Ditto")])
    for inputs in (random_opening(worker, 0), twins):
        for battle, _ in zip(moments(worker, inputs), range(8), strict=False):
            state = talk_state(battle, sight="blind", changes=Talk(opener="first"))
            if not battle.ended and state.waiting:
                obs, choices = state.observe(0), prompt_of(state, wording=wording, hints=hints).replies.choices
                taken = [command_of(obs, Reply(choice)) for choice in choices]
                assert taken == [Choose(n + 1) for n in range(len(obs.view.options))]


def test_a_partner_that_is_held_to_one_move_is_not_said_to_have_others(worker):
    with Battle(worker, opening(p3=[mon("Mew", "tackle,icebeam", item="choicescarf")])) as battle:
        play(battle)
        partners = text_of(battle, "p1", "blind", wording="facts", hints="damage").split("Your partner can use:")[1]
    assert "Tackle" in partners
    assert "Ice Beam" not in partners
