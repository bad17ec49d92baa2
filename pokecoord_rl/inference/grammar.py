"""The replies that a prompt allows, as a grammar in llguidance's dialect of Lark, which vLLM reads too."""

import json
import re
from functools import lru_cache

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.types import Prompt, Replies

# A message is one line. It has no character that opens a tag, a special token or markup, or that the parser rewrites.
_BARRED = r"\x00-\x1f\x7f-\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff<\[\\`*◁：０-９（）【】"
_TEXT = rf'[^{_BARRED} _:"“][^{_BARRED}]*'
_KEYWORD = "(?i:say|choose)"
_MISREAD = "|".join(
    [
        ".*(SAY|CHOOSE|assistantfinal).*",  # a second command, or the end of gpt-oss's reasoning
        rf"[^a-zA-Z]*((?i:left)[^a-zA-Z]*)?((?i:or)|\/)[^a-zA-Z]*{_KEYWORD}.*",  # an echo of the question
        f".*[^a-zA-Z]{{12}}{_KEYWORD}.*",  # after enough marks a keyword seems to open a line
    ]
)
"""Each ends in `.*`, so that a message which is cut short is still a message."""
_CHARACTER_BYTES = 4
ANY_TEXT = "start: /.*/"
"""For rows that only fill a pass."""
PROBE_REPLIES = Replies(("Purple lanterns drift left or right",), None)
"""No model would say this unless it were held to it."""
PROBE = Prompt("Be brief.", "", (), "Hello.", replies=PROBE_REPLIES)


def replies_of(prompt: Prompt) -> Replies:
    if prompt.replies is None or not (prompt.replies.choices or prompt.replies.say):
        raise PokecoordError("sampling.constrained needs a prompt that lists its replies, and this one lists none.")
    return prompt.replies


@lru_cache(maxsize=4096)
def grammar_of(replies: Replies) -> str:
    """One terminal holds every reply, so a choice may be the start of another."""
    forms = [json.dumps(choice, ensure_ascii=False) for choice in replies.choices]
    if replies.say is None:
        return f"start: REPLY\nREPLY: {' | '.join(forms)}\n"
    forms.append(f"{json.dumps(replies.say, ensure_ascii=False)} MESSAGE")
    return f"start: REPLY\nREPLY: {' | '.join(forms)}\nMESSAGE: /{_TEXT}/ & ~/{_MISREAD}/\n"


def is_message(replies: Replies, text: str) -> bool:
    if replies.say is None or not text.startswith(replies.say):
        return False
    message = text.removeprefix(replies.say)
    return bool(re.fullmatch(_TEXT, message)) and not re.fullmatch(_MISREAD, message)


def token_limit(replies: Replies, max_tokens: int) -> int:
    """`max_tokens` ends only a message. This many hold any choice, or a message's first character, byte by byte."""
    shortest_message = len((replies.say or "").encode()) + _CHARACTER_BYTES
    return max(max_tokens, shortest_message, *(len(choice.encode()) + 1 for choice in replies.choices))
