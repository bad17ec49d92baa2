"""The arithmetic on memory, against the bytes that tensors really take on a small model of Qwen3.5's architecture."""

import random
import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM, Qwen3_5TextConfig

from pokecoord_rl.bench.shapes import config_of
from pokecoord_rl.inference.chat import Encoded
from pokecoord_rl.inference.local.memory import SamplingCosts, budget_within
from pokecoord_rl.inference.local.sampler import Job, Sampler
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.check.footprint import Hardware, memory, traffic
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import InProcess
from pokecoord_rl.types import Tokens

ON_THE_CPU = Hardware(overhead=0, kernels=False)


class Tally(TorchDispatchMode):
    def __init__(self, model):
        super().__init__()
        self.live, self.now, self.peak = {}, 0, 0
        self.note(list(model.parameters()))

    def note(self, values):
        for storage in (value.untyped_storage() for value in tree_leaves(values) if isinstance(value, torch.Tensor)):
            if (key := id(storage)) not in self.live:
                self.live[key] = storage.nbytes(), weakref.ref(storage, lambda _, key=key: self.forget(key))
                self.now += storage.nbytes()
        self.peak = max(self.peak, self.now)

    def forget(self, key):
        self.now -= self.live.pop(key)[0]

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.note(result := function(*arguments, **options or {}))
        return result


def small_model(width=128, linear_head=64):
    torch.manual_seed(0)
    heads = {"num_attention_heads": width // 32, "num_key_value_heads": 1, "head_dim": 32}
    heads |= {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
    heads |= {"linear_key_head_dim": linear_head, "linear_value_head_dim": linear_head}
    sizes = {"hidden_size": width, "intermediate_size": 3 * width, "num_hidden_layers": 4, "vocab_size": 512}
    return AutoModelForCausalLM.from_config(Qwen3_5TextConfig(**heads, **sizes))


@pytest.mark.parametrize(("width", "checkpointing"), [(128, False), (128, True), (256, True)])
def test_a_dry_run_is_within_15_percent_of_the_peak_of_a_step(tmp_path, width, checkpointing):
    settings = TrainerSettings(output_dir=str(tmp_path), gradient_checkpointing=checkpointing, batch_tokens=1024)
    model = with_adapter(small_model(width, width // 2), settings)
    trainer = RowTrainer(model, build_tokenizer(), grpo_config(settings), settings, InProcess(None))
    if checkpointing:
        model.activation_checkpointing_enable()
    samples = [Sample(Tokens((row,) * 497, (1,) * 16, (-6.0,) * 16), 1) for row in range(2)]
    trainer.current_gradient_accumulation_steps, optimiser = 1, trainer.create_optimizer()
    with Tally(model) as tally:
        for _ in range(2):
            trainer.learn(model, samples)
            optimiser.step()
    predicted = memory(model, settings, 1024, ON_THE_CPU)["peak while training"]
    assert predicted == pytest.approx(tally.peak, rel=0.15)


def sample_all(model, budget):
    sampling = Sampling(max_tokens=34)
    prompts = (Encoded((1,) * 10 + (n + 2,) * 30, (10, 20, 30, 40)) for n in range(24))
    jobs = [Job(prompt, sampling, frozenset(), random.Random(n)) for n, prompt in enumerate(prompts)]
    with Tally(model) as tally:
        sampler = Sampler(model, budget)
        while waiting := [job for job in jobs if not job.done]:
            sampler.advance(waiting)
    return [job.completion for job in jobs], tally.peak


def test_sampling_slows_down_to_stay_in_its_budget_which_a_dry_run_knows(tmp_path):
    settings, hardware = TrainerSettings(output_dir=str(tmp_path)), ON_THE_CPU._replace(card_bytes=36e6)
    model = small_model(linear_head=128).eval()
    weights = sum(weight.nbytes for weight in model.parameters())
    budget = budget_within(hardware.card_bytes - weights)
    (tight, peak), (roomy, unbounded_peak) = sample_all(model, budget), sample_all(model, 10**10)
    assert tight == roomy
    assert peak <= weights + budget < unbounded_peak / 2
    predicted = memory(with_adapter(model, settings), settings, 74, hardware)["peak while sampling"]
    assert predicted == pytest.approx(peak, rel=0.15)


def test_a_stretch_of_the_9b_has_52_mb_of_state():
    assert round(SamplingCosts.of(config_of("qwen3.5-9b"), 2).state / 1e6) == 52


def test_the_27b_fits_one_node_of_two_cards_and_only_two_nodes_gather_across_the_network():
    settings = load_recipe("recipes/qwen3.8-27b/grpo.yaml", {"vllm.servers": ["http://sampler"]}).trainer
    with torch.device("meta"):
        model = with_adapter(AutoModelForCausalLM.from_config(config_of("qwen3.8-27b")), settings)
    one, two = Hardware(gpus=2, zero=3), Hardware(gpus=4, zero=3, nodes=2)
    assert memory(model, settings, 5000, one)["peak while training"] < one.card_bytes
    across = [traffic(model, settings, 1, each)["weights gathered into each node"] / 1e9 for each in (one, two)]
    assert across == [0, pytest.approx(3 * 54 / 2, rel=0.01)]
