"""Copies what a model needs to be played. Files are taken by name, so that no training state comes along."""

import shutil
from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.inference.checkpoints import ADAPTER_CONFIG, base_of
from pokecoord_rl.report.public_names import cached_model, is_a_path

BASE = "base"
_WEIGHTS = ("*.safetensors", "*.safetensors.index.json")
_OLDER_WEIGHTS = ("pytorch_model*.bin", "pytorch_model.bin.index.json")
_CONFIGS = ("config.json", "generation_config.json", "*processor_config.json", ADAPTER_CONFIG, "tokenizer_config.json")
_TOKENIZER = ("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt", "*_tokens*.json", "chat_template.*")
_TERMS = ("LICENSE*", "NOTICE*")
MODEL_FILES = (*_WEIGHTS, *_OLDER_WEIGHTS, *_CONFIGS, *_TOKENIZER)


class Base(NamedTuple):
    """The model under an adapter."""

    hub_id: str | None
    revision: str | None = None
    folder: Path | None = None
    """If the hub is not known to have it."""


def base_under(model: str) -> Base | None:
    if not (base := base_of(model)):
        return None
    if not Path(base).is_dir():
        return Base(base)
    return Base(*cached) if (cached := cached_model(base)) else Base(None, folder=Path(base))


def copy_model(source: Path, out: Path) -> None:
    older = () if any(source.glob(_WEIGHTS[0])) else _OLDER_WEIGHTS
    _copy(source, out, (*_WEIGHTS, *older, *_CONFIGS, *_TOKENIZER, *_TERMS))
    forget_paths(out)


def copy_terms(source: Path, out: Path) -> None:
    _copy(source, out, _TERMS)


def _copy(source: Path, out: Path, patterns: tuple[str, ...]) -> None:
    out.mkdir(exist_ok=True)
    for path in (path for pattern in patterns for path in source.glob(pattern) if path.is_file()):
        shutil.copyfile(path, out / path.name)


def forget_paths(folder: Path) -> None:
    """The libraries note where they loaded a model and its tokenizer from."""
    for path in (path for pattern in _CONFIGS for path in folder.glob(pattern)):
        write_json(path, _without_paths(read_json(path)))


def _without_paths(config: object) -> object:
    if not isinstance(config, dict):
        return config
    return {
        key: _without_paths(value)
        for key, value in config.items()
        if not (key.endswith("name_or_path") or (key.endswith("_file") and is_a_path(str(value))))
    }


def name_base(adapter: Path, name: str, revision: str | None) -> None:
    config = read_json(adapter / ADAPTER_CONFIG)
    named = {"base_model_name_or_path": name, "revision": revision or config.get("revision")}
    write_json(adapter / ADAPTER_CONFIG, config | named)
