"""What talk is worth in training: each team turn that was played, against the same turn with its messages lost.

It reads what a credit rule has played and gives nothing back, so it has no part in the gradient.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState, lose
from pokecoord_rl.rl.group import Group, PlayedTurn
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.unheard import as_known
from pokecoord_rl.sim.forks import Fork, Playout, Standing
from pokecoord_rl.types import Call
from pokecoord_rl.types.position import place_of


class TalkTurn(NamedTuple):
    """A team turn in which the team could talk."""

    spoke: bool
    """Whether a seat under training sent a message."""
    value: float | None
    """The chance of winning heard less muted, from -1 to 1. None if it was not measured."""


async def talk_turns(group: Group, playout: Playout | None) -> list[TalkTurn]:
    """Of a group that has been played. `playout` needs a value model. Without one, nothing more is played."""

    async def measured(turn: PlayedTurn, inputs: Sequence[str]) -> TalkTurn:
        spoke = any(call.message for call in turn.played.calls if call.seat in group.trained_seats)
        return TalkTurn(spoke, await _value(group, turn, inputs, playout) if playout else None)

    return await together(
        measured(turn, inputs)
        for inputs, turns in group.record.battles
        for turn in turns
        if turn.opening.observe(group.seed).may_speak
    )


async def _value(group: Group, turn: PlayedTurn, inputs: Sequence[str], playout: Playout) -> float:
    heard, at = turn.played, turn.opening.at
    if not any(call.delivered is not None for call in heard.calls):
        return 0.0
    with Battle(group.worker, inputs[:at]) as battle:  # the one that was played has moved on, and cannot referee
        opening = replace(turn.opening, referee=battle.refusal)
        if not all(call in group.record.asked for call in heard.calls):  # a rule made replies of its own
            heard = await group.decide(opening, "heard")
        muted = await _muted(group, opening, heard.calls)
    if muted.commands == heard.commands:
        return 0.0
    lucks = [showdown_seed(group.seed, "fork", at, n) for n in range(group.forks.lucks)]
    fork = Fork(at, [{**state.commands, **turn.foes} for state in (heard, muted)], lucks, playout)
    ((with_talk, without),) = await group.scorer.score(inputs, [fork])
    return _win_chance(with_talk, group.side) - _win_chance(without, group.side)


def _win_chance(by_luck: Sequence[Standing], side: int) -> float:
    return fmean((1 + standing.seen_from(side).expected_result) / 2 for standing in by_luck)


async def _muted(group: Group, opening: TalkState, heard: Sequence[Call]) -> TalkState:
    """A seat's nth call has the random numbers of its nth call when heard. The same question is not asked again."""
    state = opening.copy()
    state.channel = lose
    while state.waiting:
        obs = state.observe(derive(group.seed, "muted"))
        seat, reply = obs.view.seat, None
        twins, n = [call for call in heard if call.seat == seat], sum(call.seat == seat for call in state.calls)
        if n < len(twins):
            asked = group.record.asked[twins[n]]
            obs = obs._replace(seed=asked.seed)
            reply = twins[n].reply if as_known(obs) == as_known(asked) else None
        player = group.team.second if place_of(seat) else group.team.first
        state.answer(obs, reply or await player.reply(obs))
    return state
