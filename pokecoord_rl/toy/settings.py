"""How a recipe asks for nano."""

from pydantic import Field, PositiveInt

from pokecoord_rl.config import Settings

NANO = "nano"


class Nano(Settings):
    layers: PositiveInt = 2
    width: int = Field(default=96, ge=16, multiple_of=8)
