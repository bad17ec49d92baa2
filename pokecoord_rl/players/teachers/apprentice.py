"""Scripts in the facts wording: `bot:apprentice`, which knows only the form of talk, and `bot:reckoner`."""

import random
from collections.abc import Callable, Mapping, Sequence

from pokecoord_rl.game.prompts.facts import own_share, partner_shares
from pokecoord_rl.game.prompts.mentions import requested
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.players.teachers.requests import plain_request
from pokecoord_rl.types import Observation
from pokecoord_rl.types.position import Option


def _reply(obs: Observation, pick: Callable[[Mapping[Option, float]], Option]) -> str:
    """A seat that sees for its partner first asks it for a move. A seat that is asked does as it is asked."""
    view = obs.view
    if obs.may_speak and not obs.sent and (shares := partner_shares(view)):
        asked = pick(shares)
        return f"Say {plain_request(view, asked, shares[asked])}"
    followed: Sequence[Option] = requested(obs.received[-1], view.options) if obs.received else ()
    own = {option: own_share(view, option) or 0 for option in followed or view.options}
    return f"CHOOSE {view.options.index(pick(own)) + 1}"


def apprentice(obs: Observation, hints: Hints) -> str:
    """Its requests and its own choices are random, so it teaches no skill."""
    return _reply(obs, lambda shares: random.Random(obs.seed).choice(list(shares)))


def reckoner(obs: Observation, hints: Hints) -> str:
    """Takes and requests the largest percentage. It is the simplest account of a team that reads this wording."""
    order = random.Random(obs.seed).sample
    return _reply(obs, lambda shares: max(order(list(shares), len(shares)), key=lambda each: min(shares[each], 0.99)))
