"""Facts about moves, abilities, items, species and types."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from poke_env.data import GenData

from pokecoord_rl.base.files import read_json
from pokecoord_rl.sim.install import install

GEN = GenData.from_gen(9)
STATS = ("atk", "def", "spa", "spd", "spe")


@dataclass(frozen=True, slots=True)
class Move:
    id: str
    name: str
    text: str
    type: str
    category: str
    power: int
    accuracy: int | None
    priority: int
    target: str
    hits: float
    attack_stat: str
    defence_stat: str

    @property
    def is_attack(self) -> bool:
        return self.category != "Status"


_RECHARGE = Move("recharge", "Recharge", "Waits a turn.", "Normal", "Status", 0, None, 0, "self", 1, "atk", "def")


@cache
def showdown_tables() -> dict[str, dict[str, Any]]:
    """poke-env has no descriptions, so these come from the installed simulator."""
    return read_json(install() / "dex.json")


@lru_cache(maxsize=8192)
def to_id(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


@cache
def move(id: str) -> Move:
    return _RECHARGE if id == "recharge" else Move(id, **showdown_tables()["moves"][id])


def name_of(table: str, id: str) -> str:
    return showdown_tables()[table].get(id, {"name": id})["name"]


@lru_cache(maxsize=8192)
def species(name: str, missing_ok: bool = False) -> dict[str, Any]:
    return GEN.pokedex.get(to_id(name), {}) if missing_ok else GEN.pokedex[to_id(name)]


@cache
def possible_abilities(name: str) -> tuple[str, ...]:
    return tuple(to_id(ability) for ability in species(name)["abilities"].values())


@cache
def usual_stats(name: str, level: int) -> dict[str, int]:
    """Stats at the spread that random battles use: 31 IVs, 85 EVs, a neutral nature."""
    stats = {stat: (2 * base + 52) * level // 100 + 5 for stat, base in species(name)["baseStats"].items()}
    return stats | {"hp": stats["hp"] + level + 5}


@cache
def effectiveness(attacking: str, defending: tuple[str, ...]) -> float:
    factor = 1.0
    for type_ in defending:
        factor *= GEN.type_chart.get(type_.upper(), {}).get(attacking.upper(), 1)
    return factor
