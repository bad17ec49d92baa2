"""The brief wording: English in about a hundred tokens, for small pretrained models."""

from pokecoord_rl.game.prompts.labels import brief_label, brief_name
from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.types import Chose, Observation
from pokecoord_rl.types.position import Pokemon, View

RULES = "Win this Pokémon battle with your partner. Reply with Say and a message, or Choose and an option."
SAY, CHOOSE = "Say ", "Choose "


def condition(pokemon: Pokemon) -> str:
    health = pokemon.health
    return "fit" if health > 2 / 3 else "hurt" if health > 1 / 3 else "failing" if health else "out"


def position_text(view: View, hints: Hints) -> str:
    options = (f"{n}. {brief_label(view, option, hints)}" for n, option in enumerate(view.options, 1))
    return "\n".join([f"{view.me.species} is {condition(view.me)}.", *options])


def talk_text(obs: Observation) -> str:
    lines = []
    for event in obs.heard:
        if isinstance(event, Chose):
            lines.append(f"Partner chose {brief_name(obs.view, event.option, event.newcomer)}")
        elif event.seat == obs.view.seat:
            lines.append(f"You said {quoted(event.message)}")
        else:
            lines.append(f"Partner says {quoted(event.delivered or '')}")
    if obs.notice:
        lines.append("Try again.")
    return "\n".join([*lines, "Say or choose" if obs.may_speak else "Choose"])
