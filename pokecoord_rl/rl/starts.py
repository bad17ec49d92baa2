"""Positions to train from, taken from battles between scripts."""

import random
from collections.abc import Sequence
from statistics import pstdev

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.option_scores import option_scores
from pokecoord_rl.sim.forks import Playout, Script, scripted_battle
from pokecoord_rl.sim.worker import Worker


def scripted_start(
    worker: Worker, draw: Draw, side: int, script: Script, candidates: int, playout: Playout
) -> Sequence[str]:
    """The input log up to a turn: of `candidates` random ones, that at which the team's choices matter most."""
    scripts: list[Script] = ["max-damage", "max-damage"]
    scripts[side] = script
    inputs, turn_starts = scripted_battle(worker, draw.inputs(worker, side), scripts, draw.derive("start"))
    picked = random.Random(draw.derive("turns")).sample(turn_starts, min(candidates, len(turn_starts)))

    def stake(at: int) -> float:
        with Battle(worker, inputs[:at]) as battle:
            views = battle.views(side, "full")
            scores = [option_scores(worker, battle, view, (), playout, 1, draw.derive(at)) for view in views]
        return sum(pstdev(own.values()) for own in scores)

    return inputs[: max(picked, key=stake) if len(picked) > 1 else picked[0]]
