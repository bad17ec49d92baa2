"""Tries single attacks in the simulator, among four Pokémon that are described from one seat's knowledge alone."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from pokecoord_rl.sim.worker import private_worker


@dataclass(frozen=True)
class Fighter:
    """An ability or an item that is None is unknown, and does nothing."""

    species: str
    level: int
    types: tuple[str, ...]
    hp: int
    stats: tuple[int, ...]
    """Full HP, Attack, Defense, Special Attack, Special Defense and Speed."""
    status: str = ""
    ability: str | None = None
    item: str | None = None
    tera_type: str | None = None
    terastallized: bool = False
    boosts: tuple[tuple[str, int], ...] = ()
    effects: tuple[str, ...] = ()
    has_acted: bool = False
    entering: bool = False
    """It comes in before it attacks."""
    fallen: int = 0
    healthy_bench: tuple[str, ...] = ()
    times_hit: int = 0
    just_failed: bool = False
    stellar_types: tuple[str, ...] = ()
    """The types whose one Stellar boost it has spent."""


@dataclass(frozen=True)
class Scene:
    fighters: tuple[Fighter | None, ...]
    """By slot: 0 and 2 are one side, 1 and 3 the other."""
    field: tuple[str, ...]
    sides: tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Attack:
    user: int
    move: str
    target: int
    tera: bool = False


class Hit(NamedTuple):
    share: float
    """Of the target's full HP, at the mean roll and weighted by accuracy. It may pass what the target has left."""
    factor: float
    """The type multiplier: 1 for fixed damage, and 0 if the attack fails or does not affect the target."""


# The battles of a group, and a turn's forks, meet the same scene.
@lru_cache(maxsize=512)
def try_attacks(scene: Scene, attacks: tuple[Attack, ...]) -> dict[Attack, dict[int, Hit]]:
    """What each attack does to the slots that it reaches."""
    answers = private_worker().call("try_attacks", scene=scene, attacks=attacks) if attacks else []
    return {
        attack: {slot: Hit(share, factor) for slot, share, factor in hits}
        for attack, hits in zip(attacks, answers, strict=True)
    }
