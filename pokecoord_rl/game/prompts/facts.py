"""The facts wording: short English that shows the foes in sight and what each option would do. It gives no advice."""

from pokecoord_rl.game.prompts import brief
from pokecoord_rl.game.prompts.labels import brief_name, type_hint
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import expected, net, partner_attacks
from pokecoord_rl.game.state.simulated_damage import SIMULATED
from pokecoord_rl.game.state.threats import GUARDS, blocked, partner_guards
from pokecoord_rl.types.position import Option, View

RULES = (
    "Win this Pokémon battle with your partner. A percentage is the damage that an option would deal or block. "
    "Say a message, or Choose an option."
)
SAY, CHOOSE, talk_text = brief.SAY, brief.CHOOSE, brief.talk_text


def percent(share: float) -> str:
    """Always two digits, so that a model which reads digit by digit can compare the first."""
    return f"{max(0, min(99, round(100 * share))):02d}%"


def own_share(view: View, option: Option) -> float | None:
    """None if the option neither attacks a foe nor guards, or if the seat cannot see what it would hit."""
    if view.blind or option.target in (*view.hidden_places, "partner"):
        return None
    if option.kind != "move":
        return None if "active" in view.request else expected(view, option, SIMULATED)
    if option.move in GUARDS:
        return min(blocked(view, option, SIMULATED), view.me.health)
    return expected(view, option, SIMULATED) if dex.move(option.move).is_attack else None


def partner_shares(view: View) -> dict[Option, float]:
    """The attacks and guards of a partner that cannot see what this seat sees."""
    partner = view.partner.active
    if not (partner and view.guides_partner and "active" in view.request):
        return {}
    attacks = partner_attacks(view, SIMULATED, with_tera=True).items()
    shares = {option: net(dealt) for option, dealt in attacks if option.target not in view.hidden_places}
    shares |= {
        guard: min(blocked(view, guard, SIMULATED, partners=True), partner.health) for guard in partner_guards(view)
    }
    return {option: share for option, share in shares.items() if partner.choice_lock in ("", option.move)}


def _line(view: View, option: Option, share: float | None, hints: Hints) -> str:
    shown = f"{percent(share)} " if share is not None and hints in ("damage", "tactics") else ""
    return shown + brief_name(view, option)


def label(view: View, option: Option, hints: Hints) -> str:
    share = own_share(view, option) if hints in ("damage", "tactics") else None
    return (type_hint(view, option) if hints == "types" else "") + _line(view, option, share, hints)


def position_text(view: View, hints: Hints) -> str:
    foes = [f"{place} {foe.name} is {brief.condition(foe)}" for place in view.foes if (foe := view.at(place))]
    lines = [f"You are {view.me.species}. " + (f"The {', the '.join(foes)}." if foes else "You see no foe.")]
    lines += (f"{n}. {label(view, option, hints)}" for n, option in enumerate(view.options, 1))
    if shares := partner_shares(view):
        lines += ["Your partner can use:", *(_line(view, option, share, hints) for option, share in shares.items())]
    return "\n".join(lines)
