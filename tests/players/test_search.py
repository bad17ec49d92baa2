import asyncio
import re

import pytest

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.labels import full_name
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.players.search.knowledge import briefed, briefing
from pokecoord_rl.rollout.loop import Lineup
from pokecoord_rl.sim.teams import draw_teams
from pokecoord_rl.sim.worker import opening_inputs
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import TeamRules
from tests.game.playing import mon, opening, play, random_opening, talk_state, view_of

SEARCH = Bot(SCRIPTS["search"])


def decided(state, seed=0):
    return asyncio.run(Lineup(SEARCH, SEARCH, TeamRules()).decide(state, seed))


def choices(state):
    return {seat: full_name(state.views[seat], option) for seat, option in state.choices.items()}


def with_other_secrets(team, other):
    """The same lead as far as it has been seen, with another's item, moves and Tera type, and another bench."""
    lead, (stranger, *bench) = team.split("]")[0].split("|"), other.split("]")
    for field in (4, 11):
        lead[field] = stranger.split("|")[field]
    lead[2] = "expertbelt"
    return "]".join(["|".join(lead), *bench])


def test_other_hidden_sets_change_neither_its_talk_nor_its_choices(worker):
    compared = 0
    for seed in range(5):
        teams, others = draw_teams(worker, seed), draw_teams(worker, 100 + seed)
        changed = [with_other_secrets(team, others[n]) if n % 2 else team for n, team in enumerate(teams)]
        one, other = (Battle(worker, opening_inputs(each, showdown_seed(n))) for n, each in enumerate((teams, changed)))
        with one, other:
            if one.tracker.lines[-12:] == other.tracker.lines[-12:]:  # an item or a tie in speed can show at once
                compared += 1
                replies = ([call.reply.text for call in decided(talk_state(each)).calls] for each in (one, other))
                assert next(replies) == next(replies)
    assert compared >= 3


def test_it_guards_against_a_move_that_the_foe_s_sets_have_though_it_has_not_shown_it(worker):
    ours = {"p1": [mon("Heatran", "protect,ember", level=60)], "p3": [mon("Tornadus", "hurricane", level=100)]}
    with Battle(worker, opening(**ours, p2=[mon("Garchomp", level=77)], p4=[mon("Great Tusk", level=77)])) as battle:
        state = decided(talk_state(battle, mode="no-chat"))
    assert "Ember" not in choices(state)["p1"]


def test_it_proposes_a_plan_with_a_reason_and_both_seats_play_it(worker):
    with Battle(worker, random_opening(worker, 1)) as battle:
        state = decided(talk_state(battle))
    (message,) = [call.message for call in state.calls if call.message]
    plan = re.fullmatch(r"I will (.+)\. Please (.+)\. The reason: .*our chances at \d+%\.", message)
    for said, chosen in zip(plan.groups(), map(choices(state).get, ("p1", "p3")), strict=True):
        assert re.sub(r"^(Tera \+ |Switch to )| on .*", "", chosen) in said
        assert ("Terastallize" in said) == chosen.startswith("Tera +")


def test_it_does_what_a_model_asks_in_its_own_words(worker):
    with Battle(worker, opening(p3=[mon("Mew", "psychic,thunderwave")])) as battle:
        state = talk_state(battle)
        state.answer(state.observe(0), Reply("SAY Could you Thunder Wave the right one?"))
        assert choices(decided(state))["p3"] == "Thunder Wave on right Alomomola"


@pytest.mark.parametrize("sight", ["split", "field"])
def test_a_briefing_gives_the_partner_what_it_could_not_see(worker, sight):
    ours = [mon("Mr. Mime", "willowisp,psychic", "noguard", "leftovers", tera="Dark")]
    with Battle(worker, opening(p1=ours, p2=[mon("Mr. Mime-Galar", "nastyplot", level=80)])) as battle:
        play(battle)
        told = briefed(view_of(battle, "p3", sight), briefing(view_of(battle, "p1", sight)))
        place, truth = "left" if sight == "split" else "partner", view_of(battle, "p3")
        assert view_of(battle, "p3", sight).at(place) != told.at(place)
    facts = ("species", "level", "status", "boosts", "moves", "item", "tera_type")
    assert [getattr(told.at(place), fact) for fact in facts] == [getattr(truth.at(place), fact) for fact in facts]


def test_a_made_up_briefing_is_passed_over(worker):
    lies = "On the left I see Godzilla, level 5, at 50%. On the left I see Mew, level 900, at 1%; it knows Nothing."
    with Battle(worker, opening()) as battle:
        assert briefed(view_of(battle, "p3", "split"), lies).hidden_places == ("left",)
