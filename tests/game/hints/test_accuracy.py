"""Hints for random attacks, against what the same attacks do in the real battle.

A type hint is right if it is the multiplier that the simulator applied. A damage hint is right if it is within a
twentieth of the simulator's mean, or one point of HP. `known` is the battle without the foes' unrevealed items and
abilities, and `real` the battle as it is.
"""

import random
import subprocess
from collections import Counter
from pathlib import Path

import orjson
import pytest

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import is_harmless, move_type
from pokecoord_rl.game.state.rough_damage import ROUGH, matchup
from pokecoord_rl.game.state.simulated_damage import hits
from pokecoord_rl.sim.install import node_command
from pokecoord_rl.types.position import PARTNER, SIDES
from tests.game.playing import moments, random_opening


def random_attacks(worker, seed):
    """From two in five turns of a random battle, with what the oracle needs to play it."""
    rng, side = random.Random(seed), seed % 2
    for battle in moments(worker, random_opening(worker, seed), seed):
        for view in [] if battle.ended or rng.random() < 0.6 else battle.views(side, "full"):
            foes = dict(zip(("left", "right"), SIDES[1 - side], strict=True))
            options = [each for each in view.options if not is_harmless(each) and each.target != "none"]
            if not options:
                continue
            option = rng.choice(options)
            aimed = ROUGH.by_place(view, option, view.me, view.partner.active)
            if not aimed:
                continue
            place, seen = rng.choice(list(aimed)), {seat: foe for at, seat in foes.items() if (foe := view.at(at))}
            unsure = [seat for seat, foe in seen.items() if len(set(dex.possible_abilities(foe.species))) > 1]
            asked = {"inputs": battle.sim.inputs, "seat": view.seat, "move": option.move, "tera": option.tera}
            asked["target"] = foes.get(place, PARTNER[view.seat])
            asked["unknown_abilities"] = [seat for seat in unsure if not seen[seat].ability]
            asked["unknown_items"] = [seat for seat, foe in seen.items() if foe.item is None]
            yield view, option, place, asked


def shares_right(worker, attacks):
    command, environment = node_command(Path(__file__).with_name("true_attacks.js"))
    right, tried, seed = Counter(), 0, 0
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as oracle:
        while tried < attacks:
            for view, option, place, asked in random_attacks(worker, seed):
                oracle.stdin.write(orjson.dumps(asked) + b"\n")
                oracle.stdin.flush()
                rough = (
                    ROUGH.by_place(view, option, view.me, view.partner.active)[place],
                    matchup(move_type(view.me, dex.move(option.move), option.tera), view.at(place)),
                )
                for battle, true in orjson.loads(oracle.stdout.readline()).items():
                    for name, (share, factor) in {"hint": hits(view, option, view.me)[place], "bot": rough}.items():
                        close = share == pytest.approx(true["share"], rel=0.05, abs=0.01)
                        right[name, "damage", battle] += close
                        right[name, "types", battle] += factor == true["factor"]
                        if (name, battle) == ("hint", "known") and not (close and factor == true["factor"]):
                            print(seed, view.turn, view.me.species, option.command, view.at(place).species, end=" ")
                            print(f"hint {share:.0%} x{factor}, true {true['share']:.0%} x{true['factor']}")
                tried += 1
            seed += 1
    shares = {key: count / tried for key, count in sorted(right.items())}
    print(f"Of {tried} attacks:", *(f"{' '.join(key)}: {share:.1%}" for key, share in shares.items()), sep="\n")
    return shares


@pytest.mark.parametrize("attacks", [60, pytest.param(2000, marks=pytest.mark.full)])
def test_hints_agree_with_the_simulator_on_random_attacks(worker, attacks):
    right = shares_right(worker, attacks)
    assert right["hint", "types", "known"] >= 0.98
    assert right["hint", "damage", "known"] >= 0.96
    assert right["hint", "damage", "real"] >= 0.85 > right["bot", "damage", "real"]
