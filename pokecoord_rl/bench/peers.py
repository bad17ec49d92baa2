"""The rows against what a user would otherwise pick: stock TRL and vLLM, on a recipe's own model and forked turns."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, get_args

import torch
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from trl import GRPOTrainer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.gpus import share_out
from pokecoord_rl.bench.timing import Line, line, timed
from pokecoord_rl.bench.training import take_gradient
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.local.model import LocalModel
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.inference.vllm.client import VllmModel, VllmServer
from pokecoord_rl.inference.vllm.process import VllmProcess
from pokecoord_rl.players.bots import SCRIPTS
from pokecoord_rl.players.seats import Place
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.credit import find_rule
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.train.run.recipe import Recipe, load_recipe
from pokecoord_rl.train.run.serving import serving
from pokecoord_rl.train.trainer.adapter import load_trainable, with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import InProcess
from pokecoord_rl.types import Credit, Observation, Reply, Tokens

_TEACHERS = {"facts": "random", "brief": "novice", "compact": "babbler", "full": "random"}


@dataclass(frozen=True)
class _Explorer:
    """Replies at random, so that versions of a turn share no more than an untrained policy's do."""

    style: Style
    chat: Chat

    async def reply(self, obs: Observation) -> Reply:
        style = self.style
        prompt, ids = compose(obs, style), self.chat.completion(SCRIPTS[_TEACHERS[style.wording]](obs, style.hints))
        return self.chat.reply(prompt, Tokens(self.chat.encode(prompt).ids, ids, (0.0,) * len(ids)))


def _forked_draws(recipe: Recipe, tokenizer: Any, draws: int) -> list[list[Credit]]:
    policy = dict.fromkeys(
        get_args(Place), _Explorer(recipe.game.style, Chat(tokenizer, recipe.game.sampling.thinking))
    )
    with RolloutCollector(recipe.game, recipe.groups) as collector:
        collector.load_players()
        groups = [collector.group(number, policy) for number in range(draws)]
        played = asyncio.run(together(map(find_rule(recipe.groups.credit), groups)))
    return [[credit for comparison in comparisons for credit in comparison] for comparisons in played]


def _load(recipe: Recipe) -> tuple[Any, Any]:
    model, tokenizer = load_trainable(recipe.model, recipe.trainer.bf16)
    return model.to("cuda" if torch.cuda.is_available() else "cpu"), tokenizer


def trainers(model: Any, tokenizer: Any, settings: TrainerSettings) -> tuple[GRPOTrainer, RowTrainer]:
    """Both on the one model, with a ratio of 1 to the sampler whatever the samples say."""
    arguments, model = grpo_config(settings), with_adapter(model, settings)
    prompts = Dataset.from_dict({"prompt": [""] * 2})
    stock = GRPOTrainer(model, lambda **_: [], arguments, prompts, processing_class=tokenizer)
    ours = _OnPolicy(model, tokenizer, arguments, settings, InProcess(lambda *_: []))
    stock.current_gradient_accumulation_steps = ours.current_gradient_accumulation_steps = 1
    if settings.gradient_checkpointing:
        model.activation_checkpointing_enable()
    return stock, ours


class _OnPolicy(RowTrainer):
    def _loss_inputs(self, *arguments: Any) -> dict[str, torch.Tensor]:
        return {key: value for key, value in super()._loss_inputs(*arguments).items() if key != "old_per_token_logps"}


def with_stock_trl(trainer: GRPOTrainer, samples: Sequence[Sample], batch_tokens: int) -> torch.Tensor:
    """A padded row for each reply. Rows of like length go together, which spares it most of the padding."""
    ordered = sorted(samples, key=lambda sample: len(sample.tokens.prompt))
    size = max(1, batch_tokens // len(ordered[-1].tokens.prompt))
    trainer.model.train()
    for start in range(0, len(ordered), size):
        chunk = ordered[start : start + size]
        inputs = {
            "advantages": torch.tensor([sample.advantage for sample in chunk]),
            "num_items_in_batch": torch.tensor(float(sum(len(sample.tokens.completion) for sample in samples))),
        }
        for part, side in (("prompt", "left"), ("completion", "right")):
            ids = [torch.tensor(getattr(sample.tokens, part)) for sample in chunk]
            inputs[f"{part}_ids"] = pad_sequence(ids, True, padding_side=side)
            inputs[f"{part}_mask"] = pad_sequence(list(map(torch.ones_like, ids)), True, padding_side=side)
        on_device = {name: tensor.to(trainer.args.device) for name, tensor in inputs.items()}
        trainer.accelerator.backward(trainer.compute_loss(trainer.model, on_device))
    return take_gradient(trainer.model)


def with_our_trainer(trainer: RowTrainer, samples: Sequence[Sample]) -> torch.Tensor:
    trainer.learn(trainer.model, samples)
    return take_gradient(trainer.model)


def trl(recipe: Recipe, repeats: int) -> Iterator[Line]:
    """Each repeat is one draw. The KL term is left out of both, and so is a constraint, which stock TRL lacks."""
    with tempfile.TemporaryDirectory() as scratch:
        recipe = load_recipe(recipe.model_dump(), {"output_dir": scratch, "beta": 0, "sampling.constrained": False})
        model, tokenizer = _load(recipe)
        stock, ours = trainers(model, tokenizer, recipe.trainer)
    draws = [
        [Sample(call.reply.tokens, advantage) for calls, advantage in credits for call in calls if call.reply.tokens]
        for credits in _forked_draws(recipe, tokenizer, repeats)
    ]
    with_our_trainer(ours, draws[0][:1])  # the first pass is slow
    times, gaps = [], []
    for samples in draws:
        plain, plain_seconds = timed(partial(with_stock_trl, stock, samples, recipe.trainer.batch_tokens))
        own, our_seconds = timed(partial(with_our_trainer, ours, samples))
        times.append((plain_seconds, our_seconds))
        gaps.append(float(torch.dist(own, plain) / plain.norm().clamp(min=1e-12)))
    if max(gaps) > (0.1 if recipe.trainer.bf16 else 0.01):
        raise PokecoordError(f"Our gradient differs from stock TRL's by {max(gaps):.1%}.")
    yield line(
        f"Training on a draw's forked turns, against stock TRL (gradients within {max(gaps):.0e})", "s", times, 4
    )


def _seconds_a_reply(model: Model, sampling: Sampling, credits: Sequence[Credit]) -> float:
    prompts = [call.reply.asked for credit in credits for call in credit.calls if call.reply.prompt]
    replies = (model.complete(prompt, sampling, seed) for seed, prompt in enumerate(prompts))
    return timed(lambda: asyncio.run(together(replies)))[1] / len(prompts)


def vllm(recipe: Recipe, repeats: int) -> Iterator[Line]:
    """Each repeat is one step's prompts, all asked at once of the model without an adapter."""
    (model, tokenizer), size = _load(recipe), recipe.groups.draws_per_step
    draws, local = _forked_draws(recipe, tokenizer, 1 + repeats * size), LocalModel(model.eval(), tokenizer)
    steps = [draws[0][:1], *([c for own in draws[1 + n * size :][:size] for c in own] for n in range(repeats))]
    cards = share_out(1)
    flags, sampling = serving(recipe.model, recipe.game, recipe.trainer, cards.shared).flags, recipe.game.sampling
    with (
        tempfile.TemporaryDirectory() as scratch,
        VllmProcess(recipe.model, flags, cards.sampling, Path(scratch) / "vllm.log") as process,
        closing(VllmServer(process.url, recipe.trainer.vllm.concurrency, key=process.key)) as server,
    ):
        served = VllmModel(server, recipe.model, local.chat(sampling.thinking))
        _warm_up, *times = [
            (_seconds_a_reply(served, sampling, s), _seconds_a_reply(local, sampling, s)) for s in steps
        ]
    yield line("A reply from the sampler in process, against vLLM", "s", times, 1)
