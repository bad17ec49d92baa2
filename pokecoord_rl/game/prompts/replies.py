"""The grammar of replies, which docs/reference/replies.md writes out: what a reply says, and what it chooses."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple, get_args

from pokecoord_rl.game.prompts.unwrapping import END, answer_of, may_be_private
from pokecoord_rl.game.state.tactics import Tactic
from pokecoord_rl.types import Cause

REASONS: dict[Cause, str] = {
    "empty": "it was empty",
    "cut_off": "it was cut off before the end; be shorter",
    "no_command": "it did not end with a command",
    "no_such_option": "that is not one of the options",
    "cannot_speak": "you cannot send a message now",
    "ambiguous": "it could mean more than one choice; give one option's number",
    "unclear_reasoning": "its reasoning could not be told from its answer; reply with the command alone",
    "filtered": "a content filter stopped it",
    "refusal": "it declined to answer",
    "interrupted": "it was broken off before the end",
}
DAMAGE_WORDS = ("reckless", "harmless", "weak", "mild", "solid", "strong", "huge", "lethal")
GUARD_WORD = "safe"
PLAIN_WORD = "plain"

_REACH = 200
"""How far from a keyword the grammar looks, which keeps the work in proportion to a reply's length."""
_BARE_CHOICE = re.compile(r"CHOOSE ([1-9][0-9]?)")
_KEYWORD = re.compile(r"(?<![A-Za-z])(?:say|choose)(?![A-Za-z'’])", re.IGNORECASE)
_MARKS = r"[ \t*_`>#\[(<\"“]*"
_STARTS_LINE = re.compile(rf"(?!\* ){_MARKS}")
_STARTS_ITEM = re.compile(rf"[ \t]*(?:[-*+•]|\d+[.)]){_MARKS}")
_STARTS_SENTENCE = re.compile(rf"[.!?。;\"”)\]]{_MARKS}$")
_AFTER_LABEL = re.compile(rf"(?:[:=→]|->){_MARKS}$")
_AFTER_CHOICE = re.compile(r"CHOOSE\W*\d+\W*(?:(?:and|then) )*$")
_HEDGED = re.compile(r"(?:\b(?:not|never|could|might|if I|or|you|your partner)|n['’]t)(?: \w+)? $", re.IGNORECASE)
_ECHO = re.compile(
    r"\W*(?:<(?:message|number)>\W*$|(?:(?:<message>|\(\d+ left\))\W*)?(?:or|/)\W*(?:choose|say)\b)", re.I
)
_NUMBER = re.compile(r"[\s*_`:=#<\[(\"']*(?:option\W*)?([0-9]{1,9})(?![0-9%]|\.[0-9])", re.IGNORECASE)
_SECOND_NUMBER = re.compile(r"(?:\W|or|and|then){0,6}(?:option )?[0-9]+(?![0-9%]|\.[0-9]|x| [A-Z]{2})", re.IGNORECASE)
_ONLY_A_NUMBER = re.compile(r"\W*(?:option\W*)?[0-9]+\W*(?:\(.*\)\W*)?", re.IGNORECASE)
_ADDS_TERA = re.compile(r"\W*(?:with|and)?\W*tera(?:stall?ize)?\W*", re.IGNORECASE)
_HINT = re.compile(rf"\S*%\S*|\(?\bx[\d.]+\)?|\b(?:{'|'.join([*DAMAGE_WORDS, *get_args(Tactic), PLAIN_WORD])})\b")
_QUOTED = re.compile(r"[\s*_:]*[\"“]([^\"“”]*)[\"”](?=[*_`.,}\]) ]*(?:\n|\Z|CHOOSE|\"))")
_PARAGRAPH = re.compile(r"(?<![:\s])[ \t]*\n[ \t]*\n")


class Say(NamedTuple):
    message: str


class Choose(NamedTuple):
    number: int
    message: str | None = None
    """What the same reply says."""


class Invalid(NamedTuple):
    cause: Cause


Command = Say | Choose | Invalid


class Menu(NamedTuple):
    """What a reply is read against."""

    options: int
    may_speak: bool
    names: Callable[[], Mapping[str, int]]
    """Option numbers by `name_key`. It is called only if a reply has words where a name may stand."""
    with_tera: Collection[int] = ()
    one_mind: bool = False
    """Two choices may then be one for each seat, so the second cannot be taken to revise the first."""


class _Rank(IntEnum):
    """How plainly a keyword is a command. Only the plainest ones of a reply count."""

    IN_PROSE = 1
    SET_APART = 2
    PLAIN = 3


class _Keyword(NamedTuple):
    says: bool
    start: int
    end: int
    rank: _Rank
    opens_line: bool


def name_key(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _HINT.sub("", text).lower())


def parse(reply: str, menu: Menu, cut_off: bool = False) -> Command:
    if not cut_off and (bare := _BARE_CHOICE.fullmatch(reply)) and int(bare[1]) <= menu.options:
        return Choose(int(bare[1]))  # as bots reply, thousands of times a second
    if cut_off or (text := answer_of(reply)) is None:
        return Invalid("cut_off")
    if not text.strip(f" \t\n`{END}"):
        return Invalid("empty")
    if not (keywords := list(_keywords(text))):
        return Invalid("no_command")
    if may_be_private(text, [keyword.start for keyword in keywords]):
        return Invalid("unclear_reasoning")
    if not any(text[each.start : each.end].isupper() for each in keywords):  # then small letters are its way
        keywords = [each._replace(rank=_Rank.PLAIN) if each.opens_line else each for each in keywords]
    best = max(keyword.rank for keyword in keywords)
    commands = [keyword for keyword in keywords if keyword.rank == best]
    # A line that may have been meant as a choice never reaches the partner as chat.
    doubtful = (each for each in keywords if each.rank < best and each.opens_line and not each.says)
    stops = sorted(each.start for each in doubtful if _NUMBER.match(text, each.end))
    ends = sorted([*stops, *(command.start for command in commands), len(text)])
    spans = [(command, ends[bisect_right(ends, command.start)]) for command in commands]
    messages = [_message(text[each.end : end], followed=end < len(text)) for each, end in spans if each.says]
    message = " ".join(dict.fromkeys(filter(None, messages))) or None
    if choices := [text[each.end : end] for each, end in spans if not each.says]:
        choice = _last_choice(choices, menu)
        return Choose(choice, message) if isinstance(choice, int) else choice
    if stops and stops[-1] > commands[0].start:
        return Invalid("ambiguous")
    return Invalid("cannot_speak") if not menu.may_speak else Say(message) if message else Invalid("empty")


def _keywords(text: str) -> Iterator[_Keyword]:
    """Those that may be commands. None inside a quoted message is."""
    quoted_until, last_line = 0, text.rstrip(f" \t\n{END}").rfind("\n") + 1
    for found in _KEYWORD.finditer(text):
        start, end = found.span()
        before = text[max(0, start - _REACH) : start].rpartition("\n")[2]
        after = text[end : end + _REACH].partition("\n")[0]
        if start < quoted_until or _ECHO.match(after) or re.search(r"(?i:say)\b.{0,14}(?:or|/)\W*$", before):
            continue
        says = found[0].lower() == "say"
        if rank := (_say_rank if says else _choose_rank)(found[0], before, after, start >= last_line):
            opens_line = bool(_STARTS_LINE.fullmatch(before) or _STARTS_ITEM.fullmatch(before))
            yield _Keyword(says, start, end, rank, opens_line)
            if says and (quotation := _QUOTED.match(text, end)):
                quoted_until = quotation.end()


def _say_rank(word: str, before: str, after: str, on_last_line: bool) -> _Rank | None:
    capitals, introduces = word.isupper(), bool(re.match(r"[*_`]*(?::|\s*[\"“])", after))
    if _STARTS_LINE.fullmatch(before):
        return _Rank.PLAIN if capitals or introduces else _Rank.SET_APART
    if not capitals:
        return None
    if _AFTER_CHOICE.search(before):
        return _Rank.PLAIN
    if _STARTS_ITEM.fullmatch(before):
        return _Rank.SET_APART
    if _STARTS_SENTENCE.search(before) or _AFTER_LABEL.search(before) or introduces:
        return _Rank.PLAIN if on_last_line or introduces else _Rank.SET_APART
    return None


def _choose_rank(word: str, before: str, after: str, on_last_line: bool) -> _Rank | None:
    capitals, only_a_number = word.isupper(), _ONLY_A_NUMBER.fullmatch(after)
    if _STARTS_LINE.fullmatch(before):
        return _Rank.PLAIN if capitals or only_a_number else _Rank.SET_APART
    if _STARTS_ITEM.fullmatch(before):
        return _Rank.SET_APART if capitals or only_a_number else None
    if capitals and (_STARTS_SENTENCE.search(before) or _AFTER_LABEL.search(before)):
        return _Rank.PLAIN if only_a_number or on_last_line else _Rank.SET_APART
    if _HEDGED.search(before):
        return None
    if capitals and only_a_number and on_last_line and "SAY" not in before:
        return _Rank.PLAIN
    concludes = on_last_line and (only_a_number or re.search(r"\bI(?:['’]ll| will)? $", before))
    return _Rank.IN_PROSE if capitals or concludes else None


def _message(text: str, followed: bool) -> str:
    """`followed` by another command, it is one paragraph: any more is the reasoning that leads to that command."""
    if quotation := _QUOTED.match(text):
        return " ".join(quotation[1].replace(END, "").split())
    text = text.lstrip(f" \t\n*_:{END}").partition(END)[0]
    if followed:
        # What stands before the next command on its own line, such as a bullet or a label, belongs to that command.
        text = _PARAGRAPH.split(text, 1)[0] if _PARAGRAPH.search(text) else text.rpartition("\n")[0] or text
    return " ".join(text.split()).rstrip(" *`")


def _last_choice(arguments: Sequence[str], menu: Menu) -> int | Invalid:
    """A later choice revises an earlier one if words lie between them. In a bare row they are a list."""
    choices = [_choice(argument, menu) for argument in arguments]
    for (one, other), argument in zip(pairwise(choices), arguments, strict=False):
        explained = re.search(r"[^\W\d_]", argument.strip().partition("\n")[2])
        if one != other and isinstance(one, int) and (menu.one_mind or not explained):
            return Invalid("ambiguous")
    return choices[-1]


def _choice(argument: str, menu: Menu) -> int | Invalid:
    line = argument.lstrip(f" \t\n*:{END}")[:_REACH].partition("\n")[0]
    if not (found := _NUMBER.match(line)):
        return menu.names().get(name_key(line)) or Invalid("no_such_option")
    number, rest = int(found[1]), line[found.end() :]
    if not 1 <= number <= menu.options:
        return Invalid("no_such_option")
    names_another = name_key(rest) and menu.names().get(name_key(rest), number) != number
    if names_another or _SECOND_NUMBER.match(rest) or (_ADDS_TERA.fullmatch(rest) and number not in menu.with_tera):
        return Invalid("ambiguous")
    return number
