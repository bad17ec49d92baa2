import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from trl.trainer.utils import add_fused_lm_head

from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.rl.rows import Merging, Sample, bucket, build_rows
from pokecoord_rl.train.trainer.packing.forward import backbone_of, collate, merging_for, score
from pokecoord_rl.train.trainer.packing.recurrent_tree import Stretches
from pokecoord_rl.types import Tokens
from tests.tiny import save_tiny

ids = st.lists(st.integers(1, 3), min_size=1, max_size=6).map(tuple)


def sample(prompt, completion, advantage=1.0):
    return Sample(Tokens(tuple(prompt), tuple(completion), (0.0,) * len(completion)), advantage)


def past_of(row, index):
    return tuple(row.ids[j] for j in range(index + 1) if index < row.ends[j])


@given(st.lists(st.tuples(ids, ids), min_size=1, max_size=8), st.sampled_from([None, 64]), st.integers(1, 30))
def test_every_sampled_token_is_scored_once_from_exactly_its_own_past(calls, width, budget):
    samples = [sample(*call, advantage) for advantage, call in enumerate(calls)]
    rows = build_rows(samples, Merging(budget, width))
    scored = [
        (past_of(row, source), row.positions[source], target, advantage)
        for row in rows
        for source, target, advantage in zip(row.sources, row.targets, row.advantages, strict=True)
    ]
    expected = [
        (prompt + completion[:n], len(prompt) + n - 1, completion[n], advantage)
        for advantage, (prompt, completion) in enumerate(calls)
        for n in range(len(completion))
    ]
    assert sorted(scored) == sorted(expected)
    assert width or not any(row.branches for row in rows)


def test_calls_are_merged_only_on_an_exact_prefix():
    first = sample([1, 2], [3, 4])
    assert len(build_rows([first, sample([1, 2, 3, 4, 5], [6])], Merging(99, None))) == 1
    assert len(build_rows([first, sample([1, 2, 9, 4, 5], [6])], Merging(99, None))) == 2


def test_the_prompt_of_a_fork_group_is_in_its_row_once():
    (row,) = build_rows([sample(range(100), [200 + n, 7]) for n in range(8)], Merging(4096, 64))
    assert len(row.ids) == 108


def test_buckets_keep_to_the_token_budget_with_padding():
    rows = build_rows([sample([n] * n, [1]) for n in range(1, 30)], Merging(25, None))
    buckets = bucket(rows, 25)
    assert sum(map(len, buckets)) == 29
    assert all(len(each) == 1 or collate(each)["input_ids"].numel() <= 25 for each in buckets)


@given(st.lists(st.tuples(ids, ids), min_size=2, max_size=8), st.integers(1, 30))
def test_the_stretches_before_a_token_are_exactly_its_past(calls, budget):
    rows = build_rows([sample(*call) for call in [*calls, ([4, 4], [1, 1]), ([4, 4], [2, 2])]], Merging(budget, 64))
    batch = collate(rows)
    assume("positions" in batch)
    tree, paths, pasts = Stretches.of(batch["positions"]), {-1: ()}, []
    for n, stretch in enumerate(batch["input_ids"].flatten().split(tree.lengths)):
        trunk = paths[tree.follows[n]]
        paths[n] = (*trunk, *stretch.tolist())
        pasts += [paths[n][: end + 1] for end in range(len(trunk), len(paths[n]))]
    assert [pasts[source] for source in batch["sources"]] == [past_of(r, s) for r in rows for s in r.sources]


@pytest.mark.parametrize(("kind", "recompute"), [("qwen3", False), ("qwen3.5", False), ("qwen3.5", True)])
def test_merged_rows_give_the_gradient_of_one_plain_row_a_call(kind, recompute, tmp_path):
    model = load_model(save_tiny(tmp_path, kind), torch.float32)[0].train()
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):  # a state that is soon forgotten would hide a branch that started from the wrong one
            weight.data.fill_(-4)
    start = list(range(10, 90))
    samples = [sample(start, [1, 2, 3], 1.0), sample(start, [1, 5], -2.0), sample([*start, 1, 2, 3, 8, 9], [4, 4], 0.5)]
    samples += [sample(start[:70] + [6] * 7, [2], -1.0), sample([5, 5, 5], [7, 8], 3.0)]
    for tokens, advantage, _ in samples:
        logits = model(torch.tensor([tokens.prompt + tokens.completion])).logits[0, len(tokens.prompt) - 1 : -1]
        (advantage * logits.log_softmax(-1).gather(1, torch.tensor(tokens.completion)[:, None]).sum()).backward()
    plain = [weight.grad.clone() for weight in model.parameters()]
    model.zero_grad()

    add_fused_lm_head(model, outputs=("log_probs", "entropy"))
    rows = build_rows(samples, merging_for(model.config, 4096))
    assert [row.branches for row in rows] == [False, True]
    if recompute:
        model.activation_checkpointing_enable()
    batch = collate(rows)
    (score(model, backbone_of(model), batch)[0] * batch["advantages"]).sum().backward()
    for weight, expected in zip(model.parameters(), plain, strict=True):
        torch.testing.assert_close(weight.grad, expected, atol=1e-3, rtol=1e-3)
