"""Judges a fork's score by the wins of a team that always takes the option which it rates highest."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pokecoord_rl.evaluate import stats
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.rollout.option_scores import option_scores
from pokecoord_rl.sim.forks import Playout
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Observation, Reply
from pokecoord_rl.types.rules import TeamRules


class Judged(NamedTuple):
    score: str
    wins: float
    ci95: list[float]
    lead_on_first: float | None
    lead_ci95: list[float] | None


def usual_playouts(model: ValueModel) -> dict[str, Playout]:
    return {
        "HP margin, 2 turns, max-damage": Playout(2, "max-damage"),
        "value model, 1 turn, all-round": Playout(1, "all-round", model),
        "value model, 2 turns, all-round": Playout(2, "all-round", model),
    }


class Greedy(NamedTuple):
    """Not a fair player: as in training, its forks hold the foes' hidden sets and meet their actual choices."""

    worker: Worker
    battle: Battle
    playout: Playout
    lucks: int

    async def reply(self, obs: Observation) -> Reply:
        scores = option_scores(self.worker, self.battle, obs.view, obs.heard, self.playout, self.lucks, obs.seed)
        return Reply(f"CHOOSE {obs.view.options.index(max(scores, key=scores.__getitem__)) + 1}")


def judge_by_play(
    worker: Worker, playouts: Mapping[str, Playout], battles: int, lucks: int, seed: int, advance: Callable[[], None]
) -> list[Judged]:
    """Against `bot:max-damage`, all on the same draws. The second seat to choose knows the first one's choice."""
    bot, rules = Bot(SCRIPTS["max-damage"]), TeamRules("no-chat", announce=True)
    judged: list[Judged] = []
    shares = []
    for name, playout in playouts.items():
        wins = np.zeros((battles // 2, 2))
        for number, side in np.ndindex(wins.shape):
            draw = Draw("eval", seed, number)
            battle = Battle(worker, draw.inputs(worker, side))
            team = Greedy(worker, battle, playout, lucks)
            teams = Lineup(team, team, rules), Lineup(bot, bot, rules)
            wins[number, side] = asyncio.run(play(battle, side, *teams, draw.derive("match", side))).result == 1
            advance()
        shares.append(wins.mean(axis=1))
        lead = stats.rate_difference(shares[-1], shares[0])
        paired = (lead.mean, lead.ci95) if judged else (None, None)
        judged.append(Judged(name, wins.mean(), stats.rate_interval(shares[-1]), *paired))
    return judged
