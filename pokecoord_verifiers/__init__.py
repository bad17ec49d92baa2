"""The game as an environment for `verifiers`, which finds one only as a top-level module."""

from pokecoord_verifiers.battles import BattleEnv, Battles
from pokecoord_verifiers.seat import SeatHarness

__all__ = ["BattleEnv", "Battles", "SeatHarness"]
