"""Makes a model's text safe to show to its partner, or in a terminal."""

import re
import unicodedata

_TOKEN_LIKE = re.compile(r"<(?=[|｜/\w])|\[(?=/?[A-Z_]{3,}\])")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(char for char in text if char in "\n\t" or unicodedata.category(char) not in ("Cc", "Cs"))


def quoted(message: str) -> str:
    """On one line and in quotes, with nothing that a tokenizer would take for a special token."""
    inert = _TOKEN_LIKE.sub(lambda found: "‹" if found[0] == "<" else "⟦", printable(message))
    return '"' + " ".join(inert.split()).replace('"', "'") + '"'
