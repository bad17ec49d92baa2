"""Finds a model's weights, and tells them apart, without loading them."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json

CARD = "pokecoord.json"
ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
SEATS = ("first", "second")
"""The subfolders of a checkpoint that has a model for each seat."""
_WEIGHTS = ("*.safetensors", "pytorch_model.bin")
_FINGERPRINT_BYTES = 1 << 20


def seats_of(model: str) -> tuple[str, ...]:
    """The folder of each seat, if `model` has one for each. Each is a checkpoint of its own."""
    folder = Path(model)
    is_one = (folder / ADAPTER_CONFIG).is_file() or (folder / "config.json").is_file()
    if is_one or not any((folder / seat).is_dir() for seat in SEATS):
        return ()
    return tuple(str(folder / seat) for seat in SEATS)


def first_of(model: str) -> str:
    """The model that takes the first seat."""
    return next(iter(seats_of(model)), model)


def base_of(model: str) -> str | None:
    """The model under an adapter; None if `model` is not an adapter."""
    model = first_of(model)
    config = Path(model) / ADAPTER_CONFIG
    if not config.is_file():
        return None
    card = Path(model) / CARD
    remembered = card.is_file() and read_json(card).get("base")
    base = remembered or read_json(config)["base_model_name_or_path"]
    # Without a card, `./` is as peft has it: from the working folder.
    is_relative = base.startswith(("..", "./") if remembered else "..")
    return str((Path(model).resolve() / base).resolve()) if is_relative else base


def differ_only_in_weights(first: str, second: str) -> bool:
    """Whether both are adapters of one shape on one base model."""

    def shape(folder: str) -> dict[str, Any]:
        config = read_json(Path(folder) / ADAPTER_CONFIG)  # peft writes its sets as lists, in any order
        return {key: sorted(value, key=str) if isinstance(value, list) else value for key, value in config.items()}

    return base_of(first) is not None and base_of(first) == base_of(second) and shape(first) == shape(second)


def _config_file(model: str) -> Path:
    model = base_of(model) or first_of(model)
    if Path(model).is_dir():
        if not (Path(model) / "config.json").is_file():
            raise PokecoordError(f"{model} is not a model or a checkpoint: it has no config.json.")
        return Path(model) / "config.json"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "config.json")
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, "config.json"))
    except Exception as error:  # the hub's client has no common base class for its errors
        cause = "is not in the cache, and HF_HUB_OFFLINE is set" if _offline() else "could not be fetched from the hub"
        raise PokecoordError(
            f"Model {model!r} is not a folder and {cause} ({type(error).__name__}). "
            "Check the name, or run `pokecoord setup` where there is internet."
        ) from None


def _offline() -> bool:
    from huggingface_hub import is_offline_mode

    return is_offline_mode()


def require(model: str) -> None:
    """Fails in one line unless `model` is a model folder, an adapter on one, or on the hub."""
    for each in seats_of(model) or [model]:
        if each != model and not Path(each).is_dir():
            raise PokecoordError(f"{model} has a model for each seat, but {each} is missing.")
        _config_file(each)


def read_config(model: str) -> dict[str, Any]:
    return read_json(_config_file(model))


def require_weights(model: str) -> bool:
    """Fails unless all of them are here, or can be fetched. Returns whether they are here."""
    home, base = _config_file(model).parent, base_of(model) or model
    shards = {name for index in home.glob("*.index.json") for name in read_json(index)["weight_map"].values()}
    here = all((home / name).exists() for name in shards) if shards else any(map(any, map(home.glob, _WEIGHTS)))
    if not here and (Path(base).is_dir() or _offline()):
        raise PokecoordError(
            f"Some of the weights of {base} are not in {home}. Run `pokecoord setup` where there is internet."
        )
    return here


def fingerprint(model: str) -> str | None:
    """Tells a folder's weights from others that were there before. None for a model on the hub."""
    if not Path(model).is_dir():
        return None
    if seats := seats_of(model):
        return sha256(str(list(map(fingerprint, seats))).encode()).hexdigest()[:16]
    digest = sha256()
    for path in sorted(Path(model).glob("*.safetensors")):
        with path.open("rb") as weights:
            weights.seek(max(0, path.stat().st_size - _FINGERPRINT_BYTES))
            digest.update(weights.read())
    base = base_of(model)
    digest.update((fingerprint(base) or base if base else "").encode())
    return digest.hexdigest()[:16]
