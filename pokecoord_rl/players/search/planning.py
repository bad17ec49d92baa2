"""How `bot:search` finds its plan: every sensible option in two imagined battles, then the best few in more."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import net
from pokecoord_rl.game.state.options import move_options
from pokecoord_rl.game.state.rough_damage import ROUGH
from pokecoord_rl.players.search.knowledge import known_position
from pokecoord_rl.sim.imagined import look_ahead
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.sim.worker import private_worker
from pokecoord_rl.types.position import PARTNER, Option, Pokemon, View

_FIRST_LOOKS, _SECOND_LOOKS = 2, 3
_SHORTLIST = 3
_WITH_TERA = 2
_FOR_THE_PARTNER = ("pollenpuff", "healpulse", "floralhealing", "decorate", "instruct", "afteryou")
_value_model = cache(read_value_model)


class Plan(NamedTuple):
    options: Mapping[str, Option]
    """By seat."""
    win_chance: float
    next_best: float


def partner_options(view: View) -> list[Option]:
    """As far as the view shows them: the partner's own request may forbid some."""
    partner, seat = view.partner, PARTNER[view.seat]
    if partner.active is None or "active" not in view.request:
        return []
    present = frozenset({*view.present, "partner"})
    moves = [dex.move(move) for move in partner.active.moves if partner.active.choice_lock in ("", move)]
    teras = (False,) if partner.tera_used else (False, True)
    options = [
        each for tera in teras for move in moves for each in move_options(seat, move.id, move.target, present, tera)
    ]
    bench = [n for n, member in enumerate(partner.members) if n and member.hp and view.sight != "field"]
    return options + [Option(f"switch {n + 1}", "switch", member=n) for n in bench]


def _sensible(view: View, options: Sequence[Option], user: Pokemon, ally: Pokemon | None) -> list[Option]:
    """Without attacks on the partner, and with Tera only on the hardest hits."""

    def is_friendly(option: Option) -> bool:
        return option.move in _FOR_THE_PARTNER or dex.move(option.move).target.startswith("adjacentAlly")

    kept = [option for option in options if option.target != "partner" or is_friendly(option)] or list(options)
    with_tera = sorted((each for each in kept if each.tera), key=lambda o: -net(ROUGH.by_place(view, o, user, ally)))
    return [option for option in kept if not option.tera] + with_tera[:_WITH_TERA]


def best_plan(view: View, seed: int, partners: Sequence[Option] = ()) -> Plan:
    """`partners` are the options that the partner may take. Without any, a script stands in for it."""
    worker, position = private_worker(), known_position(view)

    def chances(plans: Sequence[Mapping[str, Option]], looks: range) -> np.ndarray:
        if not plans:
            return np.zeros(0)
        versions = [{seat: option.command for seat, option in plan.items()} for plan in plans]
        seeds = [showdown_seed(seed, "search", look) for look in looks]
        return look_ahead(worker, position, versions, seeds, _value_model()).mean(axis=0)

    choices = {view.seat: _sensible(view, view.options, view.me, view.partner.active)}
    if partners:
        choices[PARTNER[view.seat]] = _sensible(view, partners, view.partner.members[0], view.own.active)
    settled = {seat: options[0] for seat, options in choices.items() if len(options) == 1}
    singles = [(seat, option) for seat, options in choices.items() if len(options) > _SHORTLIST for option in options]
    first = chances([settled | {seat: option} for seat, option in singles], range(_FIRST_LOOKS))
    ranked = [singles[n] for n in np.argsort(-first, kind="stable")]
    choices |= {seat: [option for own, option in ranked if own == seat][:_SHORTLIST] for seat, _ in singles}
    plans = [dict(zip(choices, options, strict=True)) for options in product(*choices.values())]
    second = chances(plans, range(_FIRST_LOOKS, _FIRST_LOOKS + _SECOND_LOOKS))
    # The first looks count too, each option against the best of its seat.
    alone = dict(zip(singles, first, strict=True))
    earlier = np.array([sum(alone.get(single, 0) for single in plan.items()) for plan in plans])
    worth = second + (earlier - earlier.max()) * _FIRST_LOOKS / _SECOND_LOOKS / len(choices)
    best, *others = np.argsort(-worth, kind="stable")
    return Plan(plans[best], float(second[best]), float(second[others[0] if others else best]))
