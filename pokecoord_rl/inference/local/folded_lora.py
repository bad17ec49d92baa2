"""LoRA added into copies of the base weights, which spares a CPU the adapter's many thin products."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners import lora
from torch.nn.functional import linear


def _is_plain(layer: Any) -> bool:
    """In bf16 the sum would round most of the adapter away."""
    if type(layer) is not lora.Linear or type(layer.base_layer) is not torch.nn.Linear:
        return False
    weight, special = layer.base_layer.weight, layer.lora_variant or any(layer.lora_bias.values())
    in_use = not (layer.merged or layer.disable_adapters)
    return weight.dtype == torch.float32 and weight.is_cpu and in_use and not special


@torch.no_grad()
def _folded(layer: Any) -> torch.Tensor:
    deltas = (layer.get_delta_weight(name) for name in layer.active_adapters if name in layer.lora_A)
    return sum(deltas, layer.base_layer.weight).T.contiguous().T  # stored by column, it multiplies faster


class FoldedLora:
    """The model's own weights are never written. If the copies would take more than `room` bytes, there are none."""

    def __init__(self, model: Any, room: int) -> None:
        layers = [layer for layer in model.modules() if _is_plain(layer)]
        fits = sum(layer.base_layer.weight.nbytes for layer in layers) <= room
        self._weights = {layer: _folded(layer) for layer in layers if fits}
        self.bytes = sum(weight.nbytes for weight in self._weights.values())

    def release(self) -> None:
        self._weights.clear()

    @contextmanager
    def in_place(self) -> Iterator[None]:
        for layer, weight in self._weights.items():
            layer.forward = partial(linear, weight=weight, bias=layer.base_layer.bias)
        try:
            yield
        finally:
            for layer in self._weights:
                del layer.forward
