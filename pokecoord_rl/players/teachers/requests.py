"""Ways to ask a partner for an option, in English. They say nothing about which option is worth asking for."""

import random

from pokecoord_rl.game.prompts.facts import percent
from pokecoord_rl.game.prompts.labels import brief_name
from pokecoord_rl.game.state import dex
from pokecoord_rl.types.position import Option, View

_FOR_A_MOVE = (
    "Use {move}{aim}",
    "{move}{aim}",
    "Please use {move}{aim}.",
    "I think you should pick {move}{aim}.",
    "Can you try {move}{aim}?",
    "Your best move is {move}{aim}.",
    "How about {move}{aim}?",
    "I need {move}{aim} from you this turn.",
)
_AIM_FIRST = ("Hit the {place} foe with {move}", "Aim {place} and use {move}.", "{place} side: {move}, please")
_AT_A_FOE = (" on the {}", " {}", " on the {} foe", " at the {} Pokémon", " against the foe on the {}")
_AT_A_TEAMMATE = {"partner": " on me", "self": " on yourself"}
_WITH_TERA = ("{} with Tera", "Tera and {}", "Terastallize. {}")
_FOR_A_SWITCH = ("Switch to {}", "Please bring in {}.", "Can you send out {} now?")


def plain_request(view: View, option: Option, share: float) -> str:
    """Quotes the option's line. A small model that has written the figure then only has to copy what follows it."""
    return f"Use {percent(share)} {brief_name(view, option)}"


def any_request(view: View, option: Option, rng: random.Random) -> str:
    """For one of the view's own options, in a random phrasing. One in four is a `plain_request`."""
    if option.kind != "move":
        return rng.choice(_FOR_A_SWITCH).format(view.own.members[option.member].species)
    if option.target not in _AT_A_TEAMMATE and rng.random() < 1 / 4:
        return plain_request(view, option, rng.random())
    at_a_foe = option.target in ("left", "right")
    aim = rng.choice(_AT_A_FOE).format(option.target) if at_a_foe else _AT_A_TEAMMATE.get(option.target, "")
    phrasing = rng.choice(_FOR_A_MOVE + _AIM_FIRST * at_a_foe)
    request = phrasing.format(move=dex.move(option.move).name, aim=aim, place=option.target)
    request = rng.choice(_WITH_TERA).format(request.rstrip(".?")) if option.tera else request
    return request.lower() if rng.random() < 1 / 5 else request
