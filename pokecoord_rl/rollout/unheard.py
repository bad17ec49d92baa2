"""Plays a recorded team turn again with one message lost, to see what the team would then have chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.settings import Style
from pokecoord_rl.game.talk import Channel, TalkState, deliver
from pokecoord_rl.rollout.loop import Dictated, Lineup, commands_at, play, swapped
from pokecoord_rl.rollout.reenact import RecordedTeam, Reenacted, recorded_command
from pokecoord_rl.sim.worker import SEATS, Worker
from pokecoord_rl.types import Call, Episode, Observation, Said


class Unheard(NamedTuple):
    call: Call
    """The one whose message was lost."""
    heard: TalkState
    unheard: TalkState
    """Both are finished."""


def as_known(obs: Observation) -> Observation:
    """A seat is never told whether its own message arrived."""
    own = obs.view.seat
    events = (e._replace(delivered=None) if isinstance(e, Said) and e.seat == own else e for e in obs.heard)
    return obs._replace(heard=tuple(events))


async def without_each_message(
    worker: Worker, episode: Episode, team: Lineup, styles: Sequence[Style]
) -> list[Unheard]:
    """For each message that arrived. `team` has the players that played, and the rules with the user's channel."""
    recorded, found = RecordedTeam(episode.rules, iter(episode.calls), styles, lambda _, text: text), list[Unheard]()
    channel: Channel = deliver
    if episode.rules.control == "swap":  # the donor is gone, but what came from it is on record
        channel, team = swapped(_as_it_arrived(episode)), replace(team, rules=episode.rules)

    async def brancher(ours: TalkState, theirs: TalkState) -> TalkState:
        opening, start = ours.copy(), len(recorded.done)
        opening.channel = channel
        heard = await recorded.decide(ours, episode.seed)
        calls = recorded.done[start:]
        for place, each in enumerate(calls):
            if each.recorded.delivered is not None:
                found.append(Unheard(each.recorded, heard, await _without(place, calls, opening, team, episode.seed)))
        return heard

    foes = Dictated(lambda state: commands_at(episode.input_log, state.at))
    battle = Battle(worker, episode.input_log[: 1 + len(SEATS)], max_turns=episode.turns)
    await play(battle, episode.side, recorded, foes, episode.seed, channel=recorded.delivered, brancher=brancher)
    return found


def _as_it_arrived(episode: Episode) -> Episode:
    turns = (turn._replace(calls=[replace(c, message=c.delivered) for c in turn.calls]) for turn in episode.team_turns)
    return replace(episode, team_turns=list(turns))


async def _without(lost: int, calls: Sequence[Reenacted], opening: TalkState, team: Lineup, seed: int) -> TalkState:
    """A seat's nth call has the random numbers of its nth recorded one. The same question is not asked again."""
    state = opening.copy()

    def repeat(twin: Reenacted, arrives: str | None) -> None:
        state.rules, state.channel = opening.rules, lambda message, sender: arrives
        state.obey(twin.observation, twin.reply, recorded_command(twin.observation, twin.recorded))

    for place, each in enumerate(calls[: lost + 1]):
        repeat(each, None if place == lost else each.recorded.delivered)
    while state.waiting:
        state.rules, seat = opening.rules, state.waiting[0]
        twins, n = [each for each in calls if each.recorded.seat == seat], sum(c.seat == seat for c in state.calls)
        if n < len(twins) and as_known(state.observe(seed)) == as_known(twins[n].observation):
            repeat(twins[n], twins[n].recorded.delivered)
        else:
            state.rules, state.channel = team.rules, opening.channel
            await team.answer(state, seed)
    return state
