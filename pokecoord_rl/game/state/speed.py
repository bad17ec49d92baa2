"""A Pokémon's Speed, from what a seat may know."""

from collections.abc import Sequence
from math import prod

from pokecoord_rl.game.state.damage import boosted
from pokecoord_rl.types.position import Effect, Pokemon, View

_DOUBLED_BY = {"swiftswim": "Rain", "chlorophyll": "Sun", "sandrush": "Sandstorm", "slushrush": "Snow"}
_DOUBLED_BY |= {"surgesurfer": "Electric Terrain"}


def likely_speed(view: View, pokemon: Pokemon, side: Sequence[Effect]) -> float:
    """An item or an ability that has not been revealed counts for nothing."""
    factors = (
        (2, any(effect.name == "Tailwind" for effect in side)),
        (2, any(effect.name == _DOUBLED_BY.get(pokemon.ability or "") for effect in view.field)),
        (1.5, pokemon.item == "choicescarf"),
        (1.5, any(effect.endswith((" spe", "on its Spe")) for effect in pokemon.effects)),
        (1.5, pokemon.ability == "quickfeet" and bool(pokemon.status)),
        (0.5, pokemon.status == "par" and pokemon.ability != "quickfeet"),
        (0.5, "Slow Start" in pokemon.effects),
    )
    return boosted(pokemon, "spe") * prod(factor for factor, applies in factors if applies)
