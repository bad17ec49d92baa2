"""`hf:` models, on transformers in this process."""

import asyncio
import random
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.checkpoints import base_of, differ_only_in_weights, first_of, seats_of
from pokecoord_rl.inference.local.loading import load_base, load_tokenizer, under_adapter
from pokecoord_rl.inference.local.other_weights import OtherWeights, saved_weights
from pokecoord_rl.inference.local.recurrent import MODEL_TYPE, fallback_notice
from pokecoord_rl.inference.local.sampler import Job, Sampler
from pokecoord_rl.inference.masks import constraint_on
from pokecoord_rl.inference.model import BySeat, Endpoint, Model, Sampling
from pokecoord_rl.types import Prompt, Reply, Tokens

_QUIET_ROUNDS = 8


def load_model(name: str, dtype: torch.dtype, trainable: bool = False, **options: Any) -> tuple[Any, Any]:
    """The text model, under its adapter if `name` is one, and its tokenizer.

    Of a checkpoint with a model for each seat, it is the first seat's.
    """
    transformers.logging.disable_progress_bar()
    name = first_of(name)
    base = base_of(name)
    model, tokenizer = load_base(base or name, dtype=dtype, **options), load_tokenizer(name)
    if model.config.model_type == MODEL_TYPE and torch.cuda.is_available() and (notice := fallback_notice()):
        print(f"Warning: {notice}", file=sys.stderr)
    if base:
        known = model.config.get_text_config().vocab_size
        if len(tokenizer) > known and len(tokenizer) > len(load_tokenizer(base)):
            raise PokecoordError(
                f"The adapter {name} has {len(tokenizer)} tokens, and {base} only {known}. "
                "Merge it into the model that it was trained on, and play the result."
            )
        model = under_adapter(model, name, trainable)
    return model, tokenizer


def stop_ids(model: Any) -> list[int]:
    ids = model.generation_config.eos_token_id
    return [ids] if isinstance(ids, int) else list(ids or ())


class LocalModel:
    """Holds a cache, so make a new one whenever the weights change."""

    def __init__(self, model: Any, tokenizer: Any, budget: int | None = None) -> None:
        self._adapted, model = model, model.get_base_model() if isinstance(model, PeftModel) else model
        self.sampler = Sampler(model, budget)
        self.chat = cache(lambda thinking: Chat(tokenizer, thinking, stop_ids(model)))
        self._context = model.config.get_text_config().max_position_embeddings
        self._waiting: dict[Job, asyncio.Future[None]] = {}
        self._pump: asyncio.Task[None] | None = None

    @property
    def tokens_run(self) -> int:
        return self.sampler.tokens_run

    def with_weights(self, weights: Mapping[str, torch.Tensor]) -> Model:
        """The same base model under other weights of its adapter. The two share the sampler and its memory."""
        return _Reweighted(self, OtherWeights(self._adapted, weights))

    def with_saved(self, folder: str | Path) -> Model:
        return self.with_weights(saved_weights(self._adapted, folder))

    async def complete(
        self, prompt: Prompt, sampling: Sampling, seed: int, weights: OtherWeights | None = None
    ) -> Reply:
        chat, rng = self.chat(sampling.thinking), random.Random(seed)
        constraint = constraint_on(prompt, sampling, chat)
        job = Job(chat.encode(prompt), sampling, chat.stop_ids, rng, not prompt.shared, constraint, weights)
        if len(job.prompt.ids) + job.limit > self._context:
            raise PokecoordError(
                f"A prompt of {len(job.prompt.ids)} tokens and a reply of {job.limit} do not fit the "
                f"model's context of {self._context}. Lower prompt_budget or max_tokens."
            )
        finished = self._waiting[job] = asyncio.get_running_loop().create_future()
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._run())
        await finished
        return chat.reply(prompt, Tokens(job.prompt.ids, tuple(job.completion), tuple(job.logprobs), job.grammar))

    async def _run(self) -> None:
        while self._waiting:
            await self._let_battles_catch_up()
            jobs = [job for job, finished in self._waiting.items() if not finished.done()]
            try:
                if jobs:
                    self.sampler.advance(jobs)
            except Exception as error:  # it belongs to the callers; nobody awaits this task
                for job in jobs:
                    self._waiting[job].set_exception(error)
            for job, finished in list(self._waiting.items()):
                if job.done and not finished.done():
                    finished.set_result(None)
                if finished.done():
                    del self._waiting[job]

    async def _let_battles_catch_up(self) -> None:
        """Counts rounds of the event loop, not time, so that equal runs form equal batches."""
        quiet = 0
        while quiet < _QUIET_ROUNDS:
            before = len(self._waiting)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._waiting) == before else 0


@dataclass(frozen=True)
class _Reweighted:
    model: LocalModel
    weights: OtherWeights

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await self.model.complete(prompt, sampling, seed, self.weights)


def load(endpoint: Endpoint) -> Model:
    if not (seats := seats_of(endpoint.name)):
        return _load_one(endpoint.name, endpoint.dtype)
    first = _load_one(seats[0], endpoint.dtype)
    if differ_only_in_weights(*seats):
        return BySeat(first, first.with_saved(seats[1]))
    return BySeat(first, _load_one(seats[1], endpoint.dtype))


def _load_one(name: str, dtype: str | None) -> LocalModel:
    on_gpu = torch.cuda.is_available()
    device: dict[str, Any] = {"device_map": torch.cuda.current_device()} if on_gpu else {}
    dtype = dtype or ("bfloat16" if on_gpu else "float32")
    model, tokenizer = load_model(name, getattr(torch, dtype), **device)
    return LocalModel(model.eval(), tokenizer)
