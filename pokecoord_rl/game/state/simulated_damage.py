"""The estimate that hints show: what the simulator does with an attack, in a scene built from the seat's view."""

from collections.abc import Sequence

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import (
    SPREAD,
    Estimate,
    attacks_of,
    attacks_of_partner,
    is_harmless,
    struck,
)
from pokecoord_rl.game.state.scene import ALLY, FOE_SLOTS, OWN, scene_of
from pokecoord_rl.sim.attacks import Attack, Hit, try_attacks
from pokecoord_rl.types.position import Option, Pokemon, Target, View

_NO_HIT = Hit(0, 0)


def _hits(view: View, options: Sequence[Option], slot: int, member: int) -> dict[Option, dict[Target, Hit]]:
    """Of the teammate in `slot`, with `member` of the seat's team on the field."""
    scene = scene_of(view, member)
    slots: dict[Target, int] = {**FOE_SLOTS, "partner": ALLY if slot == OWN else OWN}
    places = {option: [each for each in struck(view, option) if scene.fighters[slots[each]]] for option in options}

    def attacks(option: Option) -> list[Attack]:
        """An attack without a target picks one foe at random. Any other is played once."""
        aims = places[option] if option.target == "none" else places[option][:1]
        return [Attack(slot, option.move, slots[aim], option.tera) for aim in aims]

    played = {option: attacks(option) for option in options}
    done = try_attacks(scene, tuple(attack for each in played.values() for attack in each))

    def outcome(option: Option) -> dict[Target, Hit]:
        hits, tries = dict.fromkeys(places[option], _NO_HIT), [done[attack] for attack in played[option]]
        # Dragon Darts and a few more also reach a place that they were not aimed at.
        for place, there in slots.items():
            if landed := [each[there] for each in tries if there in each]:
                hits[place] = Hit(sum(hit.share for hit in landed) / len(tries), landed[0].factor)
        return {place: hits[place] for place in slots if place in hits}

    return {option: outcome(option) for option in options}


def hits(view: View, option: Option, user: Pokemon) -> dict[Target, Hit]:
    """`user` is the partner's Pokémon or one of the seat's. All its attacks are tried at once, and kept."""
    if is_harmless(option):
        return {}
    member = next((n for n, each in enumerate(view.own.members) if each is user), None)
    key = f"hits of {member}"
    if key not in view.derived:
        if member is None:
            view.derived[key] = _hits(view, attacks_of_partner(view, with_tera=True), ALLY, 0)
        else:
            options = attacks_of(view, view.seat, user) if member else view.options
            view.derived[key] = _hits(view, [each for each in options if not is_harmless(each)], OWN, member)
    return view.derived[key][option]


def _by_place(view: View, option: Option, user: Pokemon, ally: Pokemon | None) -> dict[Target, float]:
    return {place: hit.share for place, hit in hits(view, option, user).items()}


def _from_foe(
    view: View, foe: Pokemon, moves: Sequence[dex.Move], target: Pokemon, ally: Pokemon | None
) -> list[tuple[float, float]]:
    scene, slot = scene_of(view), next(slot for place, slot in FOE_SLOTS.items() if view.at(place) is foe)
    victim, aims = OWN if target is view.me else ALLY, [aim for aim in (OWN, ALLY) if scene.fighters[aim]]
    played = [[Attack(slot, move.id, aim) for aim in (aims[:1] if move.target in SPREAD else aims)] for move in moves]
    done = try_attacks(scene, tuple(attack for each in played for attack in each))

    def shares(attack: Attack) -> tuple[float, float]:
        taken = {aim: done[attack].get(aim, _NO_HIT).share for aim in (OWN, ALLY)}
        return sum(taken.values()), taken[victim]

    return [max(map(shares, attacks)) for attacks in played]


SIMULATED = Estimate("simulated", _by_place, _from_foe)
