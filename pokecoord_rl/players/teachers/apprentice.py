"""Scripts in the facts wording: `bot:apprentice`, which knows only the form of talk, and `bot:reckoner`."""

import random
from collections.abc import Callable, Mapping, Sequence

from pokecoord_rl.game.prompts.facts import own_share, partner_shares
from pokecoord_rl.game.prompts.mentions import requested
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.threats import GUARDS
from pokecoord_rl.players.teachers.requests import plain_request
from pokecoord_rl.types import Observation
from pokecoord_rl.types.position import Option


def _can_be_requested(option: Option) -> bool:
    is_move = option.kind == "move" and option.target != "partner"
    return is_move and (option.move in GUARDS or dex.move(option.move).is_attack)


def _reply(obs: Observation, pick: Callable[[Mapping[Option, float]], Option], unasked: Sequence[Option]) -> str:
    """A seat that sees for its partner first asks it for a move. A seat that is asked does as it is asked."""
    view = obs.view
    if obs.may_speak and not obs.sent and (shares := partner_shares(view)):
        asked = pick(shares)
        return f"Say {plain_request(view, asked, shares[asked])}"
    followed: Sequence[Option] = requested(obs.received[-1], view.options) if obs.received else ()
    own = {option: own_share(view, option) or 0 for option in followed or unasked}
    return f"CHOOSE {view.options.index(pick(own)) + 1}"


def apprentice(obs: Observation, hints: Hints) -> str:
    """Its requests and its own choices are random, so its talk is worth nothing.

    A blind seat chooses among what it might be asked for. Otherwise any request would keep it from hitting its partner.
    """
    options = obs.view.options
    unasked = [option for option in options if obs.view.blind and _can_be_requested(option)] or options
    return _reply(obs, lambda shares: random.Random(obs.seed).choice(list(shares)), unasked)


def reckoner(obs: Observation, hints: Hints) -> str:
    """Takes and requests the largest percentage. It is the simplest account of a team that reads this wording."""

    def largest(shares: Mapping[Option, float]) -> Option:
        shuffled = random.Random(obs.seed).sample(list(shares), len(shares))
        return max(shuffled, key=lambda each: min(shares[each], 0.99))

    return _reply(obs, largest, obs.view.options)
