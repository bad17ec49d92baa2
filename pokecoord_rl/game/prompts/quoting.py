"""Makes a model's text safe to show to its partner, or in a terminal."""

import re

_TOKEN_LIKE = re.compile(r"<(?=[|｜/\w])|\[(?=/?[A-Z_]{3,}\])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
"""Unicode's controls and surrogates, but for the tab and the newline."""


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return _UNPRINTABLE.sub("", text)


def quoted(message: str) -> str:
    """On one line and in quotes, with nothing that a tokenizer would take for a special token."""
    inert = _TOKEN_LIKE.sub(lambda found: "‹" if found[0] == "<" else "⟦", printable(message))
    return '"' + " ".join(inert.split()).replace('"', "'") + '"'
