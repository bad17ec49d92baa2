"""Measure and train teamwork between language models in four-player Pokémon battles.

The names in `__all__` are the public interface. They load on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BattleEnv": "game.env",
    "SeatEnv": "players.seat_env",
    "Study": "evaluate.study",
    "run_study": "evaluate.run",
    "read_records": "rollout.records",
    "Outcome": "train.rewards",
    "Group": "train.group",
    "Credit": "train.group",
    "PokecoordError": "errors",
}

__all__ = [
    "BattleEnv",
    "Credit",
    "Group",
    "Outcome",
    "PokecoordError",
    "SeatEnv",
    "Study",
    "read_records",
    "run_study",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
