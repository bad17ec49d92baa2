"""The life of a call: a seat is asked, a prompt is composed, a reply comes back, and the result is kept."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pokecoord_rl.game.prompts.replies import Cause
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.game.state.options import Option
from pokecoord_rl.game.state.view import View


class Said(NamedTuple):
    seat: str
    message: str
    delivered: str | None


class Chose(NamedTuple):
    seat: str
    option: Option
    newcomer: str


class Tokens(NamedTuple):
    """Exactly what the model read and sampled."""

    prompt: tuple[int, ...]
    completion: tuple[int, ...]
    logprobs: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Prompt:
    rules: str
    """The same in every battle."""
    sheet: str
    """The same throughout one battle."""
    earlier: "Conversation"
    user: str
    shared: int = 0
    """How many characters of `user` the seat's next prompts will repeat."""
    at: int = 0
    seat: str = ""
    heard: int = 0
    logged: int = 0
    """`heard` and `logged` count the talk and the log lines that the seat has now been shown."""

    @property
    def system(self) -> str:
        return f"{self.rules}\n\n{self.sheet}" if self.sheet else self.rules

    def messages(self) -> list[dict[str, str]]:
        turns = [("system", self.system)]
        for reply in self.earlier:
            turns += [("user", reply.asked.user), ("assistant", reply.text)]
        return [{"role": role, "content": content} for role, content in (*turns, ("user", self.user))]


@dataclass(frozen=True, slots=True, eq=False)
class Reply:
    """Token counts are None if the server did not give them. Bots read the view and have no prompt."""

    text: str
    prompt: Prompt | None = None
    cut_off: bool = False
    reasoning: str | None = None
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    tokens: Tokens | None = None

    @property
    def asked(self) -> Prompt:
        assert self.prompt is not None
        return self.prompt

    @property
    def conversation(self) -> "Conversation":
        return (*self.asked.earlier, self)


Conversation = tuple[Reply, ...]


class Observation(NamedTuple):
    view: View
    rules: TeamRules
    at: int
    heard: tuple[Said | Chose, ...]
    """What the seat has said, and what has reached it, in this huddle."""
    messages_left: int
    notice: str
    conversation: Conversation
    seed: int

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


@dataclass(slots=True, eq=False)
class Call:
    at: int
    turn: int
    seat: str
    kind: Literal["say", "choose", "invalid", "refused"]
    reply: Reply
    moves: tuple[str, ...] = ()
    message: str | None = None
    delivered: str | None = None
    option: Option | None = None
    switch_to: str | None = None
    error: Cause | None = None
    fallback: bool = False
