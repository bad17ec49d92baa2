"""The rules of talk: who is asked next, what a reply does, and what the partner learns of it."""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pokecoord_rl.game.prompts.labels import option_numbers
from pokecoord_rl.game.prompts.replies import REASONS, Invalid, Say, parse
from pokecoord_rl.game.settings import RETRIES, TeamRules
from pokecoord_rl.game.state.options import Option
from pokecoord_rl.game.state.tracker import side_of
from pokecoord_rl.game.state.view import SIDES, View
from pokecoord_rl.seeds import derive
from pokecoord_rl.types import Call, Chose, Conversation, Observation, Reply, Said

Referee = Callable[[View, Sequence[str]], View | None]
"""Given a seat's attempts, the corrected view if the simulator refuses the last."""
Channel = Callable[[str, int, str], str | None]
"""Given the sender, the turn and a message, what arrives."""

_REFUSED = "A hidden effect of a foe prevents that choice. The options below are corrected."


def deliver(seat: str, turn: int, message: str) -> str | None:
    return message


def lose(seat: str, turn: int, message: str) -> str | None:
    return None


@dataclass
class TalkState:
    """One team deciding once. Seats take turns until each has chosen. `copy` forks it."""

    rules: TeamRules
    views: dict[str, View]
    at: int
    """How many lines the battle's input log has."""
    referee: Referee
    channel: Channel = deliver
    conversations: dict[str, Conversation] = field(default_factory=dict)
    events: list[Said | Chose] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    choices: dict[str, Option] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)
    seeded_from: int = 0
    """Calls before this place do not count towards a later call's seed."""

    @classmethod
    def begin(
        cls,
        rules: TeamRules,
        views: Sequence[View],
        at: int,
        referee: Referee,
        channel: Channel = deliver,
        conversations: Mapping[str, Conversation] = {},
    ) -> "TalkState":
        state = cls(rules, {view.seat: view for view in views}, at, referee, channel, dict(conversations))
        first_speaks_last = views and views[0].turn % 2 == 0 and not rules.talk.one_mind
        state.waiting = list(state.views)[:: -1 if first_speaks_last else 1]
        for view in views:
            if len(view.options) == 1:
                state._settle(view.seat, view.options[0])
        return state

    def copy(self) -> "TalkState":
        fork = copy.copy(self)
        for name in ("views", "conversations", "events", "calls", "choices", "waiting"):
            setattr(fork, name, getattr(self, name).copy())
        return fork

    @property
    def commands(self) -> dict[str, str]:
        return {seat: option.command for seat, option in self.choices.items()}

    def mind(self, seat: str) -> str:
        """The seat whose player and conversation answer for this one."""
        return SIDES[side_of(seat)][0] if self.rules.talk.one_mind else seat

    def observe(self, seed: int) -> Observation:
        """The question for the next seat. Its sampling seed follows from `seed` and its place in the battle."""
        seat = self.waiting[0]
        own_calls = [call for call in self.calls if call.seat == seat]
        spoken = sum(call.kind == "say" for call in own_calls)
        notice = ""
        if own_calls and (last := own_calls[-1]).kind in ("invalid", "refused"):
            notice = f"Your reply was not valid: {REASONS[last.error]}." if last.error else _REFUSED
        return Observation(
            view=self.views[seat],
            rules=self.rules,
            at=self.at,
            heard=tuple(event for event in self.events if event.seat == seat or self._arrives(event)),
            messages_left=self.rules.talk.messages_per_seat - spoken if len(self.waiting) > 1 else 0,
            notice=notice,
            conversation=self.conversations.get(self.mind(seat), ()),
            seed=derive(seed, self.at, seat, sum(call.seat == seat for call in self.calls[self.seeded_from :])),
        )

    def _arrives(self, event: Said | Chose) -> bool:
        return event.delivered is not None if isinstance(event, Said) else self.rules.announces

    def answer(self, obs: Observation, reply: Reply) -> Call:
        view, seat = obs.view, obs.view.seat
        if reply.prompt:
            self.conversations[self.mind(seat)] = reply.conversation
        command = parse(reply.text, len(view.options), obs.may_speak, lambda: option_numbers(view), reply.cut_off)
        call = Call(self.at, view.turn, seat, "invalid", reply, moves=view.me.moves)
        if isinstance(command, Say):
            call.kind, call.message = "say", command.message
            call.delivered = self.channel(seat, view.turn, command.message)
            self.events.append(Said(seat, command.message, call.delivered))
            self.waiting.reverse()
        elif isinstance(command, Invalid):
            call.error = command.cause
            latest = self.calls[-RETRIES:]
            if sum(earlier.seat == seat and earlier.kind == "invalid" for earlier in latest) == RETRIES:
                call.fallback = True
                self._choose(call, random.Random(obs.seed).choice(view.options))
        else:
            self._choose(call, view.options[command.number - 1])
        self.calls.append(call)
        return call

    def _choose(self, call: Call, option: Option) -> None:
        """The simulator is consulted before the partner is told, so a refused choice is never announced."""
        view = self.views[call.seat]
        tried = [c.option.command for c in self.calls if c.seat == call.seat and c.kind == "refused" and c.option]
        corrected = self.referee(view, [*tried, option.command])
        call.kind, call.option = "refused" if corrected else "choose", option
        call.switch_to = view.own.members[option.member].species if option.kind != "move" else None
        if corrected is None:
            self._settle(call.seat, option)
            return
        self.views[call.seat] = corrected
        if len(corrected.options) == 1:
            self._settle(call.seat, corrected.options[0])

    def _settle(self, seat: str, option: Option) -> None:
        self.choices[seat] = option
        self.waiting.remove(seat)
        if option.command != "pass":
            newcomer = self.views[seat].own.members[option.member].species if option.kind != "move" else ""
            self.events.append(Chose(seat, option, newcomer))
