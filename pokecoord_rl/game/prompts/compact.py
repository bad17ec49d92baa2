"""The compact wording: about a hundred words a prompt, for very small models."""

from pokecoord_rl.game.prompts.labels import compact_label, compact_name, compact_partner_labels, word
from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.types import Chose, Observation
from pokecoord_rl.types.position import FOE_PLACES, Pokemon, View

RULES = "Win this Pokémon battle with your partner."
SAY, CHOOSE = "SAY ", "CHOOSE "


def _pokemon(pokemon: Pokemon | None) -> str:
    return f"{word(pokemon.species)} hp{max(1, round(pokemon.health * 10)) * 10}" if pokemon else "none"


def position_text(view: View, hints: Hints) -> str:
    foes = (f"{place}: {_pokemon(view.at(place)) if place in view.foes else 'hidden'}" for place in FOE_PLACES)
    lines = [f"you: {_pokemon(view.own.active)} partner: {_pokemon(view.partner.active)}"]
    lines.append("foes: hidden" if view.blind else " ".join(foes))
    lines += (f"{n}. {compact_label(view, option, hints)}" for n, option in enumerate(view.options, 1))
    if view.guides_partner and "active" in view.request and (attacks := compact_partner_labels(view, hints)):
        lines.append(f"partner-can: {' '.join(attacks)}")
    return "\n".join(lines)


def talk_text(obs: Observation) -> str:
    lines = []
    for event in obs.heard:
        if isinstance(event, Chose):
            lines.append(f"partner-chose: {compact_name(obs.view, event.option, event.newcomer)}")
        elif event.seat == obs.view.seat:
            lines.append(f"you-said: {quoted(event.message)}")
        else:
            lines.append(f"partner-says: {quoted(event.delivered or '')}")
    return "\n".join([*lines, *["again:"] * bool(obs.notice), "SAY or CHOOSE" if obs.may_speak else "CHOOSE"])
