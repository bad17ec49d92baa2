"""Loads a model for training, and puts a LoRA adapter on it."""

import os
from typing import Any

import torch
from accelerate import PartialState
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.tuners_utils import BaseTunerLayer
from transformers import set_seed

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.progress import working
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.train.trainer.settings import TrainerSettings, head_refused


def load_trainable(name: str, bf16: bool) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    with working(f"loading {name}", PartialState().is_main_process):
        return load_model(name, torch.bfloat16 if bf16 else torch.float32, trainable=True)


def with_adapter(model: Any, settings: TrainerSettings) -> Any:
    """A model that comes with an adapter goes on training it."""
    adapted = model if isinstance(model, PeftModel) else _with_new_adapter(model, settings)
    if isinstance(head := adapted.get_output_embeddings(), BaseTunerLayer):
        name = next(name for name, module in adapted.named_modules() if module is head)
        raise head_refused(name.rpartition(".")[2], brought=adapted is model)
    return adapted


def _with_new_adapter(model: Any, settings: TrainerSettings) -> Any:
    set_seed(settings.seed)
    lora, layers = settings.lora, range(model.config.get_text_config().num_hidden_layers)
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.r,
        lora_alpha=lora.alpha,
        target_modules=lora.target_modules or "all-linear",
        layers_to_transform=list(layers[-lora.last_layers :]) if lora.last_layers else None,
    )
    try:
        # DeepSpeed needs one type for all weights, and keeps its own full-precision copy.
        return get_peft_model(model, config, autocast_adapter_dtype=not _deepspeed())
    except ValueError as error:
        raise PokecoordError(f"lora.target_modules: {str(error).splitlines()[0]}") from None


def _deepspeed() -> bool:
    return os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"
