"""The options that stand out: the hardest hit, a guard against a heavy one, and an attack that hurts the partner."""

from collections.abc import Mapping
from typing import Literal

from pokecoord_rl.game.state.damage import expected, net, partner_attacks
from pokecoord_rl.game.state.options import Option
from pokecoord_rl.game.state.threats import blocked, partner_guards
from pokecoord_rl.game.state.view import View

Tactic = Literal["hardest", "safe", "reckless"]
HEAVY_HIT = 0.4
"""As a share of full HP."""


def _marked(view: View, damages: Mapping[Option, float], partners: bool) -> dict[Option, Tactic]:
    most = max(damages.values(), default=0)
    marks: dict[Option, Tactic] = {}
    for option, share in damages.items():
        if blocked(view, option, partners) >= HEAVY_HIT:
            marks[option] = "safe"
        elif share < 0:
            marks[option] = "reckless"
        elif share == most > 0:
            marks[option] = "hardest"
    return marks


def tactics(view: View) -> dict[Option, Tactic]:
    """A switch is weighed only if it is forced, and then by the newcomer's best attack."""
    if "tactics" not in view.derived:
        weighed = (option for option in view.options if option.kind == "move" or "active" not in view.request)
        view.derived["tactics"] = _marked(view, {option: expected(view, option) for option in weighed}, partners=False)
    return view.derived["tactics"]


def partner_tactics(view: View) -> dict[Option, Tactic | None]:
    """Each of the partner's attacks and guards."""
    damages = {option: net(dealt) for option, dealt in partner_attacks(view, with_tera=True).items()}
    damages |= dict.fromkeys(partner_guards(view), 0)
    return dict.fromkeys(damages) | _marked(view, damages, partners=True)
