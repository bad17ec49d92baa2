"""The value model: a side's chance of winning from a position, as a logistic function of `env/features.js`."""

from pathlib import Path
from typing import Literal

from pokecoord_rl.config import Settings, validate
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.files import read_json

BUILTIN = "builtin"
_BUILTIN_FILE = Path(__file__).with_name("value_model.json")


class ValueModel(Settings):
    format_version: Literal[1] = 1
    fitted_on: str = ""
    weights: dict[str, tuple[float, float]]
    """By feature: its weight while all Pokémon are unhurt, and as the last HP runs out."""


def read_value_model(name: str = BUILTIN) -> ValueModel:
    """`builtin`, or a file that `pokecoord value fit` wrote."""
    path = _BUILTIN_FILE if name == BUILTIN else Path(name).expanduser()
    if not path.is_file():
        raise PokecoordError(f"There is no value model at {path}. Write {BUILTIN}, or run `pokecoord value fit`.")
    try:
        model = validate(ValueModel, read_json(path))
    except PokecoordError as error:
        raise PokecoordError(f"{path} is not a value model: {error}") from None
    if name != BUILTIN and model.weights.keys() != read_value_model().weights.keys():
        raise PokecoordError(f"{path} has other features than this version computes. Fit it again.")
    return model
