"""TRL's clipped loss, on our rows and against the sampler's log-probabilities."""

import asyncio
import math
import weakref

import pytest
import torch

from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.types import Prompt, Tokens
from tests.tiny import save_tiny

PROMPT, TOKEN = (5, 6, 7), 8


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    home = tmp_path_factory.mktemp("clipping")
    lora = {"last_layers": 1, "target_modules": ["v_proj"]}
    settings = TrainerSettings(output_dir=str(home / "run"), epsilon=0.2, epsilon_high=0.5, lora=lora)
    model, tokenizer = load_model(save_tiny(home), torch.float32)
    trainer = RowTrainer(with_adapter(model, settings), tokenizer, grpo_config(settings), settings, None)
    trainer.current_gradient_accumulation_steps = 1
    return trainer


def gradient(trainer, ratio, advantage, copies=1):
    """Of a token that is now `ratio` times as likely as when it was sampled."""
    model = trainer.model
    now = model(torch.tensor([PROMPT])).logits[0, -1].log_softmax(-1)[TOKEN].item()
    model.zero_grad()
    trainer.learn(model, [Sample(Tokens(PROMPT, (TOKEN,), (now - math.log(ratio),)), advantage)] * copies)
    return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad])


@pytest.mark.parametrize(
    ("ratio", "advantage", "pull"),
    [(1.4, 1, 1.4), (1.6, 1, 0), (0.5, 1, 0.5), (0.9, -1, -0.9), (0.7, -1, 0), (3, -1, -3), (50, -1, 0)],
)
def test_a_token_is_pushed_no_further_once_it_has_left_the_range(trainer, ratio, advantage, pull):
    plain = gradient(trainer, 1, 1)
    assert plain.norm() > 0
    torch.testing.assert_close(gradient(trainer, ratio, advantage), pull * plain, rtol=1e-3, atol=1e-5)


def test_equal_versions_are_scored_once_and_each_still_counts(trainer):
    torch.testing.assert_close(gradient(trainer, 1, 1, copies=5), gradient(trainer, 1, 1))


def test_only_the_last_layers_are_adapted(trainer):
    trained = [name for name, weight in trainer.model.named_parameters() if weight.requires_grad]
    assert {name.split(".layers.")[1][0] for name in trained} == {"1"}


def test_the_samplers_memory_is_freed_before_the_update(trainer):
    with trainer.local_model() as model:
        asyncio.run(model.complete(Prompt("Rules.", "", (), "Question"), Sampling(max_tokens=3), 0))
        held = [
            weakref.ref(model.sampler._scratch),
            weakref.ref(next(iter(model.sampler._cache._segments.values())).keys_values),
        ]
    assert [each() for each in held] == [None, None]
