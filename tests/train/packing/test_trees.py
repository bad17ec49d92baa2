"""The GPU's two ways through a row that branches, as far as a CPU can follow them."""

from functools import partial
from itertools import pairwise

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.nn.attention import flex_attention as flex
from transformers import AttentionInterface
from transformers.models.qwen3_5.modeling_qwen3_5 import torch_chunk_gated_delta_rule
from trl.trainer.utils import add_fused_lm_head

from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.rl.rows import Merging, Sample, build_rows
from pokecoord_rl.train.trainer.packing import recurrent_tree, tree_attention
from pokecoord_rl.train.trainer.packing.forward import backbone_of, collate, score
from pokecoord_rl.types import Tokens
from tests.tiny import save_tiny

WIDE = Merging(4096, 4096)
START = list(range(10, 160))


def sample(prompt, completion, advantage=1.0):
    return Sample(Tokens(tuple(prompt), tuple(completion), (0.0,) * len(completion)), advantage)


# Two rows. Some stretches are shorter than the convolution's reach, and those of one depth differ by whole chunks.
SAMPLES = [sample(START, [1, 2, 3]), sample(START, [1, 5, 6, 6], -2), sample([*START, 1, 2, 3, *START], [4, 4], 0.5)]
SAMPLES += [sample([*START, 1, 2, 7], [8, 9], 2), sample(START[:70] + [6] * 7, [2], -1), sample(START[:1], [3, 3], 2)]
SAMPLES += [sample([5, 5, 5], [7, 8, 1], 3), sample([5, 5, 5], [9, 8, 1], -1)]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    """By kind: a model, and its gradient on SAMPLES by one plain row a call."""
    models = {}
    for kind in ("qwen3", "qwen3.5"):
        model = load_model(save_tiny(tmp_path_factory.mktemp(kind), kind), torch.float32)[0].train()
        for name, weight in model.named_parameters():
            if name.endswith("A_log"):  # a state that is soon forgotten would hide a start from the wrong one
                weight.data.fill_(-4)
        for tokens, advantage, _ in SAMPLES:
            logits = model(torch.tensor([tokens.prompt + tokens.completion])).logits[0, len(tokens.prompt) - 1 : -1]
            (advantage * logits.log_softmax(-1).gather(1, torch.tensor(tokens.completion)[:, None]).sum()).backward()
        models[kind] = model, [weight.grad.clone() for weight in model.parameters()]
        add_fused_lm_head(model, outputs=("log_probs", "entropy"))
        model.activation_checkpointing_enable()
    return models


def assert_plain_gradient(model, plain):
    model.zero_grad()
    batch = collate(build_rows(SAMPLES, WIDE))
    assert len(batch["ends"]) == 2
    (score(model, backbone_of(model), batch)[0] * batch["advantages"]).sum().backward()
    for weight, expected in zip(model.parameters(), plain, strict=True):
        torch.testing.assert_close(weight.grad, expected, atol=1e-3, rtol=1e-3)


def end_to_end(query, key, value, g, beta, initial_state, cu_seqlens, cu_seqlens_cpu, **options):
    """What flash-linear-attention 0.6 documents for `cu_seqlens`, and what it refuses."""
    assert len(query) == 1 and cu_seqlens[-1] == query.shape[1] and cu_seqlens.equal(cu_seqlens_cpu)
    states = [None] * (len(cu_seqlens) - 1) if initial_state is None else initial_state.split(1)
    results = [
        torch_chunk_gated_delta_rule(*(x[:, a:b] for x in (query, key, value, g, beta)), initial_state=state, **options)
        for (a, b), state in zip(pairwise(cu_seqlens.tolist()), states, strict=True)
    ]
    return torch.cat([output for output, _ in results], dim=1), torch.cat([state for _, state in results])


@pytest.fixture(params=["padded", "end to end"])
def kernel_calls(request, monkeypatch):
    calls, rule = [], torch_chunk_gated_delta_rule if request.param == "padded" else end_to_end

    def counted(kernel, *inputs, **options):
        calls.append(kernel)
        return kernel(*inputs, **options)

    monkeypatch.setattr(recurrent_tree, "_takes_any_lengths", lambda _: rule is end_to_end)
    monkeypatch.setattr(recurrent_tree, "torch_chunk_gated_delta_rule", partial(counted, rule))
    monkeypatch.setattr(recurrent_tree, "causal_conv1d_fn", partial(counted, recurrent_tree.causal_conv1d_fn))
    return calls


def test_a_call_for_each_depth_gives_the_gradient_of_plain_rows(loaded, kernel_calls):
    assert_plain_gradient(*loaded["qwen3.5"])
    assert kernel_calls


@pytest.mark.parametrize("branches", [2, 12])
def test_kernel_calls_do_not_grow_with_the_branches(loaded, kernel_calls, branches):
    model, _ = loaded["qwen3.5"]
    calls = [sample([*START, *[a] * (1 + a)], [b] * (2 + b)) for a in range(branches) for b in range(20, 20 + branches)]
    with torch.no_grad():
        score(model, backbone_of(model), collate(build_rows(calls, Merging(9999, 9999))))
    assert len(kernel_calls) == 1 + 3  # the convolution, and the depths


runs = st.lists(st.tuples(st.integers(1, 2), st.sampled_from([1, 60, 127, 128, 200])), min_size=1, max_size=3)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(runs, min_size=2, max_size=5))
def test_the_blocks_are_those_that_torch_finds_in_the_dense_mask(prompts):
    calls = [sample([token for token, length in prompt for _ in range(length)], [9]) for prompt in prompts]
    batch = collate(build_rows(calls, WIDE))
    assume("ends" in batch)
    ours, dense = tree_attention.block_mask(batch["ends"]), tree_attention.dense_mask(batch["ends"])
    size = ours.shape[-1]
    seen = torch.block_diag(*dense[:, 0], torch.eye(size - batch["ends"].numel(), dtype=torch.bool))
    assert flex.create_mask(ours.mask_mod, 1, 1, size, size, "cpu")[0, 0].equal(seen)
    theirs = flex.create_block_mask(lambda _, __, query, key: seen[query, key], 1, 1, size, size, "cpu")
    for kind in ("kv", "full_kv", "q", "full_q"):
        for name in (f"{kind}_num_blocks", f"{kind}_indices"):
            assert getattr(ours, name).equal(getattr(theirs, name))


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """torch compiles no backward pass for a CPU, but its reference for the kernel has one."""
    monkeypatch.setattr(tree_attention, "_has_flash_kernels", lambda _: True)
    monkeypatch.setattr(flex, "_validate_device", lambda *_: None)
    monkeypatch.setitem(AttentionInterface._global_mapping, "sdpa", AttentionInterface._global_mapping["sdpa"])
    tree_attention._kernel_is_sound.cache_clear()
    yield partial(monkeypatch.setattr, tree_attention, "_kernel")
    tree_attention._kernel_is_sound.cache_clear()


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
def test_block_sparse_attention_gives_the_gradient_of_plain_rows(loaded, as_on_a_gpu):
    as_on_a_gpu(lambda: flex.flex_attention)
    for model, plain in loaded.values():
        assert isinstance(tree_attention.mask_for(backbone_of(model), torch.tensor([[2, 2]])), flex.BlockMask)
        assert_plain_gradient(model, plain)


def cannot_compile(*_, **__):
    raise RuntimeError("out of resource: shared memory")


def forgets_the_branches(query, key, value, block_mask, **options):
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True, **options)


@pytest.mark.parametrize(("kernel", "cause"), [(cannot_compile, "shared memory"), (forgets_the_branches, "disagrees")])
def test_a_kernel_that_fails_or_errs_gives_way_to_the_dense_mask(loaded, as_on_a_gpu, capsys, kernel, cause):
    as_on_a_gpu(lambda: kernel)
    assert_plain_gradient(*loaded["qwen3"])
    assert_plain_gradient(*loaded["qwen3"])
    assert capsys.readouterr().err.count(cause) == 1
