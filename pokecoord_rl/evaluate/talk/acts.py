"""What a message does. The rule-based reader and a judge both give their readings in these types."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from pokecoord_rl.types import Call

Kind = Literal["plan", "request", "information", "correction", "agreement", "question"]
Who = Literal["left", "right", "speaker", "partner"]
AIMED = ("normal", "any", "adjacentFoe")
"""Showdown's kinds of target for a move that is aimed at one foe."""
Fact = Literal["super_effective", "neutral", "resisted", "immune", "faster"]


class Scene(NamedTuple):
    """The four Pokémon on the field by species, and the moves of the team's two by id. An empty place has no name."""

    speaker: str
    own: tuple[str, ...]
    partner: str
    partners: tuple[str, ...]
    left: str
    right: str


class Act(NamedTuple):
    kind: Kind
    move: str | None = None
    """By id. A matchup may give a type here, by name."""
    target: Who | None = None
    turn: Literal["this", "later"] = "this"
    negated: bool = False
    """For a request: not to use the move."""
    fact: Fact | None = None
    """What is stated: how `move` fares against `target`, or that `subject` is faster than `target`."""
    subject: Who | None = None

    def is_met_by(self, call: Call) -> bool:
        option = call.option
        unaimed = option is not None and option.target in ("foes", "all", "none", "self")
        chosen = option is not None and option.move == self.move and (unaimed or self.target in (None, option.target))
        return chosen != self.negated


Reading = Sequence[Act] | None
"""None if the reader is not sure."""
Reader = Callable[[str, Scene], Reading]


def due(reading: Reading, kind: Kind) -> list[Act]:
    """The plans or the requests that name a move for this turn."""
    return [act for act in reading or () if act.kind == kind and act.move and act.turn == "this"]
