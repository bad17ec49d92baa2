"""The data that the whole system passes around, from a seat's observation to the credit for its reply.

A seat gets an `Observation` and gives a `Reply`, and the two make a `Call`. A team's calls up to both of its choices
are a `TeamTurn`, and a battle's team turns an `Episode`. Training plays several `Branch`es of a turn or a battle,
and a `Comparison` of them gives each call its `Credit`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pokecoord_rl.types.position import Option, View
from pokecoord_rl.types.rules import TeamRules

Cause = Literal[
    "empty",
    "cut_off",
    "no_command",
    "no_such_option",
    "cannot_speak",
    "ambiguous",
    "unclear_reasoning",
    "filtered",
    "refusal",
    "interrupted",
]
"""Why a reply was invalid."""


class Said(NamedTuple):
    seat: str
    message: str
    delivered: str | None


class Chose(NamedTuple):
    seat: str
    option: Option
    newcomer: str


class Observation(NamedTuple):
    """All that a seat knows when it is asked."""

    view: View
    rules: TeamRules
    at: int
    """How many lines the battle's input log has. It names the team turn."""
    heard: tuple[Said | Chose, ...]
    """What the seat has said, and what has reached it, in this team turn."""
    messages_left: int
    notice: str
    """Why the seat is asked again, if it is."""
    conversation: Conversation
    seed: int
    prompt: Prompt | None = None
    """What a model in the seat would read. Only a `py:` player is given it."""
    respaced: bool = False
    """Adds a space to the prompt, to show how a player answers a change that means nothing."""
    last_talk: tuple[Said, ...] = ()
    """What the seat said and heard in the team's last talk, if that was in this turn or the one before."""

    @property
    def may_speak(self) -> bool:
        return self.messages_left > 0

    @property
    def received(self) -> list[str]:
        own = self.view.seat
        return [e.delivered for e in self.heard if isinstance(e, Said) and e.seat != own and e.delivered is not None]

    @property
    def sent(self) -> list[str]:
        return [event.message for event in self.heard if isinstance(event, Said) and event.seat == self.view.seat]


class Replies(NamedTuple):
    """All that a seat may reply, which `sampling.constrained` holds a model to."""

    choices: tuple[str, ...]
    """Each whole reply that takes an option, such as `CHOOSE 3`."""
    say: str | None
    """How a message starts, such as `SAY `. It is None if the seat may not speak."""


@dataclass(frozen=True, slots=True)
class Prompt:
    rules: str
    """The same in every battle."""
    sheet: str
    """The same throughout one battle."""
    earlier: Conversation
    user: str
    shared: int = 0
    """How many characters of `user` the seat's next prompts will repeat."""
    at: int = 0
    seat: str = ""
    heard: int = 0
    logged: int = 0
    """`heard` and `logged` count the talk and the log lines that the seat has now been shown."""
    replies: Replies | None = None

    @property
    def system(self) -> str:
        return f"{self.rules}\n\n{self.sheet}" if self.sheet else self.rules

    def messages(self) -> list[dict[str, str]]:
        turns = [("system", self.system)]
        for reply in self.earlier:
            turns += [("user", reply.asked.user), ("assistant", reply.text)]
        return [{"role": role, "content": content} for role, content in (*turns, ("user", self.user))]


class Tokens(NamedTuple):
    """Exactly what the model read and sampled."""

    prompt: tuple[int, ...]
    completion: tuple[int, ...]
    logprobs: tuple[float, ...]
    grammar: str | None = None
    """What the completion was held to, if anything. The trainer then scores it among the tokens that this allows.

    `inference.grammar.grammar_of(prompt.replies)` makes one, and rows that have one are collated with
    `collate(rows, masks_of(tokenizer))`. `masks_of(tokenizer).allows(grammar, completion)` must hold.
    """


class Fault(NamedTuple):
    """Why a server gave no whole reply, when the token limit is not why."""

    cause: Cause
    detail: str
    """In the server's own words."""


@dataclass(frozen=True, slots=True, eq=False)
class Reply:
    """Token counts are None if nobody counted them. Bots read the view and have no prompt."""

    text: str
    prompt: Prompt | None = None
    cut_off: bool = False
    reasoning: str | None = None
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    tokens: Tokens | None = None
    fault: Fault | None = None
    """A reply that has one is also `cut_off`."""
    unasked_thinking: bool = False
    """The model thought, though `sampling.thinking` was false."""

    @property
    def asked(self) -> Prompt:
        assert self.prompt is not None
        return self.prompt

    @property
    def conversation(self) -> Conversation:
        return (*self.asked.earlier, self)


Conversation = tuple[Reply, ...]


@dataclass(slots=True, eq=False)
class Call:
    """One reply of one seat, and what came of it."""

    at: int
    turn: int
    seat: str
    kind: Literal["say", "choose", "invalid", "refused"]
    reply: Reply
    moves: tuple[str, ...] = ()
    message: str | None = None
    """A choice may come with one too."""
    delivered: str | None = None
    lost: Literal["message", "end_of_message"] | None = None
    """What was not sent, because the seat could not speak or the message was over the limit."""
    option: Option | None = None
    switch_to: str | None = None
    error: Cause | None = None
    fallback: bool = False
    advantage: float | None = None
    """What it was trained with, if it was."""


class Branch(NamedTuple):
    """One way in which a team turn or a battle went."""

    calls: Sequence[Call]
    reward: float


class TeamTurn(NamedTuple):
    """One decision of a team. A turn of the battle has a second one if a Pokémon must be replaced."""

    at: int
    turn: int
    calls: Sequence[Call]
    branches: Sequence[Branch] = ()


@dataclass(slots=True, kw_only=True)
class Episode:
    """A battle as one team played it. The episode of a fork holds only the team turn that was forked, and no logs."""

    draw: int
    side: int
    arm: str
    rules: TeamRules
    seed: int
    finished: bool
    result: int
    """1 for a win, -1 for a loss, 0 for a tie or if it is not finished."""
    hp_margin: float
    """The team's share of its HP left, less the foes' share."""
    win_chance: float | None
    """1, 0 or a half if it is finished. Before that it is the value model's, and None without one."""
    turns: int
    team_turns: Sequence[TeamTurn]
    opponent_calls: Sequence[Call] = ()
    input_log: Sequence[str] = ()
    log: Sequence[str] = ()
    reward: float | None = None
    metrics: Mapping[str, float | None] = field(default_factory=dict)

    @property
    def calls(self) -> list[Call]:
        return [call for team_turn in self.team_turns for call in team_turn.calls]

    @property
    def messages(self) -> tuple[str, ...]:
        return tuple(call.message for call in self.calls if call.message)

    @property
    def invalid_replies(self) -> int:
        return sum(call.error is not None for call in self.calls)

    @property
    def prompt_tokens(self) -> int | None:
        return _total([call.reply.prompt_tokens for call in self.calls])

    @property
    def completion_tokens(self) -> int | None:
        return _total([call.reply.completion_tokens for call in self.calls])


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


class Credit(NamedTuple):
    """Every token that the policy sampled in these calls gets this advantage."""

    calls: Sequence[Call]
    advantage: float


Comparison = list[Credit]
"""Credits that were measured against each other."""
