"""Expected damage from what a seat may know, by either estimate: the bots' rough one, or the hints' simulated one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.options import move_options
from pokecoord_rl.types.position import PARTNER, Option, Pokemon, Target, View

SPREAD = ("allAdjacent", "allAdjacentFoes")
_SIGNATURE = ("judgment", "revelationdance", "ivycudgel", "ragingbull")


@dataclass(frozen=True)
class Estimate:
    """Damage is a share of the target's full HP, weighted by accuracy."""

    name: str
    by_place: Callable[[View, Option, Pokemon, Pokemon | None], dict[Target, float]]
    """Of a teammate's option, given its user and the user's ally."""
    from_foe: Callable[[View, Pokemon, Sequence[dex.Move], Pokemon, Pokemon | None], list[tuple[float, float]]]
    """Of each of a foe's moves, aimed where it does most, given a target and its ally: to both, and to the target."""


def boosted(pokemon: Pokemon, stat: str) -> float:
    stage = pokemon.boosts.get(stat, 0)
    return pokemon.stats[stat] * ((2 + stage) / 2 if stage >= 0 else 2 / (2 - stage))


def move_type(user: Pokemon, move: dex.Move, tera: bool) -> str:
    if move.id == "terablast" and (tera or user.terastallized):
        return user.tera_type or move.type
    if move.id in _SIGNATURE:
        types = dex.species(user.species)["types"]
        return types[0 if move.id == "revelationdance" else -1]
    return move.type


def is_harmless(option: Option) -> bool:
    if option.kind != "move":
        return True
    return not dex.move(option.move).is_attack or (option.move == "pollenpuff" and option.target == "partner")


def struck(view: View, option: Option) -> list[Target]:
    """The places that an attack can hit."""
    if option.target in ("left", "right", "partner"):
        return [option.target]
    return [place for place in view.present if place != "partner" or option.target == "all"]


def net(dealt: dict[Target, float]) -> float:
    return sum(dealt.values()) - 2 * dealt.get("partner", 0)


def attacks_of(view: View, seat: str, pokemon: Pokemon, tera: bool = False) -> list[Option]:
    """The attacks on foes that a teammate's Pokémon knows, whether or not it can use them now."""
    foes = frozenset(place for place in view.present if place != "partner")
    attacks = (move for move in map(dex.move, pokemon.moves) if move.is_attack)
    attacks = (move for move in attacks if not tera or move_type(pokemon, move, tera) == pokemon.tera_type)
    return [option for move in attacks for option in move_options(seat, move.id, move.target, foes, tera)]


def attacks_of_partner(view: View, with_tera: bool = False) -> list[Option]:
    """The partner's attacks. `with_tera` adds those that Tera would strengthen, while the partner still has it."""
    partner, seat = view.partner.active, PARTNER[view.seat]
    if partner is None:
        return []
    teras = (False, True) if with_tera and not view.partner.tera_used else (False,)
    return [option for tera in teras for option in attacks_of(view, seat, partner, tera)]


def partner_attacks(view: View, estimate: Estimate, with_tera: bool = False) -> dict[Option, dict[Target, float]]:
    partner, options = view.partner.members[0], attacks_of_partner(view, with_tera)
    return {option: estimate.by_place(view, option, partner, view.own.active) for option in options}


def expected(view: View, option: Option, estimate: Estimate) -> float:
    """Damage to foes less damage to the partner. For a switch, that of the newcomer's best attack."""
    if option.kind == "move":
        return net(estimate.by_place(view, option, view.me, view.partner.active))
    newcomer = view.own.members[option.member]
    attacks = attacks_of(view, view.seat, newcomer)
    return max((net(estimate.by_place(view, attack, newcomer, view.partner.active)) for attack in attacks), default=0)
