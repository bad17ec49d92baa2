"""The value model: a side's chance of winning from a position, as a logistic function of `env/features.js`."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from pokecoord_rl.base.config import Settings, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.base.plugins import fingerprint

BUILTIN = "builtin"
"""The newest of the shipped models. What is stored names one of those, so that it keeps its meaning."""
FIRST, NEWEST = "builtin-v1", "builtin-v2"
_SHIPPED = {FIRST: "value_model_v1.json", NEWEST: "value_model.json"}
_OF_FORMAT = {1: FIRST, 2: NEWEST}


class RecordedBattle(NamedTuple):
    draw: int
    side: int
    seed: str


class ValueModel(Settings):
    format_version: Literal[1, 2] = 1
    """Says which features it reads: those of `env/features_v1.js`, or of `env/features.js`."""
    fitted_on: str = ""
    first_battles: list[RecordedBattle] = Field(default_factory=list)
    """Of each folder of records that it was fitted on, so that a run can tell if those are its evaluation draws."""
    weights: dict[str, tuple[float, float]]
    """By feature: its weight while all Pokémon are unhurt, and as the last HP runs out."""

    @property
    def identity(self) -> str | None:
        """What a training run keeps in its recipe.json."""
        return fingerprint(sorted(self.weights.items()))


def read_value_model(name: str = BUILTIN) -> ValueModel:
    """A shipped model, or a file that `pokecoord value fit` wrote."""
    shipped = _SHIPPED.get(NEWEST if name == BUILTIN else name)
    path = Path(__file__).with_name(shipped) if shipped else Path(name).expanduser()
    if not path.is_file():
        raise PokecoordError(f"There is no value model at {path}. Write {BUILTIN}, or run `pokecoord value fit`.")
    try:
        model = validate(ValueModel, read_json(path))
    except PokecoordError as error:
        raise PokecoordError(f"{path} is not a value model: {error}") from None
    if not shipped and model.weights.keys() != read_value_model(_OF_FORMAT[model.format_version]).weights.keys():
        raise PokecoordError(f"{path} has other features than this version computes. Fit it again.")
    return model


def as_begun(name: str | None, identity: str | None) -> str | None:
    """Today's name for the model that a run began with, from the name and the identity in its recipe.json."""
    return FIRST if name == BUILTIN and identity == read_value_model(FIRST).identity else name
