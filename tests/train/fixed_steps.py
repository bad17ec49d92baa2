"""Trains on fixed samples by plain SGD without clipping, so that a step's change in the adapter is its gradient."""

import random
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import Trainer

from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.masks import Constraint, masks_of
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import InProcess, Played
from pokecoord_rl.types import Replies, Tokens

# For each step, the rows of the first rank and of the second.
ROWS = [(5, 2), (0, 3), (0, 0), (1, 4)]
PROBE = torch.arange(5, 25)[None]


def _sample(rng):
    prompt, completion = (tuple(rng.choices(range(5, 200), k=rng.randint(*size))) for size in ((8, 20), (1, 6)))
    return Sample(Tokens(prompt, completion, (-7.0,) * len(completion)), rng.gauss(0, 5))


def _constrained(sample, masks, rng):
    """A random reply of the grammar in place of its own. Half have few tokens to choose from at any place."""
    constraint, ids = Constraint(masks, Replies(("CHOOSE 1", "CHOOSE 2"), rng.choice([None, "SAY "])), 5), []
    while not (ids and constraint.ends(ids)):
        ids.append(rng.choice(list(filter(constraint.after(ids).allows, range(masks.end + 1)))))
    return Sample(Tokens(sample.tokens.prompt, tuple(ids), (-3.0,) * len(ids), constraint.grammar), sample.advantage)


class _Fixed(InProcess):
    def batch(self, trainer, steps):
        (step,) = steps
        rng = random.Random(step)
        shares = [[_sample(rng) for _ in range(count)] for count in ROWS[step]]
        # Only the first rank's rows branch, so the ranks take different paths through a recurrent layer.
        shares[0] += [Sample(_sample(rng).tokens._replace(prompt=one.tokens.prompt), 1.0) for one in shares[0]]
        if trainer.settings.sampling.constrained:
            shares = [[_constrained(one, masks_of(trainer.processing_class), rng) for one in own] for own in shares]
        # Ranks then have different seats in one pass, and in the second step only the second seat has tokens.
        shares = [[one._replace(place=rank or n % 2) for n, one in enumerate(shares[rank])] for rank in (0, 1)]
        own = shares[trainer.args.process_index] if trainer.args.world_size > 1 else shares[0] + shares[1]
        return Played([Experience(own)], step - 1, 0)  # as if stale, since no sampler drew them


class _Copies(TorchDispatchMode):
    """Counts the numbers in the tensors that are copied, or made to gather into."""

    numbers = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if operation.overloadpacket.__name__ in ("clone", "_to_copy", "empty"):
            self.numbers += result.numel()
        return result


def _copied_by(save, *arguments):
    with _Copies() as copies:
        save(*arguments)
    return copies.numbers


def train(model, out, constrained=False, adapters="shared"):
    keys = {"max_steps": len(ROWS), "save_steps": 1, "learning_rate": 0.01, "max_grad_norm": 0, "batch_tokens": 30}
    keys |= {"epsilon": 0.999, "epsilon_high": 1000, "gradient_checkpointing": True, "lora": {"r": 4, "alpha": 8}}
    settings = TrainerSettings(output_dir=str(out), sampling={"constrained": constrained}, adapters=adapters, **keys)
    arguments = grpo_config(settings)
    arguments.optim = "sgd"
    policy, tokenizer = load_model(model, torch.float32)
    policy, noise = with_adapter(policy, settings), torch.Generator().manual_seed(0)
    for name, weight in policy.named_parameters():
        if "lora_" in name:  # with the usual B of zero, A would get no gradient
            weight.data.normal_(0, 0.05, generator=noise)
    trainer = RowTrainer(policy, tokenizer, arguments, settings, _Fixed(None))
    if plugin := trainer.accelerator.state.deepspeed_plugin:  # or weights this small would never be gathered in step
        plugin.deepspeed_config["zero_optimization"]["stage3_param_persistence_threshold"] = 0
    trainer.save_model(str(Path(out) / "checkpoint-0"))
    trainer.train()
    assert not any(getattr(weight, "ds_persist", False) for weight in policy.parameters())
    with trainer.source.policy(trainer), torch.no_grad():
        base = {name: weight.clone() for name, weight in policy.named_parameters() if "lora_" not in name}
        found = {"logprobs": policy(PROBE).logits.log_softmax(-1), "base": base}
    found["copied to publish"] = _copied_by(trainer.save_adapters, Path(out) / "published")
    found["copied by transformers"] = _copied_by(Trainer.save_model, trainer, str(Path(out) / "stock"), True)
    engine = trainer.model_wrapped
    found["ranks"] = arguments.world_size
    found["zero"] = engine.zero_optimization_stage() if trainer.is_deepspeed_enabled else 0
    torch.save(found, Path(out) / f"rank-{arguments.process_index}.pt")
