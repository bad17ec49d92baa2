"""What a check reports."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypedDict

from pokecoord_rl.base.errors import PokecoordError


class Finding(NamedTuple):
    subject: str
    text: str
    """Of a failure or a warning, it names the remedy."""
    verdict: Literal["ok", "warning", "failed"] = "ok"


class DryRun(TypedDict):
    prompt: str
    figures: list[dict[str, str]]
    """Each has an `estimate` and its `amount`."""
    assumptions: str


def attempt(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, check())
    except PokecoordError as error:
        return Finding(subject, str(error), "failed")
