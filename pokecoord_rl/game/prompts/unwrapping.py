"""Takes a reply's answer out of the private reasoning and the wrappers that model families put around it."""

import re
from bisect import bisect_left
from collections.abc import Sequence

END = "\x00"
"""Stands where a wrapper closed. A message does not run past it."""
_TAGS = r"(?i:(?:\w{1,12}[:|])?(?:think|thought|reasoning)\w{0,12}(?::\w{1,20})?|reflection|scratchpad|analysis)"
_THOUGHT = r"(?:of_)?(?:think|thought|reasoning)[\w:]{0,12}\|>"
_OPENS = (
    rf"<{_TAGS}>|\[THINK\]|◁think▷|<\|(?i:(?:\w{{1,12}}:)?(?:start|begin|content)_{_THOUGHT})|<\|channel>thought"
    r"|<\|open\|> ?think ?<\|sep\|>|<\|inner_prefix\|>|to=self<\|message\|>"
    r"|<\|channel\|>(?:analysis|commentary)|\Aanalysis(?=[A-Z])"  # gpt-oss, with and without its special tokens
)
_CLOSES = (
    rf"</{_TAGS}>|\[/THINK\]|◁/think▷|<\|(?i:(?:\w{{1,12}}:)?end_{_THOUGHT})|<channel\|>"
    r"|<\|close\|> ?think ?<\|sep\|>|<\|inner_suffix\|>|to=user<\|message\|>|<\|content_text\|>"
    r"|<\|channel\|>final\s*<\|message\|>|assistantfinal"
)
_MARKER = re.compile(f"(?P<opens>{_OPENS})|{_CLOSES}")
_IN_WORDS = re.compile(r"\s*Here(?: is|'s) my thought process:(.*?)Here(?: is|'s) my response:", re.DOTALL)
_STRIPPED = re.compile(r"\A\s*(?:(?:thought|think)(?:\n|(?=[A-Z]))|to=self)|thinkresponse")
"""What is left of reasoning whose special tokens a server has removed."""
_LEADING_TOKEN = re.compile(rf"[\s{END}]*<[|｜][^<>\n]{{1,40}}>")
_TOKEN = re.compile(rf"<[|｜]|[|｜]>|{END}|\Z")
_TAG = re.compile(
    r"(?P<line>^[ \t]*)?[<\[◁](?P<closes>/)?(?P<name>[A-Za-z][\w:|-]{0,40})(?: [^<>\n]{1,80})?[>\]▷]", re.M
)
_PUBLIC_TAG = re.compile("say|choose|choice|decision|move|message|result|solution|b|i|p|em|strong|code|pre", re.I)
_WRAPPER_TAGS = "answer|final_answer|final|response|reply|output|action|command"
_WRAPPER_OPENS = re.compile(
    rf"(?i:<(?:{_WRAPPER_TAGS})>)|<\|START_RESPONSE\|>|<\|begin_of_solution\|>|<\|open\|> ?response ?<\|sep\|>"
)
_WRAPPER_CLOSES = re.compile(
    rf"(?i:</(?:{_WRAPPER_TAGS})>)|<\|(?:END_RESPONSE|end_of_solution|return|end|end_message)\|>"
    r"|<\|close\|> ?(?:response|message) ?<\|sep\|>|```(?:[a-z]*$)?",
    re.MULTILINE,
)
_BOX = re.compile(r"(?:\$\$?|\\[(\[])? ?\\boxed\{([^{}]*)\}(?: ?(?:\$\$?|\\[)\]]))?")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|texttt|mathrm)\{([^{}]*)\}")
_UNSEEN = re.compile(r"<\|(?:begin|end)_of_box\|>|[\x00\u200b\u2060\ufeff]")
_FULL_WIDTH = str.maketrans("：０１２３４５６７８９（）【】\u3000\u00a0", ":0123456789()[]  ")


def _tagged(reply: str) -> str:
    """Granite marks its reasoning with sentences, which count only where the reply starts with the first."""
    found = _IN_WORDS.match(reply)
    return f"<think>{found[1]}</think>{reply[found.end() :]}" if found else reply


def without_reasoning(reply: str) -> str | None:
    """None if the reasoning never ends. A closing marker alone ends reasoning that the prompt opened."""
    kept: list[str] = []
    reply, position, thinking = _tagged(reply), 0, False
    for marker in _MARKER.finditer(reply):
        if not marker["opens"] and not thinking:
            kept.clear()
        elif not thinking:
            kept.append(reply[position : marker.start()])
        position, thinking = marker.end(), bool(marker["opens"])
    return None if thinking else f"\n{END}\n".join([*kept, reply[position:]])


def split_reasoning(reply: str, opened: bool) -> tuple[str, str]:
    """The reasoning that a reply starts with, and the rest. `opened`: without a marker, all of it is reasoning."""
    reply = _tagged(reply)
    markers = list(_MARKER.finditer(reply))
    opener = markers[0] if markers and markers[0]["opens"] else None
    if (opener and reply[: opener.start()].strip()) or not (markers or opened):
        return "", reply
    closer = next((marker for marker in markers if not marker["opens"]), None)
    reasoning = reply[opener.end() if opener else 0 : closer.start() if closer else None]
    return reasoning.strip(), reply[closer.end() :].lstrip() if closer else ""


def answer_of(reply: str) -> str | None:
    if (text := without_reasoning(_UNSEEN.sub("", reply))) is None:
        return None
    text = "\n".join(text.translate(_FULL_WIDTH).splitlines())
    text = _BOX.sub(r" \1", _LATEX_TEXT.sub(r"\1", text))
    return _WRAPPER_CLOSES.sub(f"\n{END}\n", _WRAPPER_OPENS.sub("\n", text))


def may_be_private(answer: str, commands: Sequence[int]) -> bool:
    """Whether a command, of those that start at these places, stands in markers that may be another family's."""

    def hold_one(start: int, end: int) -> bool:
        return bisect_left(commands, start) < bisect_left(commands, end)

    if _STRIPPED.search(answer):
        return True
    token = _LEADING_TOKEN.match(answer)
    if token and (following := _TOKEN.search(answer, token.end())) and hold_one(token.end(), following.start()):
        return True
    opened: dict[str, re.Match[str]] = {}
    for tag in _TAG.finditer(answer):
        name = tag["name"].lower()
        if _PUBLIC_TAG.fullmatch(name) or name in _WRAPPER_TAGS.split("|"):
            continue
        if not tag["closes"]:
            opened[name] = tag
        elif opening := opened.pop(name, None):
            # One that opens within a line is part of a message.
            if opening["line"] is not None and hold_one(opening.end(), tag.start()):
                return True
        elif tag["line"] is not None and hold_one(0, tag.start()) and hold_one(tag.end(), len(answer)):
            return True
    return False
