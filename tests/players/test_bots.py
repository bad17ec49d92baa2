import asyncio
from collections import Counter

import pytest
from scipy.stats import chisquare

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.labels import full_name
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.types import Reply
from pokecoord_rl.types.rules import TeamRules
from tests.game.playing import answer, mon, opening, talk_state


def lineup(name, hints="none", **rules):
    return Lineup(Bot(SCRIPTS[name], hints), Bot(SCRIPTS[name], hints), TeamRules(**rules))


def episodes(worker, team, foes, battles):
    for number in range(battles):
        draw, side = Draw("eval", 0, number // 2), number % 2
        yield asyncio.run(play(Battle(worker, draw.inputs(worker, side)), side, team, foes, draw.derive(side)))


def win_rate(worker, team, foes, battles):
    return sum(episode.result == 1 for episode in episodes(worker, team, foes, battles)) / battles


def choices(worker, name, teams, **rules):
    with Battle(worker, opening(**teams)) as battle:
        state = talk_state(battle, **rules)
        while state.waiting:
            answer(state, SCRIPTS[name](state.observe(0), "none"))
    return {seat: full_name(state.views[seat], option) for seat, option in state.choices.items()}


@pytest.mark.parametrize(
    ("user", "others", "choice"),
    [
        (mon("Mew", "hyperbeam,thunderbolt"), {"p4": [mon("Gyarados")]}, "Thunderbolt on right Gyarados"),
        (mon("Starmie", "icebeam,scald"), {"p4": [mon("Mew")]}, "Scald on right Mew"),
        (mon("Mew", "zapcannon,thunderbolt"), {}, "Thunderbolt on right Alomomola"),
        (mon("Mew", "earthquake,highhorsepower"), {"p3": [mon("Pidgeot")]}, "Earthquake on foes and ally"),
        (mon("Mew", "earthquake,highhorsepower"), {"p3": [mon("Pikachu")]}, "High Horsepower on left Blissey"),
    ],
    ids=["types", "stab", "accuracy", "spread", "partner"],
)
def test_what_max_damage_weighs(worker, user, others, choice):
    assert choices(worker, "max-damage", {"p1": [user], **others})["p1"] == choice


def test_max_power_ignores_types(worker):
    teams = {"p1": [mon("Mew", "shadowball,hyperbeam")], "p2": [mon("Gengar")], "p4": [mon("Gengar")]}
    assert choices(worker, "max-power", teams)["p1"].startswith("Hyper Beam")


def test_a_blind_talker_does_what_its_partner_advises_and_guesses_without_talk(worker):
    teams = {"p3": [mon("Mew", "psychic,thunderbolt")], "p4": [mon("Gyarados")]}
    assert choices(worker, "talker", teams, sight="blind")["p3"] == "Thunderbolt on right foe"
    assert choices(worker, "talker", teams, sight="blind", mode="no-chat")["p3"] == "Psychic on left foe"


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.parametrize("sight", ["field", "blind"])
def test_bots_give_no_invalid_reply(worker, name, sight):
    played = episodes(worker, lineup(name, "damage", sight=sight), lineup("max-damage"), 4)
    assert {call.error for episode in played for call in episode.calls} == {None}


@pytest.mark.parametrize(
    ("foe", "least", "battles"),
    [
        ("random", 0.9, 30),
        ("max-power", 0.6, 40),
        pytest.param("random", 0.95, 1000, marks=pytest.mark.full),
        pytest.param("max-power", 0.7, 1000, marks=pytest.mark.full),
    ],
)
def test_max_damage_beats_the_simpler_bots(worker, foe, least, battles):
    rate = win_rate(worker, lineup("max-damage"), lineup(foe), battles)
    print(f"max-damage wins {rate:.1%} of {battles} against {foe}")
    assert rate >= least


def test_eager_tera_uses_it_on_its_first_turn_and_then_plays_as_max_damage(worker):
    (episode,) = episodes(worker, lineup("eager-tera"), lineup("max-damage"), 1)
    assert [(call.turn, call.seat) for call in episode.calls if call.option.tera] == [(1, "p1"), (1, "p3")]


def test_the_novice_teaches_no_preference(worker):
    with Battle(worker, opening(p1=[mon("Mew", "tackle,splash")])) as battle:
        state = talk_state(battle, mode="no-chat")
        replies = [SCRIPTS["novice"](state.observe(seed), "damage") for seed in range(1000)]
        counts = Counter(state.copy().answer(state.observe(0), Reply(reply)).option for reply in replies)
    assert counts.keys() == set(state.views["p1"].options) and chisquare(list(counts.values())).pvalue > 0.01
    assert {"Choose weak Tackle left", "Choose reckless Tackle partner Tera", "Choose harmless Splash"} < set(replies)
