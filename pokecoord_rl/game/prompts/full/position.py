"""The state of the battle at the start of a seat's turn."""

from collections.abc import Iterator, Sequence

from pokecoord_rl.game.prompts.full import insights
from pokecoord_rl.game.prompts.full.descriptions import describe, move_text
from pokecoord_rl.game.prompts.full.first_events import narrate
from pokecoord_rl.game.prompts.full.sheet import names
from pokecoord_rl.game.prompts.labels import full_damage, full_name
from pokecoord_rl.game.settings import Hints, PromptVersion
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import partner_attacks
from pokecoord_rl.game.state.narration import STAT_NAMES, STATUSES, Narrator
from pokecoord_rl.game.state.simulated_damage import SIMULATED
from pokecoord_rl.sim.worker import SEATS
from pokecoord_rl.types.position import Effect, Pokemon, Team, View


def _condition(pokemon: Pokemon, first: Pokemon | None) -> str:
    """Only what the sheet, which `first` comes from, does not already say."""
    if not pokemon.hp:
        return f"{pokemon.species} fainted"
    exact = first is not None and pokemon.active and pokemon.hp < pokemon.max_hp
    facts = [f"{pokemon.hp}/{pokemon.max_hp} HP" if exact else f"{max(pokemon.health, 0.01):.0%}"]
    if not pokemon.active and pokemon.hp == pokemon.max_hp:
        facts = []
    if pokemon.terastallized:
        facts.append(f"Terastallized {pokemon.tera_type}")
    if pokemon.types != (first.types if first else ()) and pokemon.types != (pokemon.tera_type,):
        facts.append("/".join(pokemon.types))
    if first is None and pokemon.active:
        facts.append(f"L{pokemon.level}, Spe ~{pokemon.stats['spe']}")
    facts += [STATUSES[pokemon.status]] if pokemon.status else []
    facts += [f"{STAT_NAMES.get(stat, stat)} {stage:+}" for stat, stage in pokemon.boosts.items()]
    facts += pokemon.effects
    if pokemon.ability and pokemon.ability != (first and first.ability):
        facts.append(f"ability {dex.name_of('abilities', pokemon.ability)}")
    elif pokemon.ability is None and pokemon.active and not any("transformed" in e for e in pokemon.effects):
        facts.append(names("abilities", dex.possible_abilities(pokemon.species)).replace(", ", " or "))
    if pokemon.item is not None and pokemon.item != (first and first.item):
        facts.append(f"holds {dex.name_of('items', pokemon.item)}" if pokemon.item else "item gone")
    if pokemon.moves and pokemon.moves != (first and first.moves):
        facts.append(f"knows {names('moves', pokemon.moves).replace(', ', ' / ')}")
    return f"{pokemon.species} {', '.join(facts)}".rstrip()


def _team_line(title: str, team: Team, sheet: Sequence[Pokemon]) -> str:
    if not team.left:
        return f"{title}: no Pokémon left."
    first = {pokemon.name: pokemon for pokemon in sheet}
    front, *bench = (_condition(one, first.get(one.name)) for one in team.members if one.hp or one.active)
    if unseen := 3 - len(team.members):
        bench.append(f"{unseen} unseen")
    return f"{title}: {front}. Bench: {'; '.join(bench) or 'none'}.{' Tera used.' * team.tera_used}"


def _effects_line(title: str, effects: Sequence[Effect]) -> Iterator[str]:
    def one(effect: Effect) -> str:
        turns = f" (turns left: {' or '.join(map(str, effect.turns_left))})" if effect.turns_left else ""
        return effect.name + (f" x{effect.layers}" if effect.layers > 1 else "") + turns

    if effects:
        yield f"{title}: {', '.join(map(one, effects))}."


def _own_news(view: View, version: PromptVersion) -> Iterator[str]:
    """Descriptions of what the seat has gained since the sheet, and moves that are short of PP or disabled."""
    me = view.me
    first = next(pokemon for pokemon in view.first_own if pokemon.name == me.name)
    if not me.hp:
        return
    if me.ability and me.ability != first.ability:
        yield describe("abilities", me.ability, version)
    if me.item and me.item != first.item:
        yield describe("items", me.item, version)
    yield from (move_text(move, version) for move in me.moves if move not in first.moves)
    slots = view.request["active"][0]["moves"] if "active" in view.request else []
    notes = [
        f"{slot['move']} {'unusable' if slot['disabled'] else str(slot['pp']) + ' PP'}"
        for slot in slots
        if "pp" in slot and (slot["disabled"] or slot["pp"] <= 5)
    ]
    if notes:
        yield f"Your moves: {', '.join(notes)}."


def event_lines(view: View, since: int, version: PromptVersion) -> list[str]:
    if version == 1:
        return narrate(view, view.log[since:])
    return Narrator(view.seat, tuple(seat for seat in SEATS if not view.sees(seat))).lines(view.log[since:])


def state_text(view: View, hints: Hints, since: int, version: PromptVersion) -> str:
    events = event_lines(view, since, version)
    guides = view.guides_partner and hints in ("damage", "tactics")
    attacks = partner_attacks(view, SIMULATED, with_tera=True) if guides else {}
    view = insights.in_english(view) if version > 1 else view
    lines = [f"Turn {view.turn}.", *(["Recent events:", *events, ""] if events else [])]
    lines += [_team_line("You", view.own, view.first_own), *_own_news(view, version)]
    lines.append(_team_line("Partner", view.partner, view.first_partner))
    lines += [_team_line(f"{place.title()} foe", team, ()) for place, team in view.foes.items()]
    if view.hidden_places:
        lines.append("You cannot see the foes." if view.blind else f"You cannot see the {view.hidden_places[0]} foe.")
    lines += [*_effects_line("Field", view.field), *_effects_line("Your side", view.own_side)]
    lines += _effects_line("Foes' side", view.foe_side)
    if version > 1:
        lines += insights.lines(view, version)
    if attacks:
        estimates = (f"{full_name(view, option, '')} ({full_damage(dealt)})" for option, dealt in attacks.items())
        lines.append(f"Your partner's attacks: {'; '.join(estimates)}.")
    return "\n".join(lines)


def handover_text(view: View, version: PromptVersion) -> str:
    """For the second question to one mind, which has just read the state from its other seat."""
    intro = f"From here, 'you' is the player of {view.me.species} and 'your partner' the other one."
    return "\n".join([intro, *_own_news(view, version)])
