"""Measure and train teamwork between language models in four-player Pokémon battles.

The names in `__all__` are the public interface. They load on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BattleEnv": "game.env",
    "SeatEnv": "players.seat_env",
    "Study": "evaluate.study.settings",
    "run_study": "evaluate.study.run",
    "run_training": "cli.training",
    "read_dataframe": "report.paper.tidy",
    "read_episodes": "rollout.records",
    "read_records": "rollout.records",
    "Observation": "types",
    "Episode": "types",
    "Credit": "types",
    "Group": "rl.group",
    "PokecoordError": "base.errors",
}

__all__ = [
    "BattleEnv",
    "Credit",
    "Episode",
    "Group",
    "Observation",
    "PokecoordError",
    "SeatEnv",
    "Study",
    "read_dataframe",
    "read_episodes",
    "read_records",
    "run_study",
    "run_training",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
