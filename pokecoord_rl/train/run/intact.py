"""Finds checkpoints that have been edited or damaged, before a run resumes from one or evaluates it."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from safetensors import SafetensorError, safe_open

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.inference.checkpoints import ADAPTER_CONFIG, ADAPTER_WEIGHTS, base_of, first_of, seats_of
from pokecoord_rl.train.trainer.settings import Lora

_SCALING = ("r", "lora_alpha", "use_rslora", "use_dora", "rank_pattern", "alpha_pattern")


def require_intact(checkpoints: Sequence[Path], model: str, lora: Lora) -> None:
    own = {"r": lora.r, "lora_alpha": lora.alpha}
    # A run that goes on with an adapter has that adapter's shape, whatever the recipe's `lora` says.
    expected = _scaling(Path(first_of(model))) if base_of(model) else own
    for checkpoint in checkpoints:
        for adapter in _adapters(checkpoint):
            if (adapter / ADAPTER_CONFIG).exists() and (changed := differences(_scaling(adapter), expected)):
                _refuse(checkpoint, adapter / ADAPTER_CONFIG, f"has been edited: its {'; '.join(changed)}")
    for last in checkpoints[-1:]:
        for adapter in _adapters(last):
            try:
                safe_open(adapter / ADAPTER_WEIGHTS, "numpy")
            except (OSError, SafetensorError):
                _refuse(last, adapter / ADAPTER_WEIGHTS, "is missing or damaged")
        for path in [*last.glob("*.pt"), *last.glob("*.pth")]:
            if not zipfile.is_zipfile(path):
                _refuse(last, path, "is damaged")
        for path in last.glob("*.json"):
            try:
                read_json(path)
            except PokecoordError:
                _refuse(last, path, "is damaged")


def _adapters(checkpoint: Path) -> list[Path]:
    return [Path(seat) for seat in seats_of(str(checkpoint))] or [checkpoint]


def _scaling(adapter: Path) -> dict[str, Any]:
    config = read_json(adapter / ADAPTER_CONFIG)
    return {key: config[key] for key in _SCALING if config.get(key)}


def _refuse(checkpoint: Path, path: Path, fault: str) -> NoReturn:
    raise PokecoordError(f"{path} {fault}. Restore it, or delete {checkpoint.name} to go on without that checkpoint.")
