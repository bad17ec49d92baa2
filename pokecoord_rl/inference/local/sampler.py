"""Samples many calls together. A prefix that they share, of a prompt or a reply, goes through the model once."""

import random
from array import array
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any

import psutil
import torch
from transformers import TopKLogitsWarper, TopPLogitsWarper

from pokecoord_rl.inference.chat import Encoded
from pokecoord_rl.inference.local.kv_cache import CacheBatch, Layout, Scratch, Segment
from pokecoord_rl.inference.local.memory import SamplingCosts, budget_within
from pokecoord_rl.inference.local.other_weights import OtherWeights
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
_Key = tuple[OtherWeights | None, int, bytes]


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

    def key(self, start: int, end: int) -> _Key:
        return self.weights, start, self._packed[: 4 * end]

    def reply_key(self) -> _Key:
        return self.weights, len(self.prompt.ids), self._packed + array("i", self.completion[:-1]).tobytes()


class Sampler:
    """One budget in bytes covers the replies under way and the cache. Jobs that do not fit wait."""

    def __init__(self, model: Any, budget: int | None = None) -> None:
        self._model, self._layout = model, Layout.of(model.config)
        self._costs = SamplingCosts.of(model.config, model.dtype.itemsize)
        on_gpu = model.device.type == "cuda"
        free = torch.cuda.mem_get_info(model.device)[0] if on_gpu else min(psutil.virtual_memory().total, CPU_BYTES)
        self._budget = budget_within(free) if budget is None else budget
        self._read_tokens = min(_READ_TOKENS[model.device.type], self._budget // 8 // self._costs.reading)
        self._cache: OrderedDict[_Key, Segment] = OrderedDict()
        self._cache_bytes, self._cached_bytes, self._scratch = 0, 0, Scratch(model)
        self.tokens_run = 0
        """Tokens that went through the model, padding aside."""

    def release(self) -> None:
        """Frees its memory now. Finished battles refer to it in cycles, which Python collects only much later."""
        self._cache.clear()
        self._cached_bytes, self._scratch = 0, Scratch(self._model)

    def _keep(self, key: _Key, segment: Segment) -> None:
        if key not in self._cache:
            self._cache[key] = segment
            self._cached_bytes += segment.bytes
        self._evict()

    def _evict(self) -> None:
        while self._cached_bytes > self._cache_bytes:
            self._cached_bytes -= self._cache.popitem(last=False)[1].bytes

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
        self._cache_bytes = max(0, self._budget - working - max(stretch, self._read_tokens) * self._costs.reading)
        if not self._layout.recurrent:
            self._cache_bytes = min(self._cache_bytes, _CACHE_TOKENS * self._costs.token)
        self._evict()
        return admitted

    @torch.no_grad()
    def advance(self, jobs: Sequence[Job]) -> None:
        """Moves the oldest jobs on by a burst, and marks those that finish."""
        admitted = self._admit(jobs)
        sampling, weights = admitted[0].sampling, admitted[0].weights
        alike = (job for job in admitted if job.sampling is sampling or job.sampling == sampling)
        batch = [job for job in alike if job.weights is weights]
        with weights.in_place() if weights else nullcontext():
            while missing := self._look_up(batch):
                for readers in self._reading_batches(missing):
                    self._read(readers)
            self._burst(batch)
        for job in batch:
            if job.done:
                job.past.clear()

    def _look_up(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """Extends each job's past from the cache. Returns those that are left, grouped by the segment they need."""
        missing: dict[_Key, list[Job]] = {}
        for job in jobs:
            while len(job.past) < len(job.prompt.breaks):
                key = job.key(*job.unread)
                if key not in self._cache:
                    missing.setdefault(key, []).append(job)
                    break
                self._cache.move_to_end(key)
                job.extend(self._cache[key])
        return list(missing.values())

    def _reading_batches(self, missing: list[list[Job]]) -> Iterator[list[list[Job]]]:
        def shape(sharers: list[Job]) -> tuple[bool, int]:
            start, end = sharers[0].unread
            return start > 0, end - start

        # Rows with a recurrent state to go on from cannot share a batch with rows that have none.
        alike_in = 0 if not self._layout.recurrent else 1 if self._layout.free_rows else 2
        for _, alike in groupby(sorted(missing, key=shape), key=lambda sharers: shape(sharers)[:alike_in]):
            batch: list[list[Job]] = []
            for sharers in alike:
                length = shape(sharers)[1]
                if batch and ((len(batch) + 1) * length > self._read_tokens or length > 1.1 * shape(batch[0])[1] + 4):
                    yield batch
                    batch = []
                batch.append(sharers)
            yield batch

    def _read(self, readers: list[list[Job]]) -> None:
        leaders = [sharers[0] for sharers in readers]
        pieces = [job.prompt.ids[slice(*job.unread)] for job in leaders]
        width = max(map(len, pieces))
        cache = CacheBatch(self._model, self._layout, self._scratch, [job.past for job in leaders], width)
        ids = torch.tensor([piece + (0,) * (width - len(piece)) for piece in pieces])
        logits = cache.read(ids, [len(piece) for piece in pieces])
        self.tokens_run += sum(map(len, pieces))
        for row, sharers in enumerate(readers):
            segment = cache.segment(row, len(pieces[row]), logits)
            self._keep(sharers[0].key(*sharers[0].unread), segment)
            for job in sharers:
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
            joined = torch.cat([part.keys_values for part in parts], dim=3)
            self._keep(job.reply_key(), Segment(joined, parts[-1].recurrent, parts[-1].logits))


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
