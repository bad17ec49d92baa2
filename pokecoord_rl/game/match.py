"""A battle with its two teams' talk. Whatever plays a battle moves it on through `Match.advance`."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import Channel, TalkState
from pokecoord_rl.types import Conversation, Said, TeamTurn
from pokecoord_rl.types.rules import TeamRules


class Match:
    """Everything in it is by side. `states` are the teams' open turns, and `team_turns` the closed ones."""

    def __init__(self, battle: Battle, rules: Sequence[TeamRules], channels: Sequence[Channel | None] = (None, None)):
        self.battle, self._rules, self._channels = battle, rules, channels
        self.team_turns: tuple[list[TeamTurn], list[TeamTurn]] = [], []
        self.states = [self._open(side, {}) for side in (0, 1)]

    def _open(self, side: int, conversations: Mapping[str, Conversation]) -> TalkState:
        battle, rules = self.battle, self._rules[side]
        views = [] if battle.ended else battle.views(side, rules.seen)
        return TalkState.begin(
            rules, views, len(battle.sim.inputs), battle.refusal, self._channels[side], conversations
        )

    def advance(self) -> None:
        """Plays both teams' choices, and opens their next turns."""
        for closed, state in zip(self.team_turns, self.states, strict=True):
            if state.calls:
                closed.append(state.team_turn)
        self.battle.step(self.states[0].commands | self.states[1].commands)
        self.states = [self._open(side, last.conversations) for side, last in enumerate(self.states)]
        for closed, state in zip(self.team_turns, self.states, strict=True):
            state.last_talk = _last_talk(closed, self.battle.turn)


def _last_talk(team_turns: Sequence[TeamTurn], now: int) -> tuple[Said, ...]:
    recent = takewhile(lambda team_turn: team_turn.turn >= now - 1, reversed(team_turns))
    talks = (tuple(Said(c.seat, c.message, c.delivered) for c in each.calls if c.message) for each in recent)
    return next(filter(None, talks), ())
