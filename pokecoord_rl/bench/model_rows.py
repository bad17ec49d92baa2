"""The rows about tokens, the sampler and the trainer. Given records, they need neither Node nor a download."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import TypeVar

import torch

from pokecoord_rl.bench import sampling, training
from pokecoord_rl.bench.shapes import config_of, random_model
from pokecoord_rl.bench.timing import Line, line, timed
from pokecoord_rl.bench.workload import script_of
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.rollout.records import Record

T = TypeVar("T")
_STUDY_TOKENS = 978_000
_AT_ONCE = 32


def _thirds(values: Sequence[T]) -> list[Sequence[T]]:
    return [values[n::3] for n in range(min(3, len(values)))]


def prompt_tokens(records: Sequence[Record]) -> Iterator[Line]:
    means = [fmean(record["prompt_tokens"] for record in part) for part in _thirds(records)]
    whole = line("", "tokens", [(_STUDY_TOKENS, fmean(record["prompt_tokens"] for record in records))], 10.1)
    spread = line("", "", [(_STUDY_TOKENS, mean) for mean in means], 0)["range"]
    yield whole | {"what": "Prompt tokens a free-chat battle, against the study's (another model)", "range": spread}


def sampler(records: Sequence[Record], shape: str, repeats: int, calls: int | None) -> Iterator[Line]:
    model = random_model(shape).eval()
    scripts = [script_of(record, config_of(shape).get_text_config().vocab_size) for record in records[:_AT_ONCE]]
    counts = []
    for part in _thirds(scripts):
        done, run = sampling.with_sampler(model, part)
        afresh = sum(len(tokens.prompt) + len(tokens.completion) - 1 for battle in done for tokens in battle)
        counts.append((afresh / len(part), run / len(part)))
    yield line("Tokens through the sampler a battle, against reading afresh", "tokens", counts, 5)

    scripts, times = [script[:calls] for script in scripts], []
    for _ in range(repeats):
        plain, plain_seconds = timed(partial(sampling.with_generate, model, scripts))
        (ours, _), our_seconds = timed(partial(sampling.with_sampler, model, scripts))
        times.append((plain_seconds, our_seconds))
    gap = sampling.largest_gap(ours, plain)
    yield line(f"Sampling {len(scripts)} battles, against generate (log-probabilities within {gap:.0e})", "s", times, 3)


def trainer(records: Sequence[Record], shape: str, repeats: int) -> Iterator[Line]:
    model = random_model(shape).eval()
    scripts = [script_of(record, config_of(shape).get_text_config().vocab_size) for record in records[:repeats]]
    battles = [[Sample(tokens, 1.0) for tokens in battle] for battle in sampling.with_sampler(model, scripts)[0]]
    model, times, gaps = training.trainable(model), [], []
    training.with_rows(model, battles[0][:1])  # the first pass is slow
    for samples in battles:
        plain, plain_seconds = timed(partial(training.with_padded_calls, model, samples))
        ours, our_seconds = timed(partial(training.with_rows, model, samples))
        times.append((plain_seconds, our_seconds))
        gaps.append(float(torch.dist(ours, plain) / plain.norm()))
    yield line(f"Training on a battle, against a row a call (gradients within {max(gaps):.0e})", "s", times, 3)
