"""Prompts as token ids. A conversation grows by appending ids, so sampled tokens are never tokenised again."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

from jinja2 import TemplateError

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.model import without_system_role
from pokecoord_rl.types import Prompt, Reply, Tokens

_SYSTEM, _USER, _REPLY, _NEXT = "\ue000", "\ue001", "\ue002", "\ue003"


class Encoded(NamedTuple):
    ids: tuple[int, ...]
    breaks: tuple[int, ...]
    """Lengths of the prefixes that other prompts share, ascending, and last the whole length."""


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _rendered(tokenizer: Any, switch: dict[str, bool]) -> tuple[str, str]:
    """A first and a second call. A template that refuses or drops the system role gets it in the user's message."""
    turns = [("system", _SYSTEM), ("user", _USER), ("assistant", _REPLY), ("user", _NEXT)]
    with_system, fault = [{"role": role, "content": content} for role, content in turns], "it drops a message"
    for messages in (with_system, without_system_role(with_system)):
        try:
            first, second = (
                tokenizer.apply_chat_template(call, tokenize=False, add_generation_prompt=True, **switch)
                for call in (messages[:-2], messages)
            )
        except TemplateError as error:
            fault = str(error)
            continue
        if _SYSTEM in first.partition(_USER)[0]:
            return first, second
    raise PokecoordError(f"The chat template of {tokenizer.name_or_path} cannot hold a conversation: {fault}.")


class Chat:
    """A model's chat template, rendered once with markers where the texts go."""

    def __init__(self, tokenizer: Any, thinking: bool | None, stop_ids: Collection[int] = ()) -> None:
        if not tokenizer.chat_template:
            raise PokecoordError(f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model.")
        self.tokenizer, self._backend = tokenizer, tokenizer.backend_tokenizer
        self.ids = lru_cache(maxsize=8192)(self._ids)
        switch = {} if thinking is None else {"enable_thinking": thinking}
        first, second = _rendered(tokenizer, switch)
        self._head, _, rest = first.partition(_SYSTEM)
        self._middle, _, self._tail = rest.partition(_USER)
        self._between, _, self._next_tail = second.partition(_REPLY)[2].partition(_NEXT)
        self.opens_thinking = self._tail.rstrip().endswith("<think>")
        end_of_turn = set(self.ids(self._between)[:1]) & tokenizer.added_tokens_decoder.keys()
        self.stop_ids = frozenset({*stop_ids, *end_of_turn, tokenizer.eos_token_id} - {None})

    def _ids(self, text: str) -> tuple[int, ...]:
        return tuple(self._backend.encode(text, add_special_tokens=False).ids)

    def encode(self, prompt: Prompt) -> Encoded:
        users = [reply.asked.user for reply in prompt.earlier] + [prompt.user]
        lead = self._head + prompt.system + self._middle
        ids = self.ids(lead + users[0] + self._tail)
        common = [self._head + prompt.rules] * bool(prompt.sheet) + [lead]
        if prompt.shared and not prompt.earlier:
            common.append(lead + prompt.user[: prompt.shared])
        breaks = [shared_length(ids, self.ids(text)) for text in common]
        for reply, user in zip(prompt.earlier, users[1:], strict=True):
            said = reply.tokens.completion if reply.tokens else self.ids(reply.text)
            following = self.ids(self._between + user + self._next_tail)
            # The sampler never reads the last token that it samples.
            breaks += [len(ids), len(ids) + len(said) - 1]
            ids += said + following[said[-1:] == following[:1] :]
        return Encoded(ids, tuple(sorted({*breaks, len(ids)} - {0})))

    def completion(self, text: str) -> tuple[int, ...]:
        """The ids that a model would sample to give this reply."""
        thought, _, answer = text.rpartition("</think>")
        if self.opens_thinking:
            answer = f"{thought.removeprefix('<think>').strip()}\n</think>\n\n{answer.strip()}"
        return self.ids(answer.strip()) + self.ids(self._between)[:1]

    def reply(self, prompt: Prompt, tokens: Tokens) -> Reply:
        stopped = tokens.completion[-1] in self.stop_ids
        text = self._backend.decode(tokens.completion[: -1 if stopped else None], skip_special_tokens=False)
        return Reply(
            "<think>" * self.opens_thinking + text,
            prompt,
            cut_off=not stopped and tokens.grammar is None,  # a constrained message may end at the limit
            prompt_tokens=len(tokens.prompt),
            completion_tokens=len(tokens.completion),
            tokens=tokens,
        )
