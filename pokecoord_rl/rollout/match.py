"""Plays one battle between two teams. Evaluation and training both go through here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.calls import Call, Conversation
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.game.talk import Courier, Huddle, deliver, lose
from pokecoord_rl.players.player import Player


class Lineup(NamedTuple):
    first: Player
    second: Player
    rules: TeamRules

    async def answer(self, huddle: Huddle, seed: int) -> Call:
        ask = huddle.ask(seed)
        player = self.first if huddle.mind(ask.view.seat) in ("p1", "p2") else self.second
        return huddle.answer(ask, await player.reply(ask))

    async def decide(self, huddle: Huddle, seed: int) -> Huddle:
        while huddle.waiting:
            await self.answer(huddle, seed)
        return huddle


Decide = Callable[[Huddle, Huddle], Awaitable[Huddle]]
"""Takes the team's open huddle and the foes' finished one, and returns the huddle that the battle goes on with."""


@dataclass
class Match:
    battle: Battle
    side: int
    team: Lineup
    foes: Lineup
    seed: int
    courier: Courier | None = None
    calls: list[Call] = field(default_factory=list)
    foe_calls: list[Call] = field(default_factory=list)
    _conversations: dict[str, Conversation] = field(default_factory=dict)

    def huddle(self, side: int) -> Huddle:
        battle, rules = self.battle, (self.team if side == self.side else self.foes).rules
        courier = (side == self.side and self.courier) or (lose if rules.control == "mute" else deliver)
        views = battle.views(side, rules.seen)
        return Huddle.begin(rules, views, len(battle.sim.inputs), battle.refusal, courier, self._conversations)

    def advance(self, ours: Huddle, theirs: Huddle) -> None:
        self.calls += ours.calls
        self.foe_calls += theirs.calls
        for huddle in (ours, theirs):
            minds = {huddle.mind(seat) for seat in huddle.views} & huddle.conversations.keys()
            self._conversations |= {mind: huddle.conversations[mind] for mind in minds}
        self.battle.step(ours.commands | theirs.commands)

    async def play(self, decide: Decide | None = None, last_turn: int | None = None) -> "Match":
        with self.battle as battle:
            while not battle.ended and (last_turn is None or battle.turn <= last_turn):
                theirs = await self.foes.decide(self.huddle(1 - self.side), self.seed)
                ours = self.huddle(self.side)
                self.advance(await (decide(ours, theirs) if decide else self.team.decide(ours, self.seed)), theirs)
        return self


def swapped(donor: Sequence[Call]) -> Courier:
    """Delivers, in place of each message, one that the same seat sent in another battle: at that turn if it can."""

    def courier(seat: str, turn: int, message: str) -> str | None:
        sent = [call for call in donor if call.seat == seat and call.kind == "say"]
        return min(sent, key=lambda call: abs(call.turn - turn)).message if sent else None

    return courier
