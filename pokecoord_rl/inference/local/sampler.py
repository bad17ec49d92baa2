"""Samples many calls together. A prefix that they share, of a prompt or a reply, goes through the model once."""

import random
from array import array
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import psutil
import torch
from transformers import TopKLogitsWarper, TopPLogitsWarper

from pokecoord_rl.inference.chat import Encoded
from pokecoord_rl.inference.local.folded_lora import FoldedLora
from pokecoord_rl.inference.local.kv_cache import CacheBatch, Layout, Scratch, Segment
from pokecoord_rl.inference.local.memory import SamplingCosts, budget_within
from pokecoord_rl.inference.local.other_weights import OtherWeights
from pokecoord_rl.inference.local.segments import TOKEN_BYTES, Key, SegmentCache
from pokecoord_rl.inference.masks import Constraint, packed, unpacked
from pokecoord_rl.inference.model import Sampling

_BURST = 32
_MAX_ROWS = 256
_READ_TOKENS = {"cuda": 4096, "cpu": 1024}
"""A CPU gains nothing from larger batches, and smaller ones need less padding."""
_CACHE_TOKENS = 1 << 18
_FOR_REPLIES = 0.6
"""The most of the budget that replies under way may take."""
CPU_BYTES = 6 * 10**9
"""Main memory is shared with other jobs, so the sampler plans as if there were no more than this."""


@dataclass(eq=False)
class Job:
    prompt: Encoded
    sampling: Sampling
    stop_ids: frozenset[int]
    rng: random.Random
    continued: bool = True
    """Whether a later prompt may extend this one's reply."""
    constraint: Constraint | None = None
    weights: OtherWeights | None = None
    """What answers it, if not the model's own adapter."""
    past: list[Segment] = field(default_factory=list)
    completion: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    done: bool = False

    def __post_init__(self) -> None:
        self._packed = array("i", self.prompt.ids).tobytes()
        self.chance = self.rng.random()
        """The random number that picks the next token."""

    @property
    def limit(self) -> int:
        return self.constraint.limit if self.constraint else self.sampling.max_tokens

    @property
    def grammar(self) -> str | None:
        return self.constraint.grammar if self.constraint else None

    def take(self, token: int, logprob: float) -> None:
        self.completion.append(token)
        self.logprobs.append(logprob)
        self.chance = self.rng.random()
        if not self.constraint:
            self.done = token in self.stop_ids or len(self.completion) == self.limit
        elif self.constraint.ends(self.completion):
            self.done = True
        elif ending := self.constraint.forced_ending(self.completion):
            self.completion += ending
            self.logprobs += [0.0] * len(ending)
            self.done, self.continued = True, False  # the model has not read the ending, so there is nothing to cache

    def extend(self, segment: Segment) -> None:
        """Only its last segment keeps a recurrent state, which outweighs a thousand tokens."""
        self.past[-1:] = [*(last.as_past() for last in self.past[-1:]), segment]

    @property
    def unread(self) -> tuple[int, int]:
        """Where the next segment of the prompt starts and ends."""
        breaks, n = self.prompt.breaks, len(self.past)
        return breaks[n - 1] if n else 0, breaks[n]

    def key(self, start: int, end: int) -> Key:
        return Key(self.weights, start, self._packed[: TOKEN_BYTES * end])

    def reply_key(self) -> Key:
        return Key(self.weights, len(self.prompt.ids), self._packed + array("i", self.completion[:-1]).tobytes())


class _Reading(NamedTuple):
    """A segment that the cache lacks."""

    sharers: list[Job]
    key: Key
    known: list[Segment]
    """Its first tokens, if another segment began with them."""
    rest: tuple[int, ...]

    @property
    def past(self) -> list[Segment]:
        return self.sharers[0].past + self.known


class Sampler:
    """One budget in bytes covers the replies under way and the cache. Jobs that do not fit wait."""

    def __init__(self, model: Any, budget: int | None = None) -> None:
        self._model, self._layout = model, Layout.of(model.config)
        self._costs = SamplingCosts.of(model.config, model.dtype.itemsize)
        on_gpu = model.device.type == "cuda"
        free = torch.cuda.mem_get_info(model.device)[0] if on_gpu else min(psutil.virtual_memory().total, CPU_BYTES)
        self._budget = budget_within(free) if budget is None else budget
        self._own_weights = FoldedLora(model, self._budget // 8)
        self._budget -= self._own_weights.bytes
        self._read_tokens = min(_READ_TOKENS[model.device.type], self._budget // 8 // self._costs.reading)
        self._cache, self._scratch = SegmentCache(), Scratch(model)
        self.tokens_run = 0
        """Tokens that went through the model, padding aside."""

    def release(self) -> None:
        """Frees its memory now. Finished battles refer to it in cycles, which Python collects only much later."""
        self._own_weights.release()
        self._cache, self._scratch = SegmentCache(), Scratch(self._model)

    def _admit(self, jobs: Sequence[Job]) -> list[Job]:
        """Those under way, and the oldest others that will fit at their full length. The cache gets what is left."""
        admitted: list[Job] = []
        longest = 0
        for job in sorted(jobs, key=lambda job: not job.past):
            tokens = max(longest, len(job.prompt.ids) + job.limit)
            too_large = (len(admitted) + 1) * self._costs.row(tokens) > _FOR_REPLIES * self._budget
            if admitted and not job.past and (too_large or len(admitted) == _MAX_ROWS):
                break
            admitted.append(job)
            longest = tokens
        in_batch = len(admitted) * longest * self._costs.token
        working = len(admitted) * self._costs.row(longest) + max(0, self._scratch.bytes - in_batch)
        stretch = max(end - start for job in admitted for start, end in pairwise((0, *job.prompt.breaks)))
        left = max(0, self._budget - working - max(stretch, self._read_tokens) * self._costs.reading)
        self._cache.limit_to(left if self._layout.recurrent else min(left, _CACHE_TOKENS * self._costs.token))
        return admitted

    @torch.no_grad()
    def advance(self, jobs: Sequence[Job]) -> None:
        """Moves the oldest jobs on by a burst, and marks those that finish."""
        admitted = self._admit(jobs)
        sampling, weights = admitted[0].sampling, admitted[0].weights
        alike = (job for job in admitted if job.sampling is sampling or job.sampling == sampling)
        batch = [job for job in alike if job.weights is weights]
        with (weights or self._own_weights).in_place():
            while missing := self._look_up(batch):
                for readings in self._reading_batches(missing):
                    self._read(readings)
            self._burst(batch)
        for job in batch:
            if job.done:
                job.past.clear()

    def _look_up(self, jobs: Sequence[Job]) -> list[_Reading]:
        """Extends each job's past from the cache, and returns the segments that are needed next."""
        missing: dict[Key, list[Job]] = {}
        for job in jobs:
            while len(job.past) < len(job.prompt.breaks):
                key = job.key(*job.unread)
                if not (segment := self._cache.get(key)):
                    missing.setdefault(key, []).append(job)
                    break
                job.extend(segment)
        return [self._reading(key, sharers) for key, sharers in missing.items()]

    def _reading(self, key: Key, sharers: list[Job]) -> _Reading:
        ids, known = sharers[0].prompt.ids[slice(*sharers[0].unread)], self._cache.beginning_of(key)
        return _Reading(sharers, key, [known], ids[known.length :]) if known else _Reading(sharers, key, [], ids)

    def _reading_batches(self, missing: list[_Reading]) -> Iterator[list[_Reading]]:
        def shape(reading: _Reading) -> tuple[bool, int]:
            return bool(reading.past), len(reading.rest)

        # Rows with a recurrent state to go on from cannot share a batch with rows that have none.
        alike_in = 0 if not self._layout.recurrent else 1 if self._layout.free_rows else 2
        for _, alike in groupby(sorted(missing, key=shape), key=lambda reading: shape(reading)[:alike_in]):
            batch: list[_Reading] = []
            for reading in alike:
                length = len(reading.rest)
                if batch and ((len(batch) + 1) * length > self._read_tokens or length > 1.1 * len(batch[0].rest) + 4):
                    yield batch
                    batch = []
                batch.append(reading)
            yield batch

    def _read(self, readings: list[_Reading]) -> None:
        lengths = [len(reading.rest) for reading in readings]
        width = max(lengths)
        cache = CacheBatch(self._model, self._layout, self._scratch, [reading.past for reading in readings], width)
        ids = torch.tensor([reading.rest + (0,) * (width - len(reading.rest)) for reading in readings])
        logits = cache.read(ids, lengths)
        self.tokens_run += sum(lengths)
        for row, reading in enumerate(readings):
            segment = Segment.joined([*reading.known, cache.segment(row, lengths[row], logits)])
            self._cache.keep(reading.key, segment)
            for job in reading.sharers:
                job.extend(segment)

    def _burst(self, jobs: Sequence[Job]) -> None:
        """Jobs with the same past share a row. It ends when they part ways, or when half of the rows are idle."""
        by_past = _grouped(jobs, lambda job: (id(job.past[-1]), job.grammar))
        for job, picked in _picks(by_past, torch.stack([twins[0].past[-1].logits for twins in by_past])).items():
            job.take(*picked)
            if job.done and job.continued:
                self._keep_reply(job, [])
        going = [job for job in jobs if not job.done]
        rows = _grouped(going, lambda job: (id(job.past[-1]), job.grammar, job.completion[-1]))
        if not rows:
            return
        room = min(_BURST, max(job.limit for job in going))
        cache = CacheBatch(self._model, self._layout, self._scratch, [twins[0].past for twins in rows], room)
        for fed in range(1, room + 1):
            logits = cache.read(torch.tensor([[twins[0].completion[-1] if twins else 0] for twins in rows]))
            busy = sum(map(bool, rows))
            self.tokens_run += busy
            if fed == room or busy <= len(rows) // 2:
                break
            picks = _picks(rows, logits)
            if any(len({picks[job][0] for job in twins}) > 1 for twins in rows):
                break
            for row, twins in enumerate(rows):
                for job in twins:
                    job.take(*picks[job])
                    if job.done and job.continued:
                        self._keep_reply(job, [cache.segment(row, fed, logits)])
            rows = [[job for job in twins if not job.done] for twins in rows]
            if not any(rows):
                return
        for row, twins in enumerate(rows):
            if twins:
                segment = cache.segment(row, fed, logits)
                for job in twins:
                    job.extend(segment)

    def _keep_reply(self, job: Job, latest: list[Segment]) -> None:
        if parts := job.past[len(job.prompt.breaks) :] + latest:
            self._cache.keep(job.reply_key(), Segment.joined(parts))


def _grouped(jobs: Sequence[Job], key: Callable[[Job], Hashable]) -> list[list[Job]]:
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        groups.setdefault(key(job), []).append(job)
    return list(groups.values())


def _leaders(rows: Sequence[Sequence[Job]]) -> Iterator[tuple[int, Job]]:
    return ((row, twins[0]) for row, twins in enumerate(rows) if twins)


def _picks(rows: Sequence[Sequence[Job]], logits: torch.Tensor) -> dict[Job, tuple[int, float]]:
    """The next token of each job and its log-probability, from its row's logits. No job is changed."""
    width = max(map(len, rows))
    chances = [[job.chance for job in twins] + [0.5] * (width - len(twins)) for twins in rows]
    sampling = next(twins[0].sampling for twins in rows if twins)
    if masks := {row: job.constraint.after(job.completion) for row, job in _leaders(rows) if job.constraint}:
        barred = torch.zeros(logits.shape, dtype=torch.bool)
        barred[list(masks)] = ~torch.from_numpy(unpacked(packed(list(masks.values())), logits.shape[1]))
        logits = logits.masked_fill(barred.to(logits.device), -torch.inf)
    tokens, logprobs = (part.tolist() for part in pick(logits, sampling, torch.tensor(chances, device=logits.device)))
    return {job: (tokens[row][n], logprobs[row][n]) for row, twins in enumerate(rows) for n, job in enumerate(twins)}


def pick(logits: torch.Tensor, sampling: Sampling, chances: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A token for each of the random numbers in `chances`, [row, job], so that a job's neighbours do not matter.

    The model's `generation_config` plays no part: the log-probabilities are of the distribution sampled from.
    """
    scores = logits.float() / (sampling.temperature or 1)
    if (top_k := sampling.extra.get("top_k", 0)) > 0:
        scores = TopKLogitsWarper(top_k)(None, scores)
    if "top_p" in sampling.extra:
        scores = TopPLogitsWarper(sampling.extra["top_p"])(None, scores)
    logprobs = scores.log_softmax(-1)
    if sampling.temperature:
        cumulative = logprobs.exp().cumsum(-1)
        tokens = torch.searchsorted(cumulative, (chances * cumulative[:, -1:]).clamp(min=torch.finfo().tiny))
    else:
        tokens = logprobs.argmax(-1, keepdim=True).expand_as(chances)
    return tokens, logprobs.gather(1, tokens)
