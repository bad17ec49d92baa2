"""The teams as the battle began. The sheet never changes, so a cache keeps it."""

from collections.abc import Iterable, Iterator, Sequence

from pokecoord_rl.game.prompts.full.descriptions import descriptions, listed
from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import STAT_NAMES
from pokecoord_rl.types.position import Pokemon, View, place_of

_NTH = ("first", "second")


def names(table: str, ids: Iterable[str]) -> str:
    return ", ".join(dex.name_of(table, id) for id in ids)


def _heading(pokemon: Pokemon, version: PromptVersion) -> str:
    stats = " ".join(f"{STAT_NAMES[stat]} {pokemon.stats[stat]}" for stat in dex.STATS)
    build = f"{'L' if version > 2 else 'level '}{pokemon.level}, HP {pokemon.max_hp} {stats}"
    return f"{pokemon.species}, {'/'.join(pokemon.types)}, Tera {pokemon.tera_type}, {build}"


def _detail_lines(team: Sequence[Pokemon], described: set[str] | None, version: PromptVersion) -> Iterator[str]:
    """With `described`, what has been described above is only named."""
    for pokemon in team:
        yield _heading(pokemon, version)
        own = descriptions(pokemon, version)
        yield from (listed(name if name in (described or ()) else text, version) for name, text in own.items())
        if described is not None:
            described.update(own)


def _in_brief(pokemon: Pokemon, version: PromptVersion) -> str:
    kit = [dex.name_of("abilities", pokemon.ability or ""), dex.name_of("items", pokemon.item or "no item")]
    return f"{_heading(pokemon, version)}, {', '.join(kit)}: {names('moves', pokemon.moves)}"


def sheet_text(view: View, one_mind: bool, version: PromptVersion) -> str:
    """From version 2 on, every mode reads the same about both teams, and both seats' sheets start alike."""
    described = set[str]() if version > 1 else None
    if not one_mind and (version == 1 or not view.first_partner):
        partner = ["", "Your partner's team:", *(_in_brief(each, version) for each in view.first_partner)]
        own = ["Your team:", *_detail_lines(view.first_own, described, version)]
        return "\n".join(own + partner * bool(view.first_partner))
    place = place_of(view.seat)
    both = zip(_NTH, [view.first_own, view.first_partner][:: -1 if place else 1], strict=True)
    teams = ["\n".join([f"The {nth} player's team:", *_detail_lines(team, described, version)]) for nth, team in both]
    return "\n\n".join(teams + [f"You are the {_NTH[place]} player."] * (not one_mind))
