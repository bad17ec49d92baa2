"""What prompt version 2 adds to the state: the things that teammates talk about."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pokecoord_rl.game.prompts.full.descriptions import descriptions, listed
from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.narration import effect_name
from pokecoord_rl.game.state.speed import likely_speed
from pokecoord_rl.types import Said
from pokecoord_rl.types.position import FOE_PLACES, PARTNER, Pokemon, Team, View, place_of

_RECALLED_CHARACTERS = 300
_EFFECTS = {"confusion": "confused"}


def _in_english(team: Team) -> Team:
    def worded(pokemon: Pokemon) -> Pokemon:
        effects = tuple(
            _EFFECTS.get(each) or effect_name(each.replace("typeadd", "added type")) for each in pokemon.effects
        )
        if pokemon.ability is None and pokemon.acquired_ability is not None:
            unknown = ("its ability was replaced",) * (not pokemon.acquired_ability)
            return pokemon._replace(effects=effects + unknown, ability=pokemon.acquired_ability)
        return pokemon._replace(effects=effects)

    members = tuple(map(worded, team.members))
    return team._replace(members=members, active=team.active and members[0])


def in_english(view: View) -> View:
    """With effects under their names, and abilities as they are after a swap."""
    foes = {place: _in_english(team) for place, team in view.foes.items()}
    return replace(view, own=_in_english(view.own), partner=_in_english(view.partner), foes=foes)


def _on_field(view: View) -> dict[str, Pokemon]:
    teams = {"your": view.own, "ally": view.partner, **{str(place): team for place, team in view.foes.items()}}
    return {f"{whose} {team.active.name}": team.active for whose, team in teams.items() if team.active}


def _move_order(view: View) -> Iterator[str]:
    speeds = {
        name: likely_speed(view, pokemon, view.own_side if name.startswith(("your", "ally")) else view.foe_side)
        for name, pokemon in _on_field(view).items()
    }
    if len(speeds) > 1 and "active" in view.request:
        slowest_first = any(effect.name == "Trick Room" for effect in view.field)
        order = sorted(speeds, key=speeds.__getitem__, reverse=not slowest_first)
        yield f"Likely order, priority aside: {', '.join(order)}."


def _revealed(view: View, version: PromptVersion) -> Iterator[str]:
    """What the others on the field have, unless the sheet describes it."""
    on_sheet = {name for pokemon in (*view.first_own, *view.first_partner) for name in descriptions(pokemon, version)}
    others = (pokemon for name, pokemon in _on_field(view).items() if not name.startswith("your"))
    new = {
        name: text
        for pokemon in others
        for name, text in descriptions(pokemon, version).items()
        if name not in on_sheet
    }
    return (listed(text, version) for text in new.values())


def lines(view: View, version: PromptVersion) -> Iterator[str]:
    for name, pokemon in _on_field(view).items():
        if pokemon.choice_lock:
            yield f"{name[0].upper()}{name[1:]} is locked into {dex.move(pokemon.choice_lock).name} by its item."
    for move, seat, turn in view.pending:
        ours = {view.seat: "your Pokémon", PARTNER[view.seat]: "your partner's Pokémon"}
        target = ours.get(seat) or f"the {FOE_PLACES[place_of(seat)]} foe"
        yield f"{move} {'heals' if move == 'Wish' else 'strikes'} {target} at the end of turn {turn}."
    yield from _move_order(view)
    if revealed := list(_revealed(view, version)):
        yield from ("Revealed on the field:", *revealed)


def last_talk(view: View, talk: Sequence[Said]) -> Iterator[str]:
    """Each seat's last message, which is where a plan has settled."""
    for said in sorted({said.seat: said for said in talk}.values(), key=talk.index):
        who, text = ("you", said.message) if said.seat == view.seat else ("your partner", said.delivered or "")
        cut = text[:_RECALLED_CHARACTERS] + "…" * (len(text) > _RECALLED_CHARACTERS)
        yield f"In the last talk {who} said: {quoted(cut)}"
