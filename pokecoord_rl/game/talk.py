"""The rules of talk: who is asked next, what a reply does, and what the partner learns of it."""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import import_function, name_of
from pokecoord_rl.base.seeds import derive
from pokecoord_rl.base.watchdog import Watchdog
from pokecoord_rl.game.prompts.labels import option_numbers
from pokecoord_rl.game.prompts.replies import REASONS, Command, Invalid, Menu, Say, parse
from pokecoord_rl.game.settings import MAX_REPLY_CHARACTERS, RETRIES
from pokecoord_rl.types import Call, Chose, Conversation, Observation, Reply, Said, TeamTurn
from pokecoord_rl.types.position import PARTNER, SIDES, Option, View, side_of
from pokecoord_rl.types.rules import TeamRules

Referee = Callable[[View, Sequence[str]], View | None]
"""Given a seat's attempts, the corrected view if the simulator refuses the last."""
Channel = Callable[[str, Observation], str | None]
"""Given a message and what its sender knew, what arrives."""

_REFUSED = "A hidden effect of a foe prevents that choice. The options below are corrected."


def deliver(message: str, sender: Observation) -> str | None:
    return message


def lose(message: str, sender: Observation) -> str | None:
    return None


def command_of(obs: Observation, reply: Reply) -> Command:
    if reply.fault:
        return Invalid(reply.fault.cause)
    view = obs.view
    with_tera = [number for number, option in enumerate(view.options, 1) if option.tera]
    menu = Menu(len(view.options), obs.may_speak, lambda: option_numbers(view), with_tera, obs.rules.talk.one_mind)
    return parse(reply.text, menu, reply.cut_off)


@dataclass(slots=True)
class TalkState:
    """A team turn in progress. Seats are asked until each has chosen. `copy` forks it."""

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
    sealed: tuple[Said | Chose, ...] = ()
    """When both reply at once, what the first reply of a round did, until the second is in."""
    last_talk: tuple[Said, ...] = ()

    @classmethod
    def begin(
        cls,
        rules: TeamRules,
        views: Sequence[View],
        at: int,
        referee: Referee,
        channel: Channel | None = None,
        conversations: Mapping[str, Conversation] = {},
    ) -> "TalkState":
        channel = channel or (lose if rules.control == "mute" else deliver)
        state = cls(rules, {view.seat: view for view in views}, at, referee, channel, dict(conversations))
        even_turn = bool(views) and views[0].turn % 2 == 0 and not rules.talk.one_mind
        second_opens = even_turn if rules.talk.opener == "alternate" else rules.talk.opener == "second"
        state.waiting = list(state.views)[:: -1 if second_opens else 1]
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

    @property
    def team_turn(self) -> TeamTurn:
        return TeamTurn(self.at, next(iter(self.views.values())).turn, self.calls)

    def dictate(self, commands: Mapping[str, str]) -> None:
        """Finishes the turn without a call. Commands for seats that are not asked are passed over."""
        self.choices, self.waiting = {seat: Option(commands[seat], "move") for seat in self.views}, []

    def mind(self, seat: str) -> str:
        """The seat whose player and conversation answer for this one."""
        return SIDES[side_of(seat)][0] if self.rules.talk.one_mind else seat

    def observe(self, seed: int) -> Observation:
        """For the seat that is asked next. Its sampling seed follows from `seed` and its place in the battle."""
        seat = self.waiting[0]
        own_calls = [call for call in self.calls if call.seat == seat]
        spoken = sum(call.message is not None for call in own_calls)
        notice = ""
        if own_calls and (last := own_calls[-1]).kind in ("invalid", "refused"):
            notice = f"Your reply was not valid: {REASONS[last.error]}." if last.error else _REFUSED
        return Observation(
            view=self.views[seat],
            rules=self.rules,
            at=self.at,
            heard=tuple(event for event in self.events if event.seat == seat or self._arrives(event)),
            messages_left=self.rules.talk.messages_per_seat - spoken if len(self.waiting) > 1 or self.sealed else 0,
            notice=notice,
            conversation=self.conversations.get(self.mind(seat), ()),
            seed=derive(seed, self.at, seat, sum(call.seat == seat for call in self.calls[self.seeded_from :])),
            last_talk=tuple(said for said in self.last_talk if said.seat == seat or said.delivered is not None),
        )

    def _arrives(self, event: Said | Chose) -> bool:
        if any(event is hidden for hidden in self.sealed):
            return False
        return event.delivered is not None if isinstance(event, Said) else self.rules.announces

    def answer(self, obs: Observation, reply: Reply) -> Call:
        if len(reply.text) > MAX_REPLY_CHARACTERS:
            reply = replace(reply, text=reply.text[:MAX_REPLY_CHARACTERS], cut_off=True)
        return self.obey(obs, reply, command_of(obs, reply))

    def obey(self, obs: Observation, reply: Reply, command: Command) -> Call:
        view, seat = obs.view, obs.view.seat
        if reply.prompt:
            self.conversations[self.mind(seat)] = reply.conversation
        call = Call(self.at, view.turn, seat, "invalid", reply, moves=view.me.moves)
        earlier_events = len(self.events)
        if isinstance(command, Say):
            call.kind = "say"
            self._say(call, command.message, obs)
            self.waiting.reverse()
        elif isinstance(command, Invalid):
            call.error = command.cause
            latest = self.calls[-RETRIES:]
            if sum(earlier.seat == seat and earlier.kind == "invalid" for earlier in latest) == RETRIES:
                call.fallback = True
                self._choose(call, random.Random(obs.seed).choice(view.options))
        else:
            if command.message and obs.may_speak:
                self._say(call, command.message, obs)
            elif command.message:
                call.lost = "message"
            self._choose(call, view.options[command.number - 1])
        self.calls.append(call)
        self._seal(self.events[earlier_events:], reply_stands=call.kind == "say" or seat in self.choices)
        return call

    def _say(self, call: Call, message: str, obs: Observation) -> None:
        call.message = message[: self.rules.talk.max_characters]
        call.lost = None if call.message == message else "end_of_message"
        call.delivered = self._transmit(call.message, obs)
        self.events.append(Said(call.seat, call.message, call.delivered))

    def _transmit(self, message: str, sender: Observation) -> str | None:
        """Through the control's channel, then the user's own."""
        arriving, own = self.channel(message, sender), self.rules.talk.channel
        if arriving is None or own is None:
            return arriving
        # A seed of its own, or what is lost would depend on the random numbers that wrote the message.
        sender = sender._replace(view=sender.view.for_outsiders(), seed=derive(sender.seed, "channel"))
        channel = partial(import_function(own, "talk.channel"), arriving, sender)
        arriving = Watchdog(f"The channel {name_of(own)}").call(channel)
        if not isinstance(arriving, str | None):
            raise PokecoordError(f"{name_of(own)} returned {arriving!r}; a channel returns text, or None to drop it.")
        return arriving

    def _seal(self, events: Sequence[Said | Chose], reply_stands: bool) -> None:
        """A seat that must answer again stays in its round."""
        if not self.rules.talk.simultaneous or not events:
            return
        seat = events[0].seat
        opens_round = all(event.seat == seat for event in self.sealed)
        if opens_round and PARTNER[seat] in self.waiting:
            self.sealed += tuple(events)
        elif reply_stands:
            self.sealed = ()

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
