"""The options that stand out: the hardest hit, a guard against a heavy one, and an attack that hurts the partner."""

from collections.abc import Mapping
from typing import Literal

from pokecoord_rl.game.state.damage import Estimate, expected, net, partner_attacks
from pokecoord_rl.game.state.threats import blocked, partner_guards
from pokecoord_rl.types.position import Option, View

Tactic = Literal["hardest", "safe", "reckless"]
HEAVY_HIT = 0.4
"""As a share of full HP."""


def _marked(view: View, damages: Mapping[Option, float], estimate: Estimate, partners: bool) -> dict[Option, Tactic]:
    most = max(damages.values(), default=0)
    marks: dict[Option, Tactic] = {}
    for option, share in damages.items():
        if blocked(view, option, estimate, partners) >= HEAVY_HIT:
            marks[option] = "safe"
        elif share < 0:
            marks[option] = "reckless"
        elif share == most > 0:
            marks[option] = "hardest"
    return marks


def tactics(view: View, estimate: Estimate) -> dict[Option, Tactic]:
    """A switch is weighed only if it is forced, and then by the newcomer's best attack."""
    key = f"{estimate.name} tactics"
    if key not in view.derived:
        weighed = (option for option in view.options if option.kind == "move" or "active" not in view.request)
        damages = {option: expected(view, option, estimate) for option in weighed}
        view.derived[key] = _marked(view, damages, estimate, partners=False)
    return view.derived[key]


def partner_tactics(view: View, estimate: Estimate) -> dict[Option, Tactic | None]:
    """Each of the partner's attacks and guards."""
    damages = {option: net(dealt) for option, dealt in partner_attacks(view, estimate, with_tera=True).items()}
    damages |= dict.fromkeys(partner_guards(view), 0)
    return dict.fromkeys(damages) | _marked(view, damages, estimate, partners=True)
