"""Folds an adapter into its base model, and holds the result against the adapter."""

import gc
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import share_weights, writing
from pokecoord_rl.inference.local.model import load_model

_PROBE_TOKENS = 128
_TOLERANCE = 1e-3


def merge(adapter: str, out: Path, probe: str) -> None:
    """In float32, since bfloat16 would round away much of a small update."""
    model, tokenizer = load_model(adapter, torch.float32)
    ids = torch.tensor([tokenizer.encode(probe, add_special_tokens=False)[-_PROBE_TOKENS:]])
    expected = _logprobs(model, ids)
    with writing(out, Exception):
        model.merge_and_unload().save_pretrained(out)
        tokenizer.save_pretrained(out)
        share_weights(out)
    del model
    gc.collect()  # the two never need memory at once
    gap = float((_logprobs(AutoModelForCausalLM.from_pretrained(out), ids) - expected).abs().max())
    if not gap <= _TOLERANCE:
        raise PokecoordError(
            f"Merged, {adapter} would be another model: its log-probabilities differ by up to {gap:.3g}. "
            "Publish it without --merge."
        )


@torch.inference_mode()
def _logprobs(model: Any, ids: torch.Tensor) -> torch.Tensor:
    return model.eval()(input_ids=ids).logits.float().log_softmax(-1)
