"""The in-process sampler against batched `generate` on whole prompts, in lock-step."""

import random
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from pokecoord_rl.bench.workload import Step, prompt_of
from pokecoord_rl.inference.chat import Encoded, shared_length
from pokecoord_rl.inference.local.sampler import Job, Sampler
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types import Tokens

Script = Sequence[Step]


def _common(steps: Sequence[Step]) -> int:
    openings = [step.new_ids for step in steps if step.extends is None]
    return len(reduce(lambda one, other: one[: shared_length(one, other)], openings))


def with_sampler(model: Any, scripts: Sequence[Script]) -> tuple[list[list[Tokens]], int]:
    """Greedy replies of the recorded lengths, and the tokens that went through the model."""
    sampler, rules = Sampler(model), _common([step for script in scripts for step in script])
    done: list[list[Tokens]] = [[] for _ in scripts]
    breaks: list[list[set[int]]] = [[] for _ in scripts]

    def next_job(n: int) -> Job:
        step = scripts[n][len(done[n])]
        ids = prompt_of(step, done[n])
        if step.extends is None:
            known = {rules, _common([other for other in scripts[n] if other.seat == step.seat])}
        else:
            known = breaks[n][step.extends] | {len(ids) - len(step.new_ids) - 1}
        breaks[n].append(known | {len(ids)})
        prompt = Encoded(ids, tuple(sorted(breaks[n][-1] - {0})))
        return Job(prompt, Sampling(temperature=0, max_tokens=step.reply_tokens), frozenset(), random.Random(0))

    jobs = {next_job(n): n for n in range(len(scripts))}
    while jobs:
        sampler.advance(list(jobs))
        for job in [job for job in jobs if job.done]:
            n = jobs.pop(job)
            done[n].append(Tokens(job.prompt.ids, tuple(job.completion), tuple(job.logprobs)))
            if len(done[n]) < len(scripts[n]):
                jobs[next_job(n)] = n
    return done, sampler.tokens_run


def with_generate(model: Any, scripts: Sequence[Script]) -> list[list[Tokens]]:
    done: list[list[Tokens]] = [[] for _ in scripts]
    for number in range(max(map(len, scripts))):
        going = [(script[number], own) for script, own in zip(scripts, done, strict=True) if number < len(script)]
        prompts = [prompt_of(step, own) for step, own in going]
        width = max(map(len, prompts))
        ids = torch.tensor([(0,) * (width - len(prompt)) + prompt for prompt in prompts], device=model.device)
        mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=model.device)
        output = model.generate(
            ids,
            attention_mask=mask,
            max_new_tokens=max(step.reply_tokens for step, _ in going),
            do_sample=False,
            eos_token_id=None,
            output_scores=True,
            return_dict_in_generate=True,
        )
        logprobs = model.compute_transition_scores(output.sequences, output.scores, normalize_logits=True).tolist()
        for row, (step, own) in enumerate(going):
            completion = output.sequences[row, width : width + step.reply_tokens].tolist()
            own.append(Tokens(prompts[row], tuple(completion), tuple(logprobs[row][: step.reply_tokens])))
    return done


def largest_gap(ours: Sequence[Sequence[Tokens]], plain: Sequence[Sequence[Tokens]]) -> float:
    """Between log-probabilities of the same token after the same tokens. Rounding can part two greedy replies."""
    pairs = (pair for battles in zip(ours, plain, strict=True) for pair in zip(*battles, strict=True))
    return max(
        abs(one.logprobs[n] - other.logprobs[n])
        for one, other in pairs
        if one.prompt == other.prompt
        for n in range(shared_length(one.completion, other.completion))
    )
