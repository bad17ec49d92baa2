"""Every legal choice of a seat, from its request."""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache

from pokecoord_rl.sim.worker import Request
from pokecoord_rl.types.position import Option, Target

_AIMED: dict[str, tuple[Target, ...]] = {
    "normal": ("left", "right", "partner"),
    "any": ("left", "right", "partner"),
    "adjacentFoe": ("left", "right"),
    "adjacentAlly": ("partner",),
    "adjacentAllyOrSelf": ("partner", "self"),
}
_UNAIMED: dict[str | None, Target] = {"allAdjacentFoes": "foes", "allAdjacent": "all"}


@cache
def move_options(seat: str, move: str, aim: str | None, present: frozenset[Target], tera: bool) -> tuple[Option, ...]:
    """`aim` is Showdown's kind of target; a locked move has none."""
    suffix = " terastallize" * tera
    if aim not in _AIMED:
        return (Option(f"move {move}{suffix}", "move", move, _UNAIMED.get(aim, "none"), tera),)
    own, partner = (-1, -2) if seat in ("p1", "p2") else (-2, -1)
    place = {"left": 1, "right": 2, "partner": partner, "self": own}
    # Helping Hand stays legal, though useless, once the partner is gone.
    targets = [target for target in _AIMED[aim] if target in present or target == "self"] or _AIMED[aim][:1]
    return tuple(Option(f"move {move} {place[target]}{suffix}", "move", move, target, tera) for target in targets)


@cache
def _bringing_in(member: int, reviving: bool) -> Option:
    return Option(f"switch {member + 1}", "revive" if reviving else "switch", member=member)


def list_options(seat: str, request: Request, present: Collection[Target]) -> tuple[Option, ...]:
    """Moves, then switches, then the moves again with Tera. `present` names the occupied places."""
    team = request["side"]["pokemon"]
    reviving = "forceSwitch" in request and team[0]["reviving"]
    switches = [
        _bringing_in(n, reviving)
        for n, member in enumerate(team)
        if member["condition"].endswith("fnt") == reviving and (n or reviving)
    ]
    if "forceSwitch" in request:
        return tuple(switches) or (Option("pass", "switch"),)
    if team[0]["commanding"] or team[0]["condition"].endswith("fnt"):
        return (Option("pass", "switch"),)
    active = request["active"][0]
    usable = tuple([(slot["id"], slot.get("target")) for slot in active["moves"] if not slot.get("disabled")])
    plain, with_tera = _moves(seat, usable, frozenset(present))
    return (*plain, *(() if active.get("trapped") else switches), *(with_tera if active.get("canTerastallize") else ()))


@lru_cache(maxsize=1024)
def _moves(
    seat: str, usable: tuple[tuple[str, str | None], ...], present: frozenset[Target]
) -> tuple[Sequence[Option], ...]:
    """Without Tera, and with it."""
    return tuple(
        [option for move, aim in usable for option in move_options(seat, move, aim, present, tera)]
        for tera in (False, True)
    )
