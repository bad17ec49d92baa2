"""The estimate that bots choose by. It is part of the benchmark, so its mistakes stay."""

from collections.abc import Sequence

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import SPREAD, Estimate, boosted, is_harmless, move_type, struck
from pokecoord_rl.types.position import FOE_PLACES, Option, Pokemon, Target, View

_UNSEEN_FOE = Pokemon("", "", 84, (), 1, 1, "", {"hp": 280, "def": 195, "spd": 195}, (), None, None, None, False)
_VARIABLE_POWER = 60
_FIRST_TURN_ONLY = ("fakeout", "firstimpression")
_IMMUNITIES = {"levitate": "Ground", "eartheater": "Ground", "flashfire": "Fire", "wellbakedbody": "Fire"}
_IMMUNITIES |= dict.fromkeys(("waterabsorb", "stormdrain", "dryskin"), "Water") | {"sapsipper": "Grass"}
_IMMUNITIES |= dict.fromkeys(("voltabsorb", "lightningrod", "motordrive"), "Electric")
_WEATHER = {("Rain", "Water"): 1.5, ("Rain", "Fire"): 0.5, ("Sun", "Fire"): 1.5, ("Sun", "Water"): 0.5}


def matchup(type_: str, target: Pokemon) -> float:
    return 0 if _IMMUNITIES.get(target.ability or "") == type_ else dex.effectiveness(type_, target.types)


def _damage(view: View, user: Pokemon, move: dex.Move, target: Pokemon, tera: bool) -> float:
    """As a share of the target's full HP, weighted by accuracy."""
    if user.has_acted and move.id in _FIRST_TURN_ONLY:
        return 0
    type_ = move_type(user, move, tera)
    attack = boosted(user, move.attack_stat) / boosted(target, move.defence_stat)
    dealt = ((0.4 * user.level + 2) * (move.power or _VARIABLE_POWER) * attack / 50 + 2) * 0.925 * move.hits
    native = type_ in (dex.species(user.species)["types"] if user.terastallized else user.types)
    dealt *= 1 + 0.5 * native + 0.5 * ((tera or user.terastallized) and type_ == user.tera_type)
    if user.status == "brn" and move.category == "Physical" and user.ability != "guts":
        dealt /= 2
    for effect in view.field:
        dealt *= _WEATHER.get((effect.name, type_), 1)
    return dealt * matchup(type_, target) * (move.accuracy or 100) / 100 / target.stats["hp"]


def _by_place(view: View, option: Option, user: Pokemon, ally: Pokemon | None) -> dict[Target, float]:
    move = dex.move(option.move)
    if is_harmless(option):
        return {}
    if option.target in FOE_PLACES:  # most options, and bots weigh thousands a second
        return {option.target: _damage(view, user, move, view.at(option.target) or _UNSEEN_FOE, option.tera)}
    places = struck(view, option)
    # An attack without a target picks one foe at random.
    share = 1 if len(places) < 2 else 1 / len(places) if option.target == "none" else 0.75
    targets = {place: ally if place == "partner" else view.at(place) or _UNSEEN_FOE for place in places}
    return {place: share * _damage(view, user, move, hit, option.tera) for place, hit in targets.items() if hit}


def _from_foe(
    view: View, foe: Pokemon, moves: Sequence[dex.Move], target: Pokemon, ally: Pokemon | None
) -> list[tuple[float, float]]:
    def hit(move: dex.Move) -> tuple[float, float]:
        own, other = _damage(view, foe, move, target, False), _damage(view, foe, move, ally, False) if ally else 0
        if move.target in SPREAD and ally:
            return 0.75 * (own + other), 0.75 * own
        return (own, own) if own >= other else (other, 0)

    return [hit(move) for move in moves]


ROUGH = Estimate("rough", _by_place, _from_foe)
