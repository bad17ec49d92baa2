"""Loads a model for training, and puts LoRA adapters on it: one for the team, or one for each seat."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from accelerate import PartialState
from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from peft.tuners.tuners_utils import BaseTunerLayer
from transformers import set_seed

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.progress import working
from pokecoord_rl.inference.checkpoints import SEATS, seats_of
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.local.other_weights import DEFAULT, adapter_weights, saved_weights
from pokecoord_rl.train.trainer.settings import TrainerSettings, head_refused

_TRAINED = (DEFAULT, SEATS[1])
_REFERENCES = ("ref", "frozen")
"""By seat, the copies that the KL term is measured from. TRL makes the first."""


def load_trainable(name: str, bf16: bool) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    with working(f"loading {name}", PartialState().is_main_process):
        model, tokenizer = load_model(name, torch.bfloat16 if bf16 else torch.float32, trainable=True)
    if seats_of(name):
        _add_copy(model, DEFAULT, _TRAINED[1])
        load_seats(model, name)
    return model, tokenizer


def with_adapter(model: Any, settings: TrainerSettings) -> Any:
    """A model that comes with an adapter goes on training it. Two seats that it does not tell apart start alike."""
    adapted = model if isinstance(model, PeftModel) else _with_new_adapter(model, settings)
    if isinstance(head := adapted.get_output_embeddings(), BaseTunerLayer):
        name = next(name for name, module in adapted.named_modules() if module is head)
        raise head_refused(name.rpartition(".")[2], brought=adapted is model)
    if settings.adapters == "per-seat" and len(trained_adapters(adapted)) == 1:
        _add_copy(adapted, DEFAULT, _TRAINED[1])
    return adapted


def trained_adapters(model: Any) -> list[str]:
    """One name, or one for each seat."""
    return [name for name in _TRAINED if name in model.peft_config]


def reference_adapters(model: Any) -> list[str]:
    return [name for name in _REFERENCES if name in model.peft_config]


def complete_references(model: Any) -> None:
    """After TRL has made its own, if the run has a KL term."""
    if reference_adapters(model) and len(trained_adapters(model)) > 1:
        _add_copy(model, _TRAINED[1], _REFERENCES[1])


def load_seats(model: Any, checkpoint: str) -> None:
    for adapter, folder in zip(_TRAINED, seats_of(checkpoint), strict=True):
        saved = saved_weights(model, folder)
        for name, weight in adapter_weights(model, adapter).items():
            weight.data.copy_(saved[name])


@contextmanager
def answering(model: Any, adapters: Sequence[str], place: int) -> Iterator[None]:
    """Within it, the model computes what the one of `adapters` that belongs to this seat does.

    The other seat's runs too, at a scale of zero, so its gradient is exactly zero. DDP and ZeRO need every rank to run
    the same modules in every pass, whichever seat its rows are from.
    """
    if list(adapters) == [DEFAULT]:
        yield
        return
    idle = adapters[1 - place] if len(adapters) > 1 else None
    layers = [module for module in model.modules() if isinstance(module, LoraLayer)] if idle else []
    model.base_model.set_adapter(list(adapters))
    try:
        for layer in layers:
            layer.set_scale(idle, 0)
        yield
    finally:
        for layer in layers:
            layer.set_scale(idle, 1)
        _rest(model)


def _rest(model: Any) -> None:
    """Between passes only the first adapter is active, and every seat's is trainable."""
    model.set_adapter(DEFAULT)
    model.set_requires_grad(trained_adapters(model))


def _add_copy(model: Any, source: str, name: str) -> None:
    plain = deepcopy(model.peft_config[source])
    plain.init_lora_weights = True  # some other ways change the base model's weights
    model.add_adapter(name, plain)
    model.peft_config[name] = deepcopy(model.peft_config[source])
    weights = adapter_weights(model, source)
    for key, weight in adapter_weights(model, name).items():
        weight.data = weights[key].data.clone()
    _rest(model)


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
