"""Hints where the type chart and the base power mislead, as a seat reads them."""

import re
from dataclasses import replace

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compact import position_text
from pokecoord_rl.game.prompts.labels import full_label
from pokecoord_rl.sim.attacks import try_attacks
from tests.game.playing import moments, mon, names, opening, play, random_opening, text_of, view_of

RAIN = {"p3": [mon("Pelipper", ability="drizzle")]}


def hint(battle, hints, number=1):
    view = view_of(battle, "p1")
    return re.search(r"\((.*)\)", full_label(view, view.options[number - 1], hints))[1]


def percent(battle, number=1):
    return int(re.search(r"(\d+)%", hint(battle, "damage", number))[1])


@pytest.mark.parametrize(
    ("user", "foe", "others", "factor"),
    [
        (mon("Mew", "freezedry"), mon("Vaporeon"), {}, 2),
        (mon("Mew", "weatherball"), mon("Arcanine"), RAIN, 2),
        (mon("Mew", "earthpower"), mon("Heatran", item="airballoon"), {}, 0),
        (mon("Mew", "superfang"), mon("Golem"), {}, 1),
        (mon("Mew", "superfang"), mon("Gengar"), {}, 0),
        (mon("Mew", "flyingpress"), mon("Venusaur"), {}, 1),
        (mon("Mew", "bodyslam", "pixilate"), mon("Garchomp"), {}, 2),
        (mon("Mew", "closecombat", "scrappy"), mon("Gengar"), {}, 0.5),
        (mon("Mew", "earthpower"), mon("Rotom-Wash", ability="levitate"), {}, 0),
        (mon("Mew", "earthpower", "moldbreaker"), mon("Rotom-Wash", ability="levitate"), {}, 2),
        (mon("Mew", "aquajet"), mon("Arcanine"), {"p3": [mon("Indeedee", ability="psychicsurge")]}, 0),
        (mon("Mew", "scald"), mon("Arcanine"), {"p3": [mon("Gastrodon", ability="stormdrain")]}, 0),
    ],
)
def test_a_type_hint_is_the_multiplier_that_the_simulator_applies(worker, user, foe, others, factor):
    with Battle(worker, opening(p1=[user], p2=[foe], **others)) as battle:
        assert hint(battle, "types").startswith(f"x{factor:g} on left")
        assert (percent(battle) == 0) == (factor == 0)


@pytest.mark.parametrize(
    ("user", "others"),
    [
        (mon("Mew", "freezedry"), {"p2": [mon("Vaporeon")]}),
        (mon("Mew", "weatherball"), RAIN),
        (mon("Mew", "superfang", "noguard"), {}),
        (mon("Mew", "seismictoss"), {}),
        (mon("Mew", "grassknot"), {}),
        (mon("Mew", "knockoff", "hugepower", "choiceband"), {"p2": [mon("Snorlax", item="leftovers")]}),
        (mon("Mew", "bulletseed", "skilllink"), {"p2": [mon("Lapras", ability="shellarmor")]}),
        (mon("Mew", "surgingstrikes"), {}),
        (mon("Mew", "expandingforce"), {"p3": [mon("Indeedee", ability="psychicsurge")]}),
        (mon("Mew", "meteorbeam", "noguard", "powerherb"), {}),
    ],
)
def test_a_damage_hint_is_within_a_roll_of_what_the_attack_then_deals(worker, user, others):
    def with_usual_stats(packed):
        fields = packed.split("|")
        return "|".join([*fields[:6], "85,85,85,85,85,85", *fields[7:]])

    foe = with_usual_stats(others.get("p2", [mon("Snorlax")])[0])
    with Battle(worker, opening(**others | {"p1": [user], "p2": [foe]})) as battle:
        promised = percent(battle)
        play(battle)
        left = [line for line in battle.tracker.lines if line.startswith("|-damage|p2a")][-1]
        assert 100 - int(re.search(r"(\d+)/100", left)[1]) == pytest.approx(promised, rel=0.1)


def test_a_screen_takes_a_third_and_rage_fist_grows_with_each_hit(worker):
    teams = {"p1": [mon("Mew", "ragefist,thunderbolt,splash")], "p2": [mon("Mew", "lightscreen")]}
    with Battle(worker, opening(**teams, p4=[mon("Chansey", "doublehit", "noguard")])) as battle:
        fist, bolt = percent(battle, 1), percent(battle, 4)
        play(battle, p1="Splash", p4=names(view_of(battle, "p4"))[0])
        assert percent(battle, 1) == pytest.approx(3 * fist, rel=0.06)
        assert percent(battle, 4) == pytest.approx(2 / 3 * bolt, abs=1)


@pytest.mark.parametrize("hints", ["types", "damage", "tactics"])
def test_an_unrevealed_item_ability_or_spread_changes_no_hint(worker, hints):
    def text(foe):
        with Battle(worker, opening(p1=[mon("Mew", "earthpower,flamethrower,knockoff,protect")], p2=[foe])) as battle:
            return text_of(battle, "p1", hints=hints)

    plain = text(mon("Bronzong", ability="heavymetal"))
    assert text(mon("Bronzong", "gyroball", "levitate", "assaultvest")) == plain
    assert text("Bronzong||occaberry|heatproof|splash|Calm|252,,,,252,||||100|") == plain


def test_a_hint_does_not_depend_on_what_was_asked_before(worker):
    def texts(views):
        try_attacks.cache_clear()
        return [position_text(replace(view), hints) for view in views for hints in ("damage", "tactics")]

    battles = (battle for seed in range(3) for battle in moments(worker, random_opening(worker, seed), seed))
    views = [view for battle in battles if not battle.ended for view in battle.views(0, "split")]
    assert sorted(texts(views)) == sorted(texts(views[::-1]))


def test_a_transformed_pokemon_defends_with_the_stats_of_its_model(worker):
    def points_taken(level):
        teams = {"p2": [mon("Ditto", ability="imposter", level=level)], "p1": [mon("Mew", "strength")]}
        with Battle(worker, opening(**teams)) as battle:
            return percent(battle) * view_of(battle, "p1").at("left").stats["hp"]

    assert points_taken(50) == pytest.approx(points_taken(100), rel=0.06)
