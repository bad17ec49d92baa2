"""A model's own chat template, and what it shows when it is rendered with markers where the texts go."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import TemplateError

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.model import without_system_role

_SYSTEM, _USER, _REPLY, _NEXT, _LATER_REPLY, _LAST, _THOUGHT = map(chr, range(0xE000, 0xE007))
_TODAY = datetime(2026, 1, 15)
_FIELDS = "".join(
    f"|replace('%{code}', '{_TODAY.strftime(f'%{code}')}')" for code in [*"aAbBdeFHIjmMpSyYzZ", "-d", "-m"]
)
_FIXED_DATE = f"{{% macro strftime_now(format) %}}{{{{ format{_FIELDS} }}}}{{% endmacro %}}\n"
"""Keeps a prompt the same from day to day. It is a macro because transformers passes no function to a template."""
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_FAILURES = (TemplateError, TypeError)


class Thoughts(NamedTuple):
    """What a template writes around reasoning. Either is empty if it does not show."""

    opening: str
    closing: str


def _messages(texts: Sequence[str]) -> list[dict[str, str]]:
    roles = ["system", *["user", "assistant"] * len(texts)]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


class ChatTemplate:
    """One that refuses or drops the system role gets that text in the first user message."""

    def __init__(self, tokenizer: Any, thinking: bool | None) -> None:
        if not tokenizer.chat_template:
            raise PokecoordError(f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model.")
        self._tokenizer, self._thinking = tokenizer, thinking
        source = tokenizer.get_chat_template()
        self._source = _FIXED_DATE * ("strftime_now" in source) + source
        self._switch = "enable_thinking" if "enable_thinking" in source else "thinking"
        first, second, third = self._trial_calls()
        self.head, _, rest = first.partition(_SYSTEM)
        self.middle, _, tail = rest.partition(_USER)
        before_reply, _, following = second.partition(_REPLY)
        self.between = following.partition(_NEXT)[0]
        self.thoughts, opened = self._thoughts(tail)
        self.opens_thinking = opened or tail.rstrip().endswith("<think>")
        self.reply_lead = "" if self.opens_thinking or first not in before_reply else before_reply.removeprefix(first)
        """What a model must write before the text of its reply."""
        # Without an invitation to reply, some templates end the text instead.
        closed = self._apply(_messages([_SYSTEM, _USER]), thinking, to_reply=False)
        asked = first[: next((n for n, (a, b) in enumerate(zip(first, closed, strict=False)) if a != b), len(closed))]
        self.only_appends = (
            second.startswith(asked)
            and not {_SYSTEM, _USER, _REPLY} & set(following)
            and third.startswith(second.partition(_NEXT)[0])
            and third.partition(_LATER_REPLY)[2] == following.replace(_NEXT, _LAST)
        )
        """Whether a later call leaves the earlier messages as they were, but for how each reply opens."""

    def _apply(self, messages: list[dict[str, str]], thinking: bool | None, to_reply: bool = True) -> str:
        return self._tokenizer.apply_chat_template(
            messages if self._has_system_role else without_system_role(messages),
            tokenize=False,
            add_generation_prompt=to_reply,
            chat_template=self._source,
            **({} if thinking is None else {self._switch: thinking}),
        )

    def _trial_calls(self) -> list[str]:
        markers, fault = (_SYSTEM, _USER, _REPLY, _NEXT, _LATER_REPLY, _LAST), "it drops a message"
        conversations = markers[:2], markers[:4], markers
        for has_system_role in (True, False):
            self._has_system_role = has_system_role
            try:
                calls = [self._apply(_messages(texts), self._thinking) for texts in conversations]
            except _FAILURES as error:
                fault = str(error)
                continue
            if all(set(texts) <= set(call) for texts, call in zip(conversations, calls, strict=True)):
                return calls
        raise self._refusal(fault)

    def _thoughts(self, tail: str) -> tuple[Thoughts, bool]:
        """Also whether a prompt that ends in `tail` has opened one."""
        *question, reply = _messages([_SYSTEM, _USER, _REPLY])
        try:
            shown = self._apply([*question, reply | dict.fromkeys(REASONING_FIELDS, _THOUGHT)], True, to_reply=False)
            invitation = self._apply(question, True).partition(_USER)[2]
        except _FAILURES:
            return Thoughts("", ""), False
        before, _, after = shown.partition(_USER)[2].partition(_THOUGHT)
        if _REPLY not in after:
            return Thoughts("", ""), False
        opening = before.removeprefix(invitation).strip() if before.startswith(invitation) else ""
        # Where a plain reply would start at the same place, the prompt has opened nothing.
        plain = self._apply([*question, reply], False, to_reply=False).partition(_USER)[2].partition(_REPLY)[0]
        opened = before.rstrip() == tail.rstrip() != plain.rstrip()
        return Thoughts(opening, after.partition(_REPLY)[0].strip()), opened

    def _refusal(self, fault: object) -> PokecoordError:
        name = self._tokenizer.name_or_path
        return PokecoordError(f"The chat template of {name} cannot hold a conversation: {fault}.")

    def render(self, *texts: str) -> str:
        """The prompt for a system text, then the user's and the model's in turn."""
        try:
            return self._apply(_messages(texts), self._thinking)
        except _FAILURES as error:
            raise self._refusal(error) from None

    def following(self, system: str, user: str) -> str:
        """What stands between the text of a reply and the next reply."""
        return self.render(system.replace(_REPLY, ""), _USER, _REPLY, user).partition(_REPLY)[2]
