"""Prompts as token ids. A conversation grows by appending ids, so sampled tokens are never tokenised again."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import compress, count, takewhile
from operator import ne
from typing import Any, NamedTuple

from pokecoord_rl.inference.chat_template import REASONING_FIELDS, ChatTemplate
from pokecoord_rl.types import Prompt, Reply, Tokens

_OPENING, _CLOSING = "<think>", "</think>"
_THOUGHT = re.compile(rf"\s*{_OPENING}\s*+(?!{_CLOSING}).+{_CLOSING}", re.DOTALL)


class Encoded(NamedTuple):
    ids: tuple[int, ...]
    breaks: tuple[int, ...]
    """Lengths of the prefixes that other prompts share, ascending, and last the whole length."""


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


class Chat:
    """A first call is what the chat template gives. So is a later one, if appending to the last would differ."""

    def __init__(self, tokenizer: Any, thinking: bool | None, stop_ids: Collection[int] = ()) -> None:
        self._template = template = ChatTemplate(tokenizer, thinking)
        self.tokenizer, self._backend, self._thinking = tokenizer, tokenizer.backend_tokenizer, thinking
        # A tokenizer that was saved after fine-tuning may still cut or pad every text.
        self._backend.no_truncation()
        self._backend.no_padding()
        self.ids = lru_cache(maxsize=8192)(self._ids)
        self._render, self._following = (lru_cache(maxsize=1024)(f) for f in (template.render, template.following))
        self.opens_thinking = template.opens_thinking
        between, added = self.ids(template.between), tokenizer.added_tokens_decoder.keys()
        blanks = len(list(takewhile(lambda id: id not in added and self._text([id]).isspace(), between)))
        self._ending = between[: blanks + 1 if added & between[blanks : blanks + 1] else 1]
        end_of_turn = added & self._ending[-1:]
        # In some families the token that ends a reply also ends the thought before it.
        self._ends_thoughts = bool(end_of_turn & set(self.ids(template.thoughts.closing)))
        stops = {*stop_ids, *(() if self._ends_thoughts else end_of_turn), tokenizer.eos_token_id}
        self.stop_ids = frozenset(stops - {None})
        same_ids = self.ids(f"CHOOSE 1{template.between}")[-len(between) :] == between
        mark = next((tokenizer.added_tokens_decoder[id] for id in end_of_turn), None)
        self._seam = mark.content if mark and not (mark.lstrip or mark.normalized or mark.single_word) else None
        """A token at which the tokenizer always cuts a text."""
        self._appends = template.only_appends and same_ids and not self._ends_thoughts

    def __reduce__(self) -> tuple[type["Chat"], tuple[object, ...]]:
        """Without its caches, which cannot be pickled."""
        return Chat, (self.tokenizer, self._thinking, self.stop_ids)

    def _ids(self, text: str) -> tuple[int, ...]:
        return tuple(self._backend.encode(text, add_special_tokens=False).ids)

    def _ids_in_two(self, text: str) -> tuple[int, ...]:
        """The system message is most of a prompt, and lasts a battle, so its ids come from the cache."""
        cut = text.find(self._seam) if self._seam else -1
        return self.ids(text[:cut]) + self.ids(text[cut:]) if cut > 0 else self.ids(text)

    def _text(self, ids: Sequence[int]) -> str:
        return self._backend.decode(ids, skip_special_tokens=False)

    def encode(self, prompt: Prompt) -> Encoded:
        template, system = self._template, prompt.system
        texts = [system, prompt.earlier[0].asked.user if prompt.earlier else prompt.user]
        exchanges = list(zip(prompt.earlier, [*(r.asked.user for r in prompt.earlier), prompt.user][1:], strict=True))
        if not self._appends:
            texts += [text for reply, user in exchanges for text in (reply.text.rpartition(_CLOSING)[2], user)]
        ids = self._ids_in_two(self._render(*texts))
        lead = template.head + system + template.middle
        common = [template.head + prompt.rules] * bool(prompt.sheet) + [lead]
        if prompt.shared and not prompt.earlier:
            common.append(lead + prompt.user[: prompt.shared])
        breaks = [shared_length(ids, self._ids_in_two(text)) for text in common]
        for reply, user in exchanges if self._appends else ():
            said = reply.tokens.completion if reply.tokens else self.ids(template.reply_lead + reply.text)
            following = self.ids(self._following(system, user))
            # The sampler never reads the last token that it samples.
            breaks += [len(ids), len(ids) + len(said) - 1]
            ids += said + following[len(self._ending) * (said[-1:] == self._ending[-1:]) :]
        return Encoded(ids, tuple(sorted({*breaks, len(ids)} - {0})))

    def completion(self, text: str) -> tuple[int, ...]:
        """The ids that a model would sample to give this reply."""
        thought, _, answer = text.rpartition(_CLOSING)
        if self.opens_thinking:
            closing = self._template.thoughts.closing or _CLOSING
            answer = f"{thought.removeprefix(_OPENING).strip()}\n{closing}\n\n{answer.strip()}"
        return self.ids(self._template.reply_lead + answer.strip()) + self._ending

    def _in_think_tags(self, prompt: Sequence[int], completion: Sequence[int]) -> str:
        """The reply, with `<think>` and `</think>` in place of whatever this model declares as their like."""
        (opening, closing), text = self._template.thoughts, self._text(completion)
        if closing and closing != _CLOSING:
            text = text.replace(closing, _CLOSING).removeprefix(self._template.reply_lead)
            text = text.replace(opening, _OPENING) if opening else text
            text = text.removesuffix(self._text(self._ending)) if self._ends_thoughts else text
        elif not closing and not self.opens_thinking and getattr(self.tokenizer, "response_template", None):
            try:
                parts = self.tokenizer.parse_response(list(completion), prefix=list(prompt))
            except ValueError:  # it does not have the form that the model declares, so none of it is known to be public
                return _OPENING + text
            if thought := next(filter(None, map(parts.get, REASONING_FIELDS)), None):
                text = f"{_OPENING}{thought}{_CLOSING}{parts.get('content') or ''}"
        return _OPENING * self.opens_thinking + text

    def reply(self, prompt: Prompt, tokens: Tokens) -> Reply:
        stopped, free = tokens.completion[-1] in self.stop_ids, tokens.grammar is None
        said = tokens.completion[: -1 if stopped else None]
        text = self._in_think_tags(tokens.prompt, said) if free else self._text(said)
        return Reply(
            text,
            prompt,
            cut_off=not stopped and free,  # a constrained message may end at the limit
            prompt_tokens=len(tokens.prompt),
            completion_tokens=len(tokens.completion),
            tokens=tokens,
            unasked_thinking=self._thinking is False and (self.opens_thinking or bool(_THOUGHT.match(text))),
        )
