"""What `bot:search` knows: its seat's view, and what its partner has told it."""

import re
from dataclasses import replace

from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import STAT_NAMES, STATUSES
from pokecoord_rl.sim.imagined import KnownPokemon, KnownPosition, KnownSeat, Lasting
from pokecoord_rl.sim.worker import SEATS
from pokecoord_rl.types.position import FOE_PLACES, PARTNER, SIDES, Pokemon, Target, Team, View, side_of

_SIGHTING = re.compile(r"On the (left|right) I see (.+?), level (\d{1,3}), at (\d{1,3})%([^.]*)\.")
_OWN_SET = re.compile(r"My own Pokémon([^.]*)\.")


def is_missing_something(view: View) -> bool:
    """That the partner knows."""
    return bool(view.hidden_places) or view.sight == "field"


def _traits(pokemon: Pokemon) -> str:
    traits = [f"is {STATUSES[pokemon.status]}"] if pokemon.status else []
    traits += [f"has {STAT_NAMES[stat]} {stage:+}" for stat, stage in pokemon.boosts.items() if stat in STAT_NAMES]
    traits += [f"knows {' / '.join(dex.move(move).name for move in pokemon.moves)}"] if pokemon.moves else []
    traits += [f"has the ability {dex.name_of('abilities', pokemon.ability)}"] if pokemon.ability else []
    traits += [f"holds {dex.name_of('items', pokemon.item)}"] if pokemon.item else []
    if pokemon.tera_type:
        traits.append(f"{'is' if pokemon.terastallized else 'can become'} Tera {pokemon.tera_type}")
    return "".join(f"; it {trait}" for trait in traits)


def briefing(view: View) -> str:
    """What the seat knows and its partner does not."""
    if view.sight == "field":
        return f"My own Pokémon is {view.me.name.replace('.', '')}{_traits(view.me)}."
    sightings = (
        f"On the {place} I see {foe.species}, level {foe.level}, at {foe.health:.0%}{_traits(foe)}."
        for place in view.foes
        if (foe := view.at(place))
    )
    return " ".join(sightings) or "I cannot see a foe."


def _with_traits(pokemon: Pokemon, text: str) -> Pokemon:
    """Anybody may have written the text, so a name that the dex lacks is passed over."""

    def named(words: str, table: str) -> tuple[str, ...]:
        found = re.search(rf"; it {words} ([^;]+)", text)
        ids = map(dex.to_id, found[1].split("/") if found else ())
        return tuple(id for id in ids if id in dex.showdown_tables()[table])

    stages = {stat: re.search(rf"; it has {name} ([+-][1-6])", text) for stat, name in STAT_NAMES.items()}
    tera = re.search(r"; it (is|can become) Tera (\w+)", text)
    if tera and tera[2].upper() in (*dex.GEN.type_chart, "STELLAR"):
        pokemon = pokemon._replace(tera_type=tera[2].title(), terastallized=tera[1] == "is")
    return pokemon._replace(
        status=next((status for status, word in STATUSES.items() if f"; it is {word}" in text), ""),
        boosts={stat: int(found[1]) for stat, found in stages.items() if found},
        moves=named("knows", "moves")[:4] or pokemon.moves,
        ability=next(iter(named("has the ability", "abilities")), pokemon.ability),
        item=next(iter(named("holds", "items")), pokemon.item),
    )


def _assumed_left(view: View) -> int:
    """Of a foe out of sight: as many as the team's own seats have."""
    return max(1, round((view.own.left + view.partner.left) / 2))


def briefed(view: View, message: str) -> View:
    """The view with what a briefing adds to it."""
    foes = dict(view.foes)
    for place in view.hidden_places:
        for _, name, level, percent, traits in (found for found in _SIGHTING.findall(message) if found[0] == place):
            if (
                dex.species(name, missing_ok=True).get("num", 0) > 0
                and 0 < int(level) <= 100
                and 0 < int(percent) <= 100
            ):
                types, stats = tuple(dex.species(name)["types"]), dex.usual_stats(name, int(level))
                foe = Pokemon(name, name, int(level), types, int(percent), 100, "", stats, (), None, None, None, False)
                foe = _with_traits(foe._replace(active=True), traits)
                foes[place] = Team((foe,), _assumed_left(view), foe.terastallized, foe)
    partner = view.partner
    if view.sight == "field" and partner.active and (told := _OWN_SET.search(message)):
        active = _with_traits(partner.active, told[1])
        partner = partner._replace(members=(active, *partner.members[1:]), active=active)
    return replace(view, foes=foes, partner=partner)


def _pokemon(pokemon: Pokemon, exact: bool) -> KnownPokemon:
    shared = {key: getattr(pokemon, key) for key in KnownPokemon.__dataclass_fields__}
    return replace(KnownPokemon(**shared), stats=pokemon.stats if exact else None)


def _seat(team: Team, exact: bool) -> KnownSeat:
    # An Illusion can make one Pokémon look like two.
    members = [team.members[0], *(each for each in team.members[1:] if exact or each.hp)][: None if exact else 3]
    standing = sum(member.hp > 0 for member in members)
    members = members[: len(members) - max(0, standing - team.left)] or members[:1]
    return KnownSeat([_pokemon(each, exact) for each in members], max(0, team.left - standing), team.tera_used)


def known_position(view: View) -> KnownPosition:
    def foe(place: Target) -> KnownSeat:
        if place in view.foes:
            return _seat(view.foes[place], exact=False)
        in_play = place in view.present or not set(FOE_PLACES) & set(view.present)
        return KnownSeat([], _assumed_left(view) * in_play, False)

    def plain(effects: tuple[Lasting, ...]) -> list[Lasting]:
        return [(name, turns, layers) for name, turns, layers in effects]

    side = side_of(view.seat)
    seats = dict(zip(SIDES[1 - side], map(foe, FOE_PLACES), strict=True))
    seats |= {view.seat: _seat(view.own, True), PARTNER[view.seat]: _seat(view.partner, view.sight != "field")}
    sides = [plain(view.own_side), plain(view.foe_side)][:: -1 if side else 1]
    leaving = view.seat if "forceSwitch" in view.request else None
    return KnownPosition(side, [seats[seat] for seat in SEATS], plain(view.field), sides, leaving)
