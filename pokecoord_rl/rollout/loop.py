"""The battle loop. Studies, training, puzzles, listening and `pokecoord play` all go through `play`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.match import Match
from pokecoord_rl.game.talk import Channel, TalkState
from pokecoord_rl.players.player import Player
from pokecoord_rl.types import Call, Episode, Observation
from pokecoord_rl.types.position import place_of
from pokecoord_rl.types.rules import TeamRules


class Team(Protocol):
    @property
    def rules(self) -> TeamRules: ...

    async def decide(self, state: TalkState, seed: int) -> TalkState:
        """Takes an open team turn, and returns the finished one that the battle goes on with."""


@dataclass(frozen=True)
class Lineup:
    first: Player
    second: Player
    rules: TeamRules

    async def answer(self, state: TalkState, seed: int) -> Call:
        obs = state.observe(seed)
        player = self.second if place_of(state.mind(obs.view.seat)) else self.first
        return state.answer(obs, await player.reply(obs))

    async def decide(self, state: TalkState, seed: int) -> TalkState:
        while state.waiting:
            await self.answer(state, seed)
        return state


@dataclass(frozen=True)
class Dictated:
    """A team that is not asked: its commands come from a record, a puzzle or a search."""

    commands: Callable[[TalkState], Mapping[str, str]]
    rules: TeamRules = TeamRules()

    async def decide(self, state: TalkState, seed: int) -> TalkState:
        state.dictate(self.commands(state))
        return state


Brancher = Callable[[TalkState, TalkState], Awaitable[TalkState]]
"""Decides in the team's place, given its open turn and the foes' finished one."""


async def play(
    battle: Battle,
    side: int,
    team: Team,
    foes: Team,
    seed: int,
    *,
    draw: int = 0,
    arm: str | None = None,
    channel: Channel | None = None,
    brancher: Brancher | None = None,
    until: Callable[[Battle], bool] = lambda battle: False,
) -> Episode:
    """To the end of the battle, or until `until` says so. `channel` replaces that of the team's control."""
    order = -1 if side else 1
    with battle:
        match = Match(battle, (team.rules, foes.rules)[::order], (channel, None)[::order])
        while not battle.ended and not until(battle):
            ours, theirs = match.states[::order]
            theirs = await foes.decide(theirs, seed)
            ours = await (brancher(ours, theirs) if brancher else team.decide(ours, seed))
            match.states = [ours, theirs][::order]
            match.advance()
    return Episode(
        draw=draw,
        side=side,
        arm=arm or team.rules.mode,
        rules=team.rules,
        seed=seed,
        turns=battle.turn,
        team_turns=match.team_turns[side],
        opponent_calls=[call for team_turn in match.team_turns[1 - side] for call in team_turn.calls],
        input_log=battle.sim.inputs,
        log=battle.sim.log,
        **battle.ending(side)._asdict(),
    )


def commands_at(input_log: Sequence[str], at: int) -> dict[str, str]:
    """By seat, for the step that starts at `at`. A step's lines are in seat order, so a lower seat starts the next."""
    commands: dict[str, str] = {}
    for line in input_log[at : at + 4]:
        seat, _, command = line[1:].partition(" ")
        if seat <= max(commands, default=""):
            break
        commands[seat] = command
    return commands


def swapped(donor: Episode) -> Channel:
    """Delivers, in place of each message, one that the same seat sent in another battle: at that turn if it can."""

    def channel(message: str, sender: Observation) -> str | None:
        sent = [call for call in donor.calls if call.seat == sender.view.seat and call.message]
        return min(sent, key=lambda call: abs(call.turn - sender.view.turn)).message if sent else None

    return channel
