"""The tokens that a grammar allows next. The sampler and the trainer both ask here, and vLLM asks the same library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from llguidance import LLMatcher

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat, shared_length
from pokecoord_rl.inference.grammar import grammar_of, is_message, replies_of, token_limit
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types import Prompt, Replies

_GRAMMARS = 512
_PREFIXES = 1 << 15
_MASKS = 2048


class Mask(NamedTuple):
    bits: bytes
    """One for each token, from the low end of each byte."""
    size: int
    forced: int | None
    """The token, if it allows only one."""

    def allows(self, token: int) -> bool:
        return token < 8 * len(self.bits) and bool(self.bits[token >> 3] >> (token & 7) & 1)


@lru_cache(maxsize=_MASKS)
def _mask(bits: bytes) -> Mask:
    """Most places in messages have equal masks, which then are one object."""
    number = int.from_bytes(bits, "little")
    size = number.bit_count()
    return Mask(bits, size, number.bit_length() - 1 if size == 1 else None)


def unpacked(bits: np.ndarray, width: int) -> np.ndarray:
    """[mask, token] from [mask, byte]. The rows that pad a model's head to `width` are no tokens."""
    return np.unpackbits(bits, axis=-1, count=width, bitorder="little").view(bool)


def packed(masks: Sequence[Mask]) -> np.ndarray:
    return np.stack([np.frombuffer(mask.bits, np.uint8) for mask in masks])


@dataclass
class _Cursor:
    matcher: LLMatcher
    at: tuple[int, ...] = ()


class Masks:
    """Of one tokenizer. As in vLLM, a reply ends with the tokenizer's own end token and no other."""

    def __init__(self, tokenizer: Any) -> None:
        from llguidance.hf import from_tokenizer  # it loads transformers, which a server's client does without

        try:
            self._tokenizer = from_tokenizer(tokenizer, len(tokenizer))
        except ValueError as error:
            name = tokenizer.name_or_path
            raise PokecoordError(f"sampling.constrained cannot use the tokenizer of {name}: {error}") from None
        self.end: int = self._tokenizer.eos_token
        self._busy = Lock()  # with vLLM, one thread plays while another trains
        self._cursor = lru_cache(maxsize=_GRAMMARS)(self._compile)
        self.after = lru_cache(maxsize=_PREFIXES)(self._after)

    def _compile(self, grammar: str) -> _Cursor:
        return _Cursor(LLMatcher(self._tokenizer, grammar, log_level=0))

    def _after(self, grammar: str, start: tuple[int, ...]) -> Mask:
        """One matcher moves back and forth, since a copy would not share what it has worked out."""
        with self._busy:
            cursor = self._cursor(grammar)
            matcher, shared = cursor.matcher, shared_length(cursor.at, start)
            matcher.rollback(len(cursor.at) - shared)
            matcher.consume_tokens(list(start[shared:]))
            cursor.at, bits = start, matcher.compute_bitmask()
            if matcher.is_error():  # it would allow the end token from now on
                self._cursor.cache_clear()
                cause = matcher.get_error().splitlines()[0]
                raise PokecoordError(f"The grammar of replies failed after {self.text(start)!r}: {cause}")
        return _mask(bits)

    def allows(self, grammar: str, completion: tuple[int, ...]) -> bool:
        """Whether a model that is held to the grammar could sample these tokens."""
        return all(self.after(grammar, completion[:n]).allows(token) for n, token in enumerate(completion))

    def text(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode_str(list(ids))


@lru_cache(maxsize=4)
def masks_of(tokenizer: Any) -> Masks:
    return Masks(tokenizer)


class Constraint:
    """What holds one call to its replies."""

    def __init__(self, masks: Masks, replies: Replies, max_tokens: int) -> None:
        self.masks, self._replies, self._max_tokens = masks, replies, max_tokens
        self.grammar, self.limit = grammar_of(replies), token_limit(replies, max_tokens)

    def after(self, start: Sequence[int]) -> Mask:
        return self.masks.after(self.grammar, tuple(start))

    def ends(self, completion: Sequence[int]) -> bool:
        """A message ends at `max_tokens`, or as soon after as it says anything. A choice is never cut."""
        if completion[-1] == self.masks.end:
            return True
        return len(completion) >= self._max_tokens and is_message(self._replies, self.masks.text(completion))

    def forced_ending(self, start: Sequence[int]) -> list[int]:
        """The rest of the reply if the model has no more say in it, and otherwise nothing."""
        ids = list(start)
        while (token := self.after(ids).forced) is not None:
            ids.append(token)
            if self.ends(ids):
                return ids[len(start) :]
        return []


def constraint_on(prompt: Prompt, sampling: Sampling, chat: Chat) -> Constraint | None:
    if not sampling.constrained:
        return None
    if chat.opens_thinking:
        name = chat.tokenizer.name_or_path
        raise PokecoordError(f"The chat template of {name} always opens a thought, so it cannot be constrained.")
    return Constraint(masks_of(chat.tokenizer), replies_of(prompt), sampling.max_tokens)
