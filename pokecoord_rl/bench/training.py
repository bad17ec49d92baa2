"""The trainer's rows against one padded row a call with logits everywhere."""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from trl.trainer.utils import add_fused_lm_head

from pokecoord_rl.rl.rows import Sample, bucket, build_rows
from pokecoord_rl.train.trainer.packing.forward import backbone_of, collate, merging_for, score

_BATCH_TOKENS = 8192


def trainable(model: Any) -> Any:
    add_fused_lm_head(model, outputs=("log_probs", "entropy"))
    model.activation_checkpointing_enable()
    return get_peft_model(model, LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)).train()


def take_gradient(model: Any) -> torch.Tensor:
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad]).cpu()
    model.zero_grad()
    return gradient


def with_rows(model: Any, samples: Sequence[Sample]) -> torch.Tensor:
    for rows in bucket(build_rows(samples, merging_for(model.config, _BATCH_TOKENS)), _BATCH_TOKENS):
        batch = {name: tensor.to(model.device) for name, tensor in collate(rows).items()}
        (score(model, backbone_of(model), batch)[0] * batch["advantages"]).sum().backward()
    return take_gradient(model)


def with_padded_calls(model: Any, samples: Sequence[Sample]) -> torch.Tensor:
    """Calls in the order of play, as many at once as the same token budget allows."""
    size = max(1, _BATCH_TOKENS // max(len(tokens.prompt + tokens.completion) for tokens, _, _ in samples))
    for start in range(0, len(samples), size):
        chunk = samples[start : start + size]
        ids = torch.zeros(len(chunk), max(len(t.prompt + t.completion) for t, _, _ in chunk), dtype=torch.long)
        weights = torch.zeros(ids.shape)
        for row, (tokens, advantage, _) in enumerate(chunk):
            whole = tokens.prompt + tokens.completion
            ids[row, : len(whole)] = torch.tensor(whole)
            weights[row, len(tokens.prompt) : len(whole)] = advantage
        ids, weights = ids.to(model.device), weights.to(model.device)
        logits = model(input_ids=ids, use_cache=False).logits[:, :-1]
        (logits.float().log_softmax(-1).gather(2, ids[:, 1:, None])[..., 0] * weights[:, 1:]).sum().backward()
    return take_gradient(model)
