"""What was asked for is what plays."""

import asyncio
import shutil

import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer, MistralConfig, Qwen3_5ForConditionalGeneration

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.local.kv_cache import Layout
from pokecoord_rl.inference.local.model import LocalModel, load_model
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.types import Prompt
from tests.inference.test_sampler import conversations, read_afresh
from tests.tiny import SHAPE, save_tiny


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("wrapped"), "qwen3.5")


def save_adapter(model, folder, targets=("q_proj",), **settings):
    torch.manual_seed(0)
    adapted = get_peft_model(model, LoraConfig(r=2, target_modules=targets, init_lora_weights=False, **settings))
    adapted.save_pretrained(folder)
    return adapted.eval()


def sampled(folder):
    model, tokenizer = load_model(str(folder), torch.float32)
    local = LocalModel(model.eval(), tokenizer)
    return asyncio.run(local.complete(Prompt("Rules.", "", (), "Question"), Sampling(max_tokens=4), 0)).tokens


@pytest.mark.parametrize(
    "settings",
    [
        {"targets": ["q_proj", "down_proj"]},
        {
            "targets": ["model.language_model.layers.1.mlp.up_proj"],
            "alpha_pattern": {"language_model.layers.1.mlp.up_proj": 64},
        },
        {"targets": ["q_proj", "lm_head"], "lora_dropout": 0.5},
    ],
)
@pytest.mark.filterwarnings("ignore:Setting `save_embedding_layers`")
def test_an_adapter_from_the_multimodal_class_plays_as_itself(wrapped, tmp_path, settings):
    own = save_adapter(Qwen3_5ForConditionalGeneration.from_pretrained(wrapped), tmp_path, **settings)
    tokens = sampled(tmp_path)
    assert tokens.logprobs == pytest.approx(read_afresh(own, tokens, 1), abs=1e-3)
    assert tokens.logprobs != pytest.approx(sampled(wrapped).logprobs, abs=1e-2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda weights: dict(list(weights.items())[1:]),
        lambda weights: weights | {"base_model.model.visual.qkv.lora_A.weight": torch.ones(2, 2)},
        lambda weights: {key.replace("layers", "blocks"): weight for key, weight in weights.items()},
        lambda weights: {key: weight[:1] for key, weight in weights.items()},
    ],
)
def test_an_adapter_that_does_not_load_whole_is_refused(base, tmp_path, damage):
    save_adapter(AutoModelForCausalLM.from_pretrained(base), tmp_path)
    save_file(damage(load_file(file := tmp_path / "adapter_model.safetensors")), tmp_path / "damaged")
    (tmp_path / "damaged").replace(file)
    with pytest.raises(PokecoordError, match="cannot be loaded whole"):
        sampled(tmp_path)


def test_an_adapter_that_the_sampler_would_pass_by_is_refused(base, tmp_path):
    config = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), config).save_pretrained(tmp_path)
    with pytest.raises(PokecoordError, match="outside the model's layers"):
        sampled(tmp_path)


def test_a_model_that_lacks_weights_is_refused(base, tmp_path):
    folder, weights = shutil.copytree(base, tmp_path / "model"), load_file(f"{base}/model.safetensors")
    del weights["model.norm.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(PokecoordError, match=r"such as model\.norm\.weight"):
        sampled(folder)


def test_an_adapters_own_template_and_vocabulary_are_used(base, tmp_path):
    save_adapter(AutoModelForCausalLM.from_pretrained(base), tmp_path)
    (tmp_path / "chat_template.jinja").write_text("Own. " + build_tokenizer().chat_template)
    assert AutoTokenizer.from_pretrained(base).decode(sampled(tmp_path).prompt).startswith("Own. ")
    tokenizer = build_tokenizer()
    tokenizer.add_tokens(["Question"])
    tokenizer.save_pretrained(tmp_path)
    assert len(tokenizer) - 1 in sampled(tmp_path).prompt
    tokenizer.add_tokens(["one too many", "and another"])
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(PokecoordError, match=f"has {len(tokenizer)} tokens"):
        sampled(tmp_path)


def test_a_sliding_window_is_kept_to_and_its_rows_do_not_branch():
    tokenizer = build_tokenizer()
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(MistralConfig(**SHAPE, vocab_size=len(tokenizer), sliding_window=8)).eval()
    for replies in conversations(LocalModel(model, tokenizer), range(3), Sampling(max_tokens=12)):
        for reply in replies:
            assert reply.tokens.logprobs == pytest.approx(read_afresh(model, reply.tokens, 1), abs=2e-4)
    assert not Layout.of(model.config).free_rows
    assert Layout.of(MistralConfig(sliding_window=None)).free_rows


@pytest.mark.parametrize(
    ("settings", "dtype", "budget", "folded"),
    [
        ({}, torch.float32, None, True),
        ({"use_rslora": True}, torch.float32, None, True),
        ({"use_dora": True}, torch.float32, None, False),
        ({"lora_bias": True}, torch.float32, None, False),
        ({}, torch.bfloat16, None, False),
        ({}, torch.float32, 0, False),
    ],
)
@pytest.mark.filterwarnings("ignore:`lora_bias=True`")
def test_lora_is_folded_only_where_that_changes_nothing(base, tmp_path, settings, dtype, budget, folded):
    save_adapter(AutoModelForCausalLM.from_pretrained(base), tmp_path, **settings)
    model, tokenizer = load_model(str(tmp_path), dtype)
    before, calls = {name: weight.clone() for name, weight in model.state_dict().items()}, []
    thin = next(module for name, module in model.named_modules() if name.endswith("lora_B.default"))
    thin.register_forward_hook(lambda *_: calls.append(1))
    local = LocalModel(model.eval(), tokenizer, budget)
    tokens = asyncio.run(local.complete(Prompt("Rules.", "", (), "Question"), Sampling(max_tokens=4), 0)).tokens
    assert bool(calls) != folded
    calls.clear()
    assert tokens.logprobs == pytest.approx(read_afresh(model, tokens, 1), abs=2e-4 if dtype == torch.float32 else 0.1)
    assert calls and all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
