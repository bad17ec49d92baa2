"""Finds a plan and a request in a message, by the moves that it names."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from pokecoord_rl.game.state import dex
from pokecoord_rl.types.position import Option

_CLAUSES = re.compile(r"[.;!?\n]|(?:,| and| while| so| if| but| then)(?= +(?:I|you)\b)", re.IGNORECASE)
_NEGATION = re.compile(r"n['’]t\b|\b(?:not|never|avoid|dont)\b", re.IGNORECASE)
_PERSON = re.compile(r"\b(?:(I|my|me)|you|your|please)\b", re.IGNORECASE)
_PLACE = re.compile(r"\b(left|right)\b(?! now)", re.IGNORECASE)
_TERA = re.compile(r"\btera(?:stall?ize)?\b(?! ?(?:blast|starstorm))", re.IGNORECASE)


class Mention(NamedTuple):
    move: str
    target: str | None

    def matches(self, move: str, target: str) -> bool:
        return move == self.move and (self.target in (None, target) or target in ("foes", "all", "none"))


@cache
def _pattern(move: str) -> re.Pattern[str]:
    return re.compile(r"\b" + "[ -]?".join(map(re.escape, re.split("[ -]", dex.move(move).name))) + r"\b", re.I)


def mentions(message: str, own: Collection[str], partners: Collection[str]) -> tuple[Mention | None, Mention | None]:
    """The last move of its own that the speaker names, and the last of the partner's.

    Negated clauses are skipped. A move that both know is the speaker's unless the clause addresses the partner.
    """
    plan = request = None
    for clause in _CLAUSES.split(message):
        if _NEGATION.search(clause):
            continue
        found = [(hit, move) for move in dict.fromkeys([*own, *partners]) if (hit := _pattern(move).search(clause))]
        for hit, move in sorted(found, key=lambda pair: (pair[0].start(), pair[0].end())):
            place = _PLACE.search(clause, hit.end()) or _PLACE.search(clause)
            mention = Mention(move, place[1].lower() if place else None)
            persons = _PERSON.findall(clause[: hit.start()])
            addressed = (bool(persons) and not persons[-1]) or clause.lstrip().startswith("(")
            if move in partners and (move not in own or addressed):
                request = mention
            else:
                plan = mention
    return plan, request


def names_tera(message: str) -> bool:
    return bool(_TERA.search(message))


def requested(message: str, options: Sequence[Option]) -> list[Option]:
    """The listener's options that do as a message asks. Tera counts only where the listener has the choice."""
    request = mentions(message, (), [option.move for option in options if option.move])[1]
    fitting = [option for option in options if request and request.matches(option.move, option.target)]
    return [option for option in fitting if option.tera == names_tera(message)] or fitting
