"""Views of random battles, held against the true state of stock Showdown."""

import math
import subprocess
from pathlib import Path

import orjson
import pytest

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.tracker import public_lines
from pokecoord_rl.sim.install import node_command
from pokecoord_rl.types.position import PARTNER, SIDES, side_of
from tests.game.playing import moments, random_opening

WEATHER = {"RainDance": "Rain", "SunnyDay": "Sun", "Snowscape": "Snow"}
ANNOUNCED = {"substitute", "confusion", "leechseed", "taunt", "encore", "yawn", "saltcure", "healblock", "curse"}


@pytest.fixture(scope="module")
def truth():
    command, environment = node_command(Path(__file__).with_name("truth.js"))
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def of(inputs):
            process.stdin.write(orjson.dumps(inputs) + b"\n")
            process.stdin.flush()
            return orjson.loads(process.stdout.readline())

        yield of


def percent(true):
    return min(math.ceil(100 * true["hp"] / true["max_hp"]), 100 if true["hp"] == true["max_hp"] else 99)


def pokemon_facts(seen, true, private):
    """(what, seen, true) for each thing that a view says of a Pokémon."""
    if private or seen.active or true["ability"] != "regenerator":  # which heals unseen
        yield "hp", seen.hp, true["hp"] if private else percent(true)
    if not true["hp"]:
        return
    yield "status", seen.status, true["status"]
    yield "boosts", seen.boosts, true["boosts"]
    yield "tera", seen.tera_type if seen.terastallized else None, true["tera"]
    yield "effects", ANNOUNCED & set(map(dex.to_id, seen.effects)), ANNOUNCED & set(true["volatiles"])
    if true["disguise"] and not private:
        yield "disguise", seen.name, true["disguise"]
        return
    yield "species", seen.species, true["species"]
    yield "level", seen.level, true["level"]
    yield "types", list(seen.types), true["types"]
    yield "false moves", set(seen.moves) - set(true["moves"]), set()
    for known in ("ability", "item", "tera_type"):
        if private or getattr(seen, known) is not None:
            yield known, getattr(seen, known), true[known]


def hidden_facts(seen, said):
    """What is known of another's Pokémon must have been spelled out in the public log."""
    yield "exact hp", seen.max_hp, 100
    yield "unrevealed Tera type", seen.tera_type is not None, seen.terastallized
    yield "unrevealed", [id for id in (seen.name, *seen.moves, seen.item) if id and dex.to_id(id) not in said], []
    ability = (seen.ability or "").removesuffix("glastrier").removesuffix("spectrier")
    yield "unrevealed ability", ability in said, True


def team_facts(team, members, private, said):
    yield "left", team.left, sum(member["hp"] > 0 for member in members)
    by_name = {member["name"]: member for member in members}
    # An Illusion that leaves unbroken makes the log itself wrong about its team, so only the field is compared.
    deceived = not private and any(member["illusionist"] for member in members)
    for seen in team.members:
        true = members[0] if seen.active else by_name[seen.name]
        facts = [*pokemon_facts(seen, true, private), *(() if private else hidden_facts(seen, said))]
        for what, *values in facts:
            if not deceived or (seen.active and what not in ("false moves", "item", "ability")):
                yield f"{seen.name} {what}", *values


def effect_facts(effects, true):
    true = {WEATHER.get(name, name): state for name, state in true.items()}
    lasting = {name for name in true if not name.endswith((" Guard", "Fairy Lock", "Echoed Voice"))}
    yield "effects", {effect.name for effect in effects}, lasting
    for effect in effects:
        if state := true.get(effect.name):
            yield f"{effect.name} layers", effect.layers, state["layers"]
            yield (
                f"{effect.name} {effect.turns_left} has {state}",
                state["turns"] in (effect.turns_left or [None]),
                True,
            )


def view_facts(view, state, said, checked):
    """`checked` skips the teams that this moment's views share."""
    side = side_of(view.seat)
    teams = [(view.own, view.seat, True), (view.partner, PARTNER[view.seat], view.sight == "full")]
    teams += [(team, seat, False) for team, seat in zip(view.foes.values(), SIDES[1 - side], strict=True)]
    for team, seat, private in teams:
        if (key := (id(team), seat, private)) not in checked:
            checked.add(key)
            yield from team_facts(team, state["teams"][seat], private, said)
    yield from effect_facts(view.field, state["field"])
    yield from effect_facts(view.own_side, state["sides"][side])
    yield from effect_facts(view.foe_side, state["sides"][1 - side])


def disagreements(worker, truth, seed):
    seen = []
    for battle in moments(worker, random_opening(worker, seed), seed):
        if not battle.ended:
            sight = ("full", "field")[seed % 2]
            seen.append((len(battle.sim.inputs), len(battle.sim.log), battle.views(0, sight) + battle.views(1, sight)))
    true = truth(battle.sim.inputs)
    assert true["log"] == battle.sim.log
    said, read = "", 0
    for at, logged, views in seen:
        said += dex.to_id("".join(public_lines(true["log"][read:logged])))
        read, checked = logged, set()
        for view in views:
            for what, shown, actual in view_facts(view, true["states"][str(at)], said, checked):
                if shown != actual:
                    yield f"battle {seed}, turn {view.turn}, {view.seat}: {what} is {shown}, not {actual}"


@pytest.mark.parametrize("battles", [25, pytest.param(2000, marks=pytest.mark.full)])
def test_random_battles_replay_on_stock_showdown_and_views_are_true_and_hold_no_secret(worker, truth, battles):
    wrong = [first for seed in range(battles) if (first := next(disagreements(worker, truth, seed), None))]
    assert not wrong, "\n".join(wrong)
