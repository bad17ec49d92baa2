"""Loads a model, its adapter and their tokenizer. Whatever would play as something else is refused."""

import re
from pathlib import Path
from typing import Any

from peft import PeftConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.inference.checkpoints import base_of, first_of

_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "vocab.json")
_WRAPPER = "language_model"
_UNWRAPPED = {
    rf"^(?:model\.{_WRAPPER}|{_WRAPPER}\.model)\.": "model.",
    rf"^{_WRAPPER}\.": "",
}
"""From a module's name in a multimodal class to its name in the text model."""
_OUTSIDE_THE_LAYERS = ("XLORA", "POLY")


def _first_words(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def load_base(name: str, **options: Any) -> Any:
    # On a GPU, transformers would otherwise fetch kernels from the hub, and raise on a node without internet.
    options |= {"use_kernels": False}
    try:
        model, report = AutoModelForCausalLM.from_pretrained(name, output_loading_info=True, **options)
    except (OSError, ValueError) as error:
        raise PokecoordError(f"Cannot load {name}: {str(error).splitlines()[0]}") from None
    if missing := report["missing_keys"]:
        raise PokecoordError(f"{name} lacks {len(missing)} weights, such as {min(missing)}, which would be random.")
    return model


def _template_in(folder: Path) -> Any:
    if (folder / "chat_template.jinja").is_file():
        return (folder / "chat_template.jinja").read_text(encoding="utf-8")
    files = (folder / "chat_template.json", folder / "tokenizer_config.json")
    found = next(filter(None, (read_json(file).get("chat_template") for file in files if file.is_file())), None)
    return {each["name"]: each["template"] for each in found} if isinstance(found, list) else found


def load_tokenizer(name: str) -> Any:
    """An adapter's own vocabulary and chat template, where it has them."""
    name = first_of(name)
    base, folder = base_of(name), Path(name)
    source = base if base and not any((folder / file).is_file() for file in _VOCABULARIES) else name
    try:
        tokenizer = AutoTokenizer.from_pretrained(source)
        if base:
            own = _template_in(folder) or tokenizer.chat_template
            tokenizer.chat_template = own or AutoTokenizer.from_pretrained(base).chat_template
    except (OSError, ValueError) as error:
        raise PokecoordError(f"Cannot load the tokenizer of {source}: {_first_words(error)}") from None
    return tokenizer


def _unwrapped(module: str) -> str:
    for pattern, replacement in _UNWRAPPED.items():
        module = re.sub(pattern, replacement, module)
    return module


def _unwrap(config: Any) -> None:
    for key in ("target_modules", "exclude_modules", "modules_to_save"):
        if isinstance(names := getattr(config, key, None), list | set):
            setattr(config, key, type(names)(map(_unwrapped, names)))
    for key in ("rank_pattern", "alpha_pattern"):
        if values := getattr(config, key, None):
            setattr(config, key, {_unwrapped(module): value for module, value in values.items()})
            if any(_WRAPPER in module for module in getattr(config, key)):
                raise ValueError(f"its {key} names modules of the multimodal class")


def under_adapter(model: Any, folder: str, trainable: bool) -> Any:
    """One that was saved from the model's multimodal class is renamed to fit the text model."""
    unwraps = not any(_WRAPPER in name for name, _ in model.named_modules())
    try:
        config = PeftConfig.from_pretrained(folder)
        activated = getattr(config, "alora_invocation_tokens", None)
        if config.is_prompt_learning or activated or config.peft_type in _OUTSIDE_THE_LAYERS:
            raise ValueError("this kind works outside the model's layers, which are all that the sampler runs")
        if unwraps:
            _unwrap(config)
        return PeftModel.from_pretrained(
            model,
            folder,
            config=config,
            is_trainable=trainable,
            autocast_adapter_dtype=trainable,
            key_mapping=_UNWRAPPED if unwraps else None,
            strict_adapter_check="error",
        )
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise PokecoordError(
            f"The adapter {folder} cannot be loaded whole onto {model.name_or_path}: {_first_words(error)}. "
            "Check its base model, or merge it into that model and play the result."
        ) from None
