"""`bot:babbler`, from which nano learns the form of replies."""

import random

from pokecoord_rl.game.prompts.labels import compact_label, compact_partner_labels, option_numbers
from pokecoord_rl.game.prompts.replies import name_key
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.types import Observation


def babbler(obs: Observation, hints: Hints) -> str:
    """Random legal play with messages in the compact wording: it teaches the form of replies, and no skill.

    It announces a random option and takes it. To a blind partner it suggests a random attack instead, and when
    blind it follows a suggestion if it can.
    """
    view, rng = obs.view, random.Random(obs.seed)
    label = compact_label(view, rng.choice(view.options), hints)
    if obs.may_speak and not obs.sent:
        if view.blind:
            return "SAY help"
        suggestions = compact_partner_labels(view, hints) if view.guides_partner and "active" in view.request else []
        return f"SAY {rng.choice(suggestions or ['go']) if view.guides_partner else label}"
    promised = obs.received if view.blind else obs.sent * (not view.guides_partner)
    return f"CHOOSE {promised[-1] if promised and name_key(promised[-1]) in option_numbers(view) else label}"
