"""The teams as the battle began. The sheet never changes, so a cache keeps it."""

from collections.abc import Iterable, Iterator, Sequence

from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import STAT_NAMES
from pokecoord_rl.types.position import Pokemon, View, place_of
from pokecoord_rl.types.rules import TeamRules

_NTH = ("first", "second")


def move_text(id: str) -> str:
    move = dex.move(id)
    facts = [f"{move.type} {move.category.lower()}" + (f" {move.power}" if move.power else "")]
    facts += [f"{move.accuracy}% accurate"] * (move.accuracy not in (None, 100))
    facts += [f"priority {move.priority:+}"] * bool(move.priority)
    return f"{move.name} ({', '.join(facts)})" + ("" if move.text == "No additional effect." else f": {move.text}")


def names(table: str, ids: Iterable[str]) -> str:
    return ", ".join(dex.name_of(table, id) for id in ids)


def _heading(pokemon: Pokemon) -> str:
    stats = " ".join(f"{STAT_NAMES[stat]} {pokemon.stats[stat]}" for stat in dex.STATS)
    build = f"level {pokemon.level}, HP {pokemon.max_hp} {stats}"
    return f"{pokemon.species}, {'/'.join(pokemon.types)}, Tera {pokemon.tera_type}, {build}"


def descriptions(pokemon: Pokemon) -> dict[str, str]:
    """By name, of its ability, item and moves as far as they are known."""
    kit = (("Ability", "abilities", pokemon.ability), ("Item", "items", pokemon.item))
    described = {
        f"{kind} {dex.name_of(table, id)}": f"{kind} {dex.describe(table, id)}" for kind, table, id in kit if id
    }
    return described | {dex.move(move).name: move_text(move) for move in pokemon.moves}


def _detail_lines(team: Sequence[Pokemon], described: set[str] | None) -> Iterator[str]:
    """With `described`, what has been described above is only named."""
    for pokemon in team:
        yield _heading(pokemon)
        own = descriptions(pokemon)
        yield from (f"- {name if name in (described or ()) else text}" for name, text in own.items())
        if described is not None:
            described.update(own)


def _in_brief(pokemon: Pokemon) -> str:
    kit = [dex.name_of("abilities", pokemon.ability or ""), dex.name_of("items", pokemon.item or "no item")]
    return f"{_heading(pokemon)}, {', '.join(kit)}: {names('moves', pokemon.moves)}"


def sheet_text(view: View, rules: TeamRules, version: PromptVersion) -> str:
    """From version 2 on, every mode reads the same about both teams, and both seats' sheets start alike."""
    described = set[str]() if version > 1 else None
    if not rules.talk.one_mind and (version == 1 or not view.first_partner):
        partner = ["", "Your partner's team:", *map(_in_brief, view.first_partner)] * bool(view.first_partner)
        return "\n".join(["Your team:", *_detail_lines(view.first_own, described), *partner])
    place = place_of(view.seat)
    both = zip(_NTH, [view.first_own, view.first_partner][:: -1 if place else 1], strict=True)
    teams = ["\n".join([f"The {nth} player's team:", *_detail_lines(team, described)]) for nth, team in both]
    return "\n\n".join(teams + [f"You are the {_NTH[place]} player."] * (not rules.talk.one_mind))
