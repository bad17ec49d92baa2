"""Other weights for a model's adapter, so that one copy of a base model can play as several."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peft import get_peft_model_state_dict
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.checkpoints import ADAPTER_WEIGHTS

DEFAULT = "default"
"""peft's name for the adapter that a model was loaded with."""


def adapter_weights(model: Any, adapter: str = DEFAULT) -> dict[str, Tensor]:
    """The model's own tensors, under the names that they have in a file."""
    return get_peft_model_state_dict(model, model.state_dict(keep_vars=True), adapter, save_embedding_layers=False)


def saved_weights(model: Any, folder: str | Path) -> dict[str, Tensor]:
    """Of an adapter with the shape of the model's own."""
    path, own = Path(folder) / ADAPTER_WEIGHTS, adapter_weights(model)
    try:
        saved = load_file(path)
    except (OSError, SafetensorError):
        raise PokecoordError(f"{path} is missing or damaged. Restore it.") from None
    if unlike := [name for name, weight in own.items() if name not in saved or saved[name].shape != weight.shape]:
        raise PokecoordError(f"{path} lacks {unlike[0]}, or has it in another shape. Restore it.")
    return {name: saved[name].to(weight.device, weight.dtype) for name, weight in own.items()}


class OtherWeights:
    """They add no module to the model, so DDP and DeepSpeed need not know of them."""

    def __init__(self, model: Any, weights: Mapping[str, Tensor]) -> None:
        self._pairs = [(own, weights[name]) for name, own in adapter_weights(model).items()]

    @contextmanager
    def in_place(self) -> Iterator[None]:
        kept = [own.data for own, _ in self._pairs]
        try:
            for own, other in self._pairs:
                own.data = other.data
            yield
        finally:
            for (own, _), data in zip(self._pairs, kept, strict=True):
                own.data = data
