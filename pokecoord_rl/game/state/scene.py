"""The field as a seat knows it, in the simulator's terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pokecoord_rl.game.state import dex
from pokecoord_rl.sim.attacks import Fighter, Scene
from pokecoord_rl.types.position import PARTNER, SIDES, Effect, Pokemon, Target, Team, View, side_of

OWN, ALLY = 0, 2
FOE_SLOTS: dict[Target, int] = {"left": 1, "right": 3}
_UNSEEN = Fighter("Mew", 84, ("???",), 280, (280, 195, 195, 195, 195, 195))
_STRONGER_AFTER_FAILING = {"stompingtantrum", "temperflare"}


def _moves_played(log: Sequence[str]) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Each move's line with the lines that follow from it, split at their bars. The last move comes first."""
    after: list[list[str]] = []
    for line in reversed(log):
        parts = line.split("|")[1:]
        if parts[0] in ("move", "cant"):
            yield parts, after
        after = [] if parts[0] in ("move", "cant", "turn", "upkeep") else [parts, *after]


def _is_hit(parts: list[str]) -> bool:
    return parts[0] == "-damage" and len(parts) == 3


def _times_hit(log: Sequence[str], ident: str) -> int:
    played = ((move, after) for move, after in _moves_played(log) if move[1] != ident)
    return sum(_is_hit(parts) and parts[1] == ident for _, after in played for parts in after)


def _just_failed(log: Sequence[str], ident: str) -> bool:
    """A move that Protect blocks has not failed."""
    for move, after in _moves_played(log):
        if move[1] == ident:
            stopped = any(parts[0] in ("-fail", "-miss", "-immune") for parts in after)
            return move[2] != "recharge" if move[0] == "cant" else stopped and not any(map(_is_hit, after))
    return False


def _stellar_types(log: Sequence[str], ident: str) -> tuple[str, ...]:
    since = next((n for n, line in enumerate(log) if line.startswith(f"|-terastallize|{ident}|")), len(log))
    landed = (move for move, after in _moves_played(log[since:]) if move[1] == ident and any(map(_is_hit, after)))
    moves = (dex.move(dex.to_id(move[2])) for move in landed if move[0] == "move")
    return tuple("Stellar" if move.id == "terablast" else move.type for move in moves if move.is_attack)


def _ability(pokemon: Pokemon) -> str | None:
    """Revealed, or the only one that its species can have."""
    if pokemon.ability or pokemon.acquired_ability is not None:
        return pokemon.ability or pokemon.acquired_ability or None
    only, *others = set(dex.possible_abilities(pokemon.species))
    return None if others else only


def _fighter(view: View, seat: str, team: Team, member: int = 0) -> Fighter:
    pokemon, log = team.members[member], view.log
    ident, full = f"{seat}{'b' if seat in ('p3', 'p4') else 'a'}: {pokemon.name}", pokemon.stats["hp"]
    bench = (each for each in team.members if each is not pokemon and each.hp and not each.status)
    spends_stellar = pokemon.terastallized and pokemon.tera_type == "Stellar" and pokemon.species != "Terapagos-Stellar"
    return Fighter(
        species=pokemon.species,
        level=pokemon.level,
        types=pokemon.types,
        # One that has fainted is weighed as Revival Blessing would bring it back.
        hp=max(1, pokemon.hp * full // pokemon.max_hp) if pokemon.hp else full // 2,
        stats=(full, *((pokemon.copied_stats or pokemon.stats)[stat] for stat in dex.STATS)),
        status=pokemon.status if pokemon.hp else "",
        ability=_ability(pokemon),
        item=pokemon.item,
        tera_type=pokemon.tera_type,
        terastallized=pokemon.terastallized,
        boosts=tuple(pokemon.boosts.items()),
        effects=pokemon.effects,
        has_acted=pokemon.has_acted,
        entering=member > 0,
        fallen=3 - team.left,
        healthy_bench=tuple(each.species for each in bench) if "beatup" in pokemon.moves else (),
        times_hit=_times_hit(log, ident) if "ragefist" in pokemon.moves else 0,
        just_failed=pokemon.has_acted and bool(_STRONGER_AFTER_FAILING & {*pokemon.moves}) and _just_failed(log, ident),
        stellar_types=_stellar_types(log, ident) if spends_stellar else (),
    )


def _names(effects: Sequence[Effect]) -> tuple[str, ...]:
    return tuple(effect.name for effect in effects)


def _on_field(view: View) -> Scene:
    def standing(seat: str, team: Team) -> Fighter | None:
        return _fighter(view, seat, team) if team.active else None

    def foe(place: Target, seat: str) -> Fighter | None:
        if place in view.present:
            return standing(seat, view.foes[place]) if place in view.foes else _UNSEEN
        # While both places wait to be filled, a newcomer's attacks are aimed at the left one.
        return _UNSEEN if place == "left" and "right" not in view.present else None

    left, right = map(foe, FOE_SLOTS, SIDES[1 - side_of(view.seat)])
    fighters = (standing(view.seat, view.own), left, standing(PARTNER[view.seat], view.partner), right)
    return Scene(fighters, _names(view.field), (_names(view.own_side), _names(view.foe_side)))


def scene_of(view: View, member: int = 0) -> Scene:
    """With `member` of the seat's team on the field."""
    if "scene" not in view.derived:
        view.derived["scene"] = _on_field(view)
    scene: Scene = view.derived["scene"]
    if not member:
        return scene
    return replace(scene, fighters=(_fighter(view, view.seat, view.own, member), *scene.fighters[1:]))
