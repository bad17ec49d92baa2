"""Reads a reply's command, and makes a message safe to show to the partner."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pokecoord_rl.game.settings import MAX_MESSAGE_CHARACTERS

Cause = Literal["empty", "cut_off", "no_command", "no_such_option", "cannot_speak"]
REASONS: dict[Cause, str] = {
    "empty": "it was empty",
    "cut_off": "it was cut off before the end; be shorter",
    "no_command": "it did not end with a command",
    "no_such_option": "that is not one of the options",
    "cannot_speak": "you cannot send a message now",
}

_MARKS = r"[ \t*_`>#-]*"
_SAY_LINE = re.compile(rf"^{_MARKS}SAY\b", re.MULTILINE)
_SAY = re.compile(rf"\bSAY\b|^{_MARKS}(?i:say)\b")
_CHOOSE = re.compile(rf"(?<![A-Za-z])CHOOSE(?![A-Za-z])|^{_MARKS}(?i:choose)\b")
_CHOOSE_IN_PROSE = re.compile(r"\bchoose(?=\W*(?:option )?\d+\W*(?:\(.*\)\W*)?$)", re.IGNORECASE)
_NUMBER = re.compile(r"[\s*_`:=#<\[(\"']*(?:option\W*)?([0-9]{1,9})(?![0-9%]|\.[0-9]| or [0-9])", re.IGNORECASE)
DAMAGE_WORDS = ("reckless", "harmless", "weak", "mild", "solid", "strong", "huge", "lethal")
GUARD_WORD = "safe"
_HINT = re.compile(rf"\S*%\S*|\(?\bx[\d.]+\)?|\b(?:{'|'.join([*DAMAGE_WORDS, GUARD_WORD])})\b")
_TOKEN_LIKE = re.compile(r"<(?=[|｜/\w])|\[(?=/?[A-Z_]{3,}\])")


class Say(NamedTuple):
    message: str


class Choose(NamedTuple):
    number: int


class Invalid(NamedTuple):
    cause: Cause


Command = Say | Choose | Invalid


def name_key(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _HINT.sub("", text).lower())


def parse(
    reply: str,
    options: int,
    may_speak: bool,
    names: Callable[[], Mapping[str, int]],
    cut_off: bool = False,
    max_characters: int = MAX_MESSAGE_CHARACTERS,
) -> Command:
    """`names` gives option numbers by `name_key`; it is called only for a choice by name."""
    text = reply.rpartition("</think>")[2]
    if cut_off or "<think>" in text:
        return Invalid("cut_off")
    lines = [line for line in text.splitlines() if line.strip(" \t`")]
    if not lines:
        return Invalid("empty")
    # All that follows a SAY is the message, even if it reads like a command.
    if may_speak and (said := _SAY_LINE.search(text)):
        return _say(text[said.end() :], max_characters)
    for n, line in reversed(list(enumerate(lines))):
        said, chosen = _SAY.search(line), list(_CHOOSE.finditer(line))
        if not chosen and n == len(lines) - 1:
            chosen = list(_CHOOSE_IN_PROSE.finditer(line))
        if said and not (chosen and chosen[0].start() < said.start()):
            message = " ".join([line[said.end() :], *lines[n + 1 :]])
            return _say(message, max_characters) if may_speak else Invalid("cannot_speak")
        if chosen:
            rest = line[chosen[-1].end() :]
            rest = rest if rest.strip(" *:") else "".join(lines[n + 1 : n + 2])
            number = int(found[1]) if (found := _NUMBER.match(rest)) else names().get(name_key(rest), 0)
            return Choose(number) if 1 <= number <= options else Invalid("no_such_option")
    return Invalid("no_command")


def _say(text: str, max_characters: int) -> Say | Invalid:
    message = " ".join(text.split()).lstrip(" *_:").rstrip(" *`")
    return Say(message[:max_characters]) if message else Invalid("empty")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(char for char in text if char in "\n\t" or unicodedata.category(char) not in ("Cc", "Cs"))


def quoted(message: str) -> str:
    """On one line and in quotes, with nothing that a tokenizer would take for a special token."""
    inert = _TOKEN_LIKE.sub(lambda found: "‹" if found[0] == "<" else "⟦", printable(message))
    return '"' + " ".join(inert.split()).replace('"', "'") + '"'
