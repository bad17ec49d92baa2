"""How a recipe asks for nano."""

from pydantic import Field

from pokecoord_rl.base.config import Settings

NANO = "nano"


class Nano(Settings):
    layers: int = Field(default=2, ge=1, le=128)
    width: int = Field(default=96, ge=16, le=8192, multiple_of=8)
