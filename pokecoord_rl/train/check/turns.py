"""Plays the first turns of a few battles, to learn how fast and how validly a team replies."""

import asyncio
import time
from statistics import fmean
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.sim.forks import scripted_battle
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.check.findings import Finding
from pokecoord_rl.types import Call

TURNS = 2
_SCRIPTED_BATTLES = 20
_MANY_INVALID = 0.2


class Trial(NamedTuple):
    calls: list[Call]
    seconds: float
    seconds_a_turn: float


def first_turns(worker: Worker, team: Lineup, foes: Lineup, battles: int, pool: tuple[str, ...]) -> Trial:
    """On training draws, so that nobody sees a held-out battle."""
    opened = [Battle(worker, Draw("train", 0, number, pool).inputs(worker, 0)) for number in range(battles)]
    started = time.perf_counter()
    plays = (play(battle, 0, team, foes, n, until=lambda now: now.turn > TURNS) for n, battle in enumerate(opened))
    episodes, seconds = asyncio.run(together(plays)), time.perf_counter() - started
    calls = [call for episode in episodes for call in (*episode.calls, *episode.opponent_calls) if call.reply.prompt]
    return Trial(calls, seconds, seconds / sum(min(episode.turns, TURNS) for episode in episodes))


def turns_a_battle(worker: Worker, pool: tuple[str, ...]) -> float:
    draws = (Draw("train", 0, number, pool) for number in range(_SCRIPTED_BATTLES))
    played = (scripted_battle(worker, draw.inputs(worker, 0), ["all-round", "max-damage"], 0) for draw in draws)
    return fmean(len(battle.turn_starts) for battle in played)


def invalid_replies(calls: list[Call], remedy: str | None) -> Finding:
    """Without a `remedy`, many are to be expected."""
    causes = [call.error for call in calls if call.error]
    text = f"{len(causes)} of {len(calls)}, or {len(causes) / max(1, len(calls)):.0%}"
    if len(causes) <= _MANY_INVALID * len(calls):
        return Finding("Invalid replies", text)
    text += f", mostly {max(causes, key=causes.count)}. {remedy or 'The warm start has yet to teach their form.'}"
    return Finding("Invalid replies", text, "warning" if remedy else "ok")


def sampling_speed(trial: Trial) -> Finding:
    replies = [call.reply for call in trial.calls]
    if any(reply.completion_tokens is None or reply.prompt_tokens is None for reply in replies):
        return Finding("Sampling", f"{len(replies) / trial.seconds:.2f} replies a second; tokens are not counted")
    written = sum(reply.completion_tokens or 0 for reply in replies) / trial.seconds
    read = sum(reply.prompt_tokens or 0 for reply in replies) / trial.seconds
    return Finding("Sampling", f"{written:,.0f} tokens a second, beside {read:,.0f} of prompts")
