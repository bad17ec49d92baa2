"""The built-in bots from weakest to strongest, and their ratings as shipped."""

from pathlib import Path

from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.leaderboard.board import Board

LADDER = ("bot:random", "bot:max-power", "bot:max-damage", "bot:eager-tera", "bot:wary", "bot:search")


def ladder_board() -> Board:
    """What `pokecoord leaderboard --ladder` wrote."""
    return read_json(Path(__file__).parents[1] / "measured" / "ladder.json")
