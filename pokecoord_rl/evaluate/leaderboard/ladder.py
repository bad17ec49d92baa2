"""The built-in bots from weakest to strongest, and their ratings as shipped."""

from pathlib import Path
from typing import Any

from pokecoord_rl.base.files import read_json

LADDER = ("bot:random", "bot:max-power", "bot:max-damage", "bot:eager-tera", "bot:wary", "bot:search")


def ladder_board() -> dict[str, Any]:
    """What `pokecoord leaderboard --ladder` wrote."""
    return read_json(Path(__file__).parents[1] / "measured" / "ladder.json")
