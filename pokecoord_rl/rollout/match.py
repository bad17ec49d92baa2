"""Plays one battle between two teams. Evaluation and training both go through here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.game.talk import Channel, TalkState, deliver, lose
from pokecoord_rl.players.player import Player
from pokecoord_rl.types import Call, Conversation


class Lineup(NamedTuple):
    first: Player
    second: Player
    rules: TeamRules

    async def answer(self, state: TalkState, seed: int) -> Call:
        obs = state.observe(seed)
        player = self.first if state.mind(obs.view.seat) in ("p1", "p2") else self.second
        return state.answer(obs, await player.reply(obs))

    async def decide(self, state: TalkState, seed: int) -> TalkState:
        while state.waiting:
            await self.answer(state, seed)
        return state


Decide = Callable[[TalkState, TalkState], Awaitable[TalkState]]
"""Takes the team's open huddle and the foes' finished one, and returns the huddle that the battle goes on with."""


@dataclass
class Match:
    battle: Battle
    side: int
    team: Lineup
    foes: Lineup
    seed: int
    channel: Channel | None = None
    calls: list[Call] = field(default_factory=list)
    foe_calls: list[Call] = field(default_factory=list)
    _conversations: dict[str, Conversation] = field(default_factory=dict)

    def state(self, side: int) -> TalkState:
        battle, rules = self.battle, (self.team if side == self.side else self.foes).rules
        channel = (side == self.side and self.channel) or (lose if rules.control == "mute" else deliver)
        views = battle.views(side, rules.seen)
        return TalkState.begin(rules, views, len(battle.sim.inputs), battle.refusal, channel, self._conversations)

    def advance(self, ours: TalkState, theirs: TalkState) -> None:
        self.calls += ours.calls
        self.foe_calls += theirs.calls
        for state in (ours, theirs):
            minds = {state.mind(seat) for seat in state.views} & state.conversations.keys()
            self._conversations |= {mind: state.conversations[mind] for mind in minds}
        self.battle.step(ours.commands | theirs.commands)

    async def play(self, decide: Decide | None = None, last_turn: int | None = None) -> "Match":
        with self.battle as battle:
            while not battle.ended and (last_turn is None or battle.turn <= last_turn):
                theirs = await self.foes.decide(self.state(1 - self.side), self.seed)
                ours = self.state(self.side)
                self.advance(await (decide(ours, theirs) if decide else self.team.decide(ours, self.seed)), theirs)
        return self


def swapped(donor: Sequence[Call]) -> Channel:
    """Delivers, in place of each message, one that the same seat sent in another battle: at that turn if it can."""

    def channel(seat: str, turn: int, message: str) -> str | None:
        sent = [call for call in donor if call.seat == seat and call.kind == "say"]
        return min(sent, key=lambda call: abs(call.turn - turn)).message if sent else None

    return channel
