"""What `bot:search` says and chooses.

A seat that lacks part of the picture tells its partner the part that it has. A seat that has the whole picture, or has
been told the rest, proposes a plan for both. A seat that is asked for a move plays it.
"""

import re
from functools import reduce

from pokecoord_rl.game.prompts.mentions import mentions
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.rough_damage import ROUGH
from pokecoord_rl.game.state.threats import GUARDS, threat
from pokecoord_rl.players.search.knowledge import briefed, briefing, is_missing_something
from pokecoord_rl.players.search.planning import Plan, best_plan, partner_options
from pokecoord_rl.types import Chose, Observation
from pokecoord_rl.types.position import PARTNER, Option, Pokemon, View

_BRIEFING = re.compile(r"(?:On the (?:left|right) I see|My own Pokémon|I cannot see).*? What is your plan\?")


def _action(option: Option, team: tuple[Pokemon, ...], other: str) -> str:
    """Foes go by their place, which a seat that cannot see them knows too."""
    if option.kind != "move":
        return f"switch to {team[option.member].species}"
    aims = {"left": " on the left foe", "right": " on the right foe", "partner": f" on {other}", "self": " on itself"}
    return f"{'Terastallize and ' * option.tera}use {dex.move(option.move).name}{aims.get(option.target, '')}"


def _reason(view: View, option: Option, user: Pokemon, ally: Pokemon | None) -> str:
    if option.kind != "move" or option.move in GUARDS:
        risk = threat(view, user, ally, ROUGH)
        return f"{user.name} is likely to lose {min(risk, user.health):.0%} otherwise" if risk else ""
    dealt = ROUGH.by_place(view, option, user, ally).items()
    hits = [(foe, share) for place, share in dealt if place != "partner" and (foe := view.at(place))]
    return " and ".join(
        f"{user.name} should {'knock out' if share >= foe.health else f'take {share:.0%} from'} {foe.name}"
        for foe, share in hits
    )


def _proposal(view: View, plan: Plan) -> str:
    own, theirs, partner = plan.options[view.seat], plan.options.get(PARTNER[view.seat]), view.partner
    sentences = [f"I will {_action(own, view.own.members, 'you')}."]
    reasons = [_reason(view, own, view.me, partner.active)]
    if theirs:
        sentences.append(f"Please {_action(theirs, partner.members, 'me')}.")
        reasons.append(_reason(view, theirs, partner.members[0], view.own.active))
    outlook = f"looking a turn ahead puts our chances at {plan.win_chance:.0%}"
    return " ".join([*sentences, f"The reason: {'; '.join(filter(None, [*reasons, outlook]))}."])


def _asked_for(view: View, message: str) -> Option | None:
    message = _BRIEFING.sub("", message).partition("The reason:")[0]
    for option in view.options:
        if f"Please {_action(option, view.own.members, 'me')}." in message:
            return option
    if not (request := mentions(message, view.partner.members[0].moves, view.me.moves)[1]):
        return None
    fitting = [option for option in view.options if request.matches(option.move, option.target)]
    with_tera = bool(re.search(r"\b(?:you|please)\b[^.;]*\bTera", message, re.IGNORECASE))
    return min(fitting, key=lambda each: (each.target == "partner", each.tera != with_tera), default=None)


def _promised(view: View, message: str, partners: Option | None) -> Option | None:
    """The seat's own part of its proposal, unless the partner has chosen something else."""
    if partners and f"Please {_action(partners, view.partner.members, 'me')}." not in message:
        return None
    return next((each for each in view.options if f"I will {_action(each, view.own.members, 'you')}." in message), None)


def search(obs: Observation, hints: Hints) -> str:
    view = reduce(briefed, obs.received, obs.view)
    if view.options[0].kind == "revive":
        return "CHOOSE 1"
    chosen = next((each.option for each in obs.heard if isinstance(each, Chose) and each.seat != view.seat), None)
    known = chosen if chosen and (chosen.kind == "move" or view.sight != "field") else None
    option = next(filter(None, (_asked_for(view, message) for message in reversed(obs.received))), None)
    if option is None and obs.sent:
        option = _promised(view, obs.sent[-1], known)
    if option is None:
        speaks = obs.may_speak and not obs.sent and "active" in view.request
        if speaks and is_missing_something(view) and not obs.received:
            return f"SAY {briefing(obs.view)} What is your plan?"
        leads = chosen is None and (speaks or obs.rules.talk.one_mind)
        plan = best_plan(view, obs.seed, partner_options(view) if leads else [known] if known else [])
        if speaks:
            return f"SAY {_proposal(view, plan)}"
        option = plan.options[view.seat]
    return f"CHOOSE {view.options.index(option) + 1}"
