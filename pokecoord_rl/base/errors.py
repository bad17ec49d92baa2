"""The error that users see as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PokecoordError(Exception):
    """Something that the user can put right. The message says what happened and what to do."""


def nearest(word: object, valid: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to a valid one."""
    choices = list(valid)
    close = get_close_matches(str(word), choices, n=1, cutoff=0.5)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(choices)}."
