"""What one seat knows: the public log, its own request and, with enough sight, its partner's team."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import WEATHER
from pokecoord_rl.game.state.options import list_options
from pokecoord_rl.game.state.tracked import Tracked, parse_details
from pokecoord_rl.game.state.tracker import Condition, Tracker
from pokecoord_rl.sim.worker import Request
from pokecoord_rl.types.position import (
    FOE_PLACES,
    PARTNER,
    SIDES,
    Effect,
    Pokemon,
    Target,
    Team,
    View,
    place_of,
    side_of,
)
from pokecoord_rl.types.rules import Sight

_DURATIONS = dict.fromkeys(("Trick Room", "Gravity", "Magic Room", "Wonder Room", "Safeguard", "Mist"), 5)
_DURATIONS |= dict.fromkeys(("Tailwind", "Grass Pledge", "Water Pledge", "Fire Pledge"), 4)
# These last five turns, or eight if their setter held the item.
_EXTENDERS = {"Rain": "damprock", "Sun": "heatrock", "Sandstorm": "smoothrock", "Snow": "icyrock"}
_EXTENDERS |= dict.fromkeys(("Reflect", "Light Screen", "Aurora Veil"), "lightclay")
_EXTENDERS |= {f"{kind} Terrain": "terrainextender" for kind in ("Electric", "Grassy", "Misty", "Psychic")}


def _on_field(tracked: Tracked, turn: int) -> tuple[Any, ...]:
    boosts = {stat: stage for stat, stage in tracked.boosts.items() if stage}
    effects = (*tracked.volatiles.values(), *([f"transformed into {tracked.copied}"] if tracked.copied else []))
    acquired = None if tracked.gained_ability is None else tracked.likely_ability or ""
    copied = dex.usual_stats(tracked.copied, tracked.copied_level) if tracked.copied else None
    return True, boosts, effects, tracked.has_acted, tracked.last_pick, tracked.guarded_in == turn - 1, acquired, copied


def _as_seen(tracked: Tracked, active: bool, turn: int) -> Pokemon:
    stats = dex.usual_stats(tracked.forme, tracked.level)
    if tracked.copied:
        stats = dex.usual_stats(tracked.copied, tracked.level) | {"hp": stats["hp"]}
    status, tera = tracked.status, tracked.tera_type
    return Pokemon(
        tracked.name, tracked.forme, tracked.level, tracked.type_names, tracked.current_hp, 100,
        status.name.lower() if status else "", stats, tracked.shown_moves, tracked.shown_ability, tracked.shown_item,
        tera.name.title() if tera and tracked.is_terastallized else None, tracked.is_terastallized,
        *(_on_field(tracked, turn) if active else ()),
    )  # fmt: skip


@lru_cache(maxsize=4096)
def _move_ids(*listed: str) -> tuple[str, ...]:
    """A request appends their power to a few moves, such as Return."""
    return tuple(move if move == "conversion2" else move.rstrip("0123456789") for move in listed)


def _as_owned(member: Mapping[str, Any]) -> Pokemon:
    """A Pokémon from a request."""
    species, level, _ = parse_details(member["details"])
    amount, _, status = member["condition"].partition(" ")
    hp, _, full = amount.partition("/")
    stats = member["stats"] | {"hp": int(full or dex.usual_stats(species, level)["hp"])}
    tera = member["terastallized"]
    types = (tera,) if tera and tera != "Stellar" else tuple(dex.species(species)["types"])
    return Pokemon(
        member["ident"][4:], species, level, types, int(hp), stats["hp"], status, stats, _move_ids(*member["moves"]),
        member["ability"], member["item"], member["teraType"], bool(tera),
    )  # fmt: skip


def _in_front(owned: Pokemon, tracked: Tracked, turn: int) -> Pokemon:
    """`tracked` is what stands in its place, which under Illusion is another."""
    name, species, level, types, hp, max_hp, status, stats = owned[:8]
    if tracked.name == name:
        species, types = tracked.forme, tracked.type_names
        if tracked.copied:
            stats = dex.usual_stats(tracked.copied, level) | {"hp": max_hp}
    pokemon = Pokemon._make(
        (name, species, level, types, hp, max_hp, status, stats, *owned[8:13], *_on_field(tracked, turn))
    )
    if tracked.name != name:
        return pokemon._replace(effects=(*pokemon.effects, f"disguised as {tracked.forme}"))
    return pokemon


class _Outlook(NamedTuple):
    side: int
    around: Mapping[Target, str]
    seen: Mapping[Target, str]
    """Both give seats by place: all the others, and the foes in sight."""
    known: tuple[str, ...]
    """The seats whose whole teams it knows."""


@cache
def _outlook(seat: str, sight: Sight) -> _Outlook:
    side, partner = side_of(seat), PARTNER[seat]
    foes = dict(zip(FOE_PLACES, SIDES[1 - side], strict=True))
    limits = {"split": (FOE_PLACES[place_of(seat)],), "blind": () if place_of(seat) else FOE_PLACES}
    seen = {place: foes[place] for place in limits.get(sight, FOE_PLACES)}
    return _Outlook(side, {**foes, "partner": partner}, seen, (seat,) if sight == "field" else (seat, partner))


class Viewer:
    """Builds a battle's views. Seats share what they have in common, and moments what has not changed."""

    def __init__(self, tracker: Tracker, opening: Mapping[str, Request]) -> None:
        self._tracker = tracker
        self._owned: dict[str, tuple[Mapping[str, Any], Pokemon]] = {}
        self._first = {seat: tuple(map(self._own, request["side"]["pokemon"])) for seat, request in opening.items()}
        self.move_on(opening)

    def move_on(self, requests: Mapping[str, Request]) -> None:
        """To the moment that the tracker has reached."""
        self._requests, self._log = requests, tuple(self._tracker.lines)
        self._teams: dict[tuple[str, bool], Team] = {}

    def _own(self, member: Mapping[str, Any]) -> Pokemon:
        known = self._owned.get(member["ident"])
        if known is None or known[0] != member:
            known = self._owned[member["ident"]] = member, _as_owned(member)
        return known[1]

    def _team(self, seat: str, private: bool) -> Team:
        if team := self._teams.get((seat, private)):
            return team
        tracker, standing = self._tracker, self._tracker.active[seat]
        if private:
            front, *bench = map(self._own, self._requests[seat]["side"]["pokemon"])
            front = _in_front(front, standing, tracker.turn)
        else:
            front = _as_seen(standing, True, tracker.turn)
            bench = [
                _as_seen(each, False, tracker.turn) for each in tracker.teams[seat].values() if each is not standing
            ]
        team = Team((front, *bench), tracker.left[seat], seat in tracker.tera_used, front if front.hp else None)
        self._teams[seat, private] = team
        return team

    def _effects(self, conditions: Mapping[str, Condition], known: Sequence[str]) -> tuple[Effect, ...]:
        effects = []
        for condition in conditions.values():
            name, setter, item = WEATHER.get(condition.name, condition.name), condition.setter, condition.setter_item
            if item is None and setter and setter.seat in known:
                item = next((first.item for first in self._first[setter.seat] if first.name == setter.name), None)
            durations: tuple[int, ...] = (_DURATIONS[name],) if name in _DURATIONS else ()
            if name in _EXTENDERS:
                durations = (5, 8) if item is None else (8,) if item == _EXTENDERS[name] else (5,)
            left = tuple(turns - condition.age for turns in durations if turns > condition.age)
            effects.append(Effect(name, left, condition.layers))
        return tuple(effects)

    def view(self, seat: str, sight: Sight) -> View:
        tracker, partner, request = self._tracker, PARTNER[seat], self._requests[seat]
        side, around, seen, known = _outlook(seat, sight)
        present = tuple([place for place, holder in around.items() if tracker.active[holder].current_hp])
        return View(
            seat=seat,
            sight=sight,
            turn=tracker.turn,
            own=self._team(seat, True),
            partner=self._team(partner, partner in known),
            foes={place: self._team(foe, False) for place, foe in seen.items()},
            present=present,
            field=self._effects(tracker.field, known),
            own_side=self._effects(tracker.sides[side], known),
            foe_side=self._effects(tracker.sides[1 - side], known),
            request=request,
            options=list_options(seat, request, present),
            first_own=self._first[seat],
            first_partner=self._first[partner] if partner in known else (),
            log=self._log,
            recent=tracker.turn_starts[-1 if "forceSwitch" in request or not tracker.turn else -2],
            pending=tuple(
                [each for each, setter in tracker.pending.items() if setter in (seat, partner, *seen.values())]
            ),
        )
