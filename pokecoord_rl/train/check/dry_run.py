"""What a recipe will cost, from the model's shape and a few scripted battles. No weights are loaded."""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from pokecoord_rl.base.plugins import Named
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.checkpoints import base_of
from pokecoord_rl.inference.grammar import ANY_TEXT
from pokecoord_rl.inference.local.loading import load_tokenizer
from pokecoord_rl.players.bots import SCRIPTS, Bot, talker
from pokecoord_rl.players.card import Manner
from pokecoord_rl.players.seats import Place
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.credit import find_rule
from pokecoord_rl.rl.rows import Sample, bucket, build_rows
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.train.check.findings import DryRun
from pokecoord_rl.train.check.footprint import Hardware, memory, traffic
from pokecoord_rl.train.check.pace import replies_at_once
from pokecoord_rl.train.nano import nano
from pokecoord_rl.train.nano.settings import NANO
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.train.run.warm_start import check_teacher
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.packing.forward import merging_for
from pokecoord_rl.types import Observation, Reply, Tokens

_DRAWS = 2
_GB = 1e9


class StandIn:
    """Plays as bot:talker, reads the real prompts, and is charged its limit of tokens for each reply."""

    def __init__(self, manner: Manner, tokenizer: Any, talkative: bool = False) -> None:
        """If `talkative`, it sends every message that it may, each as long as it may be."""
        self._style, self._reply_tokens = manner.style, manner.sampling.max_tokens
        self._chat, self._talkative = Chat(tokenizer, manner.sampling.thinking), talkative

    async def reply(self, obs: Observation) -> Reply:
        prompt = compose(obs, self._style)
        ids = (obs.seed % 100,) * self._reply_tokens  # versions of a turn differ from their first token
        text = "SAY" + " help" * self._reply_tokens if self._talkative and obs.may_speak else talker(obs, "none")
        return Reply(text, prompt, tokens=Tokens(self._chat.encode(prompt).ids, ids, (0.0,) * len(ids)))


def _shape(recipe: Recipe) -> tuple[Any, Any]:
    with tempfile.TemporaryDirectory() as folder:
        if recipe.model == NANO:
            nano.build(Path(folder), recipe.nano.layers, recipe.nano.width, recipe.game.seed, recipe.game.style.hints)
        name = folder if recipe.model == NANO else base_of(recipe.model) or recipe.model
        with torch.device("meta"):
            model = with_adapter(AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name)), recipe.trainer)
        return model, load_tokenizer(folder if recipe.model == NANO else recipe.model)


def _samples(credit_rule: Named, collector: RolloutCollector, policy: StandIn) -> list[Sample]:
    bot, rule = Bot(SCRIPTS["max-damage"]), find_rule(credit_rule)
    groups = [collector.group(number, dict.fromkeys(get_args(Place), policy)) for number in range(_DRAWS)]
    groups = [replace(group, foes=replace(group.foes, first=bot, second=bot)) for group in groups]
    credits = (credit for played in asyncio.run(together(map(rule, groups))) for own in played for credit in own)
    return [Sample(call.reply.tokens, 1) for credit in credits for call in credit.calls if call.reply.tokens]


def worst_case(recipe: Recipe, collector: RolloutCollector) -> tuple[list[Sample], int]:
    """Samples that make the largest pass which the recipe can come to, and that pass's tokens."""
    model, tokenizer = _shape(recipe)
    samples = _samples(
        recipe.groups.credit, collector, StandIn(recipe.game.manners["first"], tokenizer, talkative=True)
    )
    prompt, completion, logprobs, _ = max((sample.tokens for sample in samples), key=lambda tokens: len(tokens.prompt))
    grammar = None
    if (
        recipe.game.sampling.constrained
    ):  # a message is the dearest reply, since each of its tokens needs the whole head
        grammar, completion = ANY_TEXT, (tokenizer.convert_tokens_to_ids("a"),) * len(completion)
    length = len(prompt) + len(completion) - 1
    context = model.config.get_text_config().max_position_embeddings
    # A pass is filled up to batch_tokens, and a longer row goes alone. These rows share nothing.
    rows = max(1, recipe.trainer.batch_tokens // length)
    padding = prompt[-1:] * (min(context, max(length, recipe.trainer.batch_tokens // rows)) - length)
    prompts = ((row % 100, *prompt[1:], *padding) for row in range(rows))
    worst = [Sample(Tokens(own, completion, logprobs, grammar), 1) for own in prompts]
    return worst, rows * (length + len(padding))


def estimate(recipe: Recipe, collector: RolloutCollector, hardware: Hardware) -> DryRun:
    check_teacher(recipe)
    model, tokenizer = _shape(recipe)
    longest, (gpus, zero, nodes, *_) = recipe.game.sampling.max_tokens, hardware
    samples = _samples(recipe.groups.credit, collector, StandIn(recipe.game.manners["first"], tokenizer))
    rows = build_rows(samples, merging_for(model.config, recipe.trainer.batch_tokens))
    scale, pass_tokens = recipe.groups.draws_per_step / _DRAWS, worst_case(recipe, collector)[1]
    passes = len(bucket(rows, recipe.trainer.batch_tokens)) * scale / gpus
    figures = {
        "tokens in a prompt, mean": fmean(len(sample.tokens.prompt) for sample in samples),
        "tokens in the largest pass, at worst": pass_tokens,
        "replies under way at once": replies_at_once(recipe),
        "calls a step": len(samples) * scale,
        "tokens sampled a step": len(samples) * longest * scale,
        "tokens through the trainer a step": sum(len(row.ids) for row in rows) * scale,
    }
    sizes = {
        f"memory per GPU: {name}": size for name, size in memory(model, recipe.trainer, pass_tokens, hardware).items()
    }
    sizes |= {
        f"traffic a step: {name}": size for name, size in traffic(model, recipe.trainer, passes, hardware).items()
    }
    lines = [{"estimate": name, "amount": f"{amount:,.0f}"} for name, amount in figures.items()]
    lines += [{"estimate": name, "amount": f"{amount / _GB:,.1f} GB"} for name, amount in sizes.items()]
    too_much = max(size for name, size in sizes.items() if name.startswith("memory")) > hardware.card_bytes
    return {
        "prompt": tokenizer.decode(samples[0].tokens.prompt),
        "figures": lines,
        "assumptions": (
            f"For {gpus} GPU{'s' * (gpus > 1)} of {hardware.card_bytes / _GB:g} GB on {nodes} node{'s' * (nodes > 1)} "
            f"and ZeRO stage {zero}, with scripted play and every reply at its limit of {longest} tokens. "
            f"{'That does not fit. ' * too_much}Memory is arithmetic here. `pokecoord check` measures it."
        ),
    }
