"""Reviews one battle. Unlike the seats, the reviewer knows the foes' whole teams and what they chose in that turn."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.labels import full_name
from pokecoord_rl.sim.forks import Fork, Playout, Scorer
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.sim.worker import SEATS, Worker
from pokecoord_rl.types import Episode

_SHORTLIST = 3
_SEARCH_LUCKS, _JUDGING_LUCKS = 2, 4
Choices = Mapping[str, str]


class Reviewed(NamedTuple):
    """A team's decision. The figures are chances of winning."""

    at: int
    turn: int
    win_chance: float
    """Before the decision."""
    played: float
    best_alone: float
    """Had one seat chosen better, with its partner's choice as it was."""
    best: float
    better: dict[str, str]
    """By seat, the best plan's options that differ from those played."""
    own_gains: float | None = None
    """What each seat could have gained alone, added up. A review of version 1 lacks it."""

    @property
    def regret(self) -> float:
        return self.best - self.played

    @property
    def regret_alone(self) -> float:
        """Two separate mistakes are not a joint one, so both seats' gains count."""
        return self.best_alone - self.played if self.own_gains is None else self.own_gains


class _Decision(NamedTuple):
    at: int
    turn: int
    played: Choices
    """Of all the seats that were asked."""
    options: dict[str, dict[str, str]]
    """By seat of the team, each command's name."""
    with_tera: set[str]
    """Those of the commands that use Tera."""


def _decisions(worker: Worker, episode: Episode) -> Iterator[_Decision]:
    log = episode.input_log
    with Battle(worker, log[: 1 + len(SEATS)], max_turns=episode.turns) as battle:
        while not battle.ended and (at := len(battle.sim.inputs)) < len(log):
            asked = sum("wait" not in request for request in battle.sim.requests.values())
            played = {line[1:3]: line[4:] for line in log[at : at + asked]}
            views = list(map(battle.accepted, battle.views(episode.side, "full")))
            options = {view.seat: {o.command: full_name(view, o) for o in view.options} for view in views}
            if free := {seat: own for seat, own in options.items() if len(own) > 1 and played[seat] in own}:
                with_tera = {option.command for view in views for option in view.options if option.tera}
                yield _Decision(at, battle.turn, played, free, with_tera)
            battle.step(played)


def _without_repeated_tera(
    decisions: Sequence[_Decision], singles: Sequence[Sequence[Choices]], worths: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Tera can be used once, so a seat is charged once for holding it back: where it would have added the most."""
    allowed = [worth.copy() for worth in worths]
    for seat in SEATS:
        held_back = []
        for n, (decision, own, worth) in enumerate(zip(decisions, singles, worths, strict=True)):
            tera = np.array([single.get(seat) in decision.with_tera for single in own])
            if tera.any() and decision.played[seat] not in decision.with_tera:
                plain = np.array([not single or seat in single for single in own]) & ~tera
                held_back.append((worth[tera].max() - worth[plain].max(), n, tera))
        for _, n, tera in sorted(held_back, key=lambda each: each[:2])[:-1]:
            allowed[n][tera] = -np.inf
    return allowed


def _pairs(decision: _Decision, singles: Sequence[Choices], worth: np.ndarray) -> list[Choices]:
    """The played choices, then each seat's best changes crossed."""
    ranked = [singles[n] for n in np.argsort(-worth, kind="stable") if np.isfinite(worth[n])]
    shortlists = [[single for single in ranked if seat in single][:_SHORTLIST] for seat in decision.options]
    return [{}, *({**first, **second} for first, second in (product(*shortlists) if shortlists[1:] else ()))]


def _own_best(seat: str, singles: Sequence[Choices], worth: np.ndarray) -> Choices:
    """No change at all, if none of the seat's is better."""
    return singles[int(np.where([not single or seat in single for single in singles], worth, -np.inf).argmax())]


async def win_chances(
    scorer: Scorer,
    episode: Episode,
    versions: Sequence[tuple[int, Sequence[Choices]]],
    model: ValueModel,
    luck: str,
    lucks: int,
    turns: int = 1,
) -> list[np.ndarray]:
    """For each place in the input log, the team's mean chance after each version of all the seats' choices."""
    playout = Playout(turns, "all-round", model)
    forks = [
        Fork(at, own, [showdown_seed(episode.seed, "review", at, luck, n) for n in range(lucks)], playout)
        for at, own in versions
    ]
    return [
        np.array([[each.seen_from(episode.side).win_chance for each in by_luck] for by_luck in own]).mean(axis=1)
        for own in await scorer.score(episode.input_log, forks)
    ]


async def review_battle(worker: Worker, scorer: Scorer, episode: Episode, model: ValueModel) -> list[Reviewed]:
    """Plans are picked on some luck and judged on other luck, so that a lucky pick does not pass for regret."""
    decisions = list(_decisions(worker, episode))

    async def chances(changes: Sequence[Sequence[Choices]], luck: str, lucks: int, turns: int = 1) -> list[np.ndarray]:
        """For each decision, after each change to what was played."""
        versions = [
            (decision.at, [{**decision.played, **change} for change in own])
            for decision, own in zip(decisions, changes, strict=True)
        ]
        return await win_chances(scorer, episode, versions, model, luck, lucks, turns)

    singles: list[list[Choices]] = [
        [{}, *({seat: c} for seat, own in each.options.items() for c in own if c != each.played[seat])]
        for each in decisions
    ]
    single_worths = _without_repeated_tera(decisions, singles, await chances(singles, "search", _SEARCH_LUCKS))
    pairs = list(map(_pairs, decisions, singles, single_worths))
    pair_worths = await chances(pairs, "search", _SEARCH_LUCKS)
    finalists = []
    for decision, own_singles, alone, own_pairs, together in zip(
        decisions, singles, single_worths, pairs, pair_worths, strict=True
    ):
        single = own_singles[alone.argmax()]
        plan = own_pairs[together.argmax()] if together.max() > alone.max() else single
        finalists.append([{}, single, plan, *(_own_best(seat, own_singles, alone) for seat in decision.options)])
    judged, before = await chances(finalists, "judge", _JUDGING_LUCKS), await chances([[{}]] * len(decisions), "", 1, 0)
    reviewed = []
    for decision, (now,), worth, plans in zip(decisions, before, judged, finalists, strict=True):
        played, best_alone, best, *by_seat = worth.round(4).tolist()
        better = {seat: decision.options[seat][command] for seat, command in plans[2].items()}
        gains = round(sum(each - played for each in by_seat), 4)
        reviewed.append(
            Reviewed(decision.at, decision.turn, round(float(now), 4), played, best_alone, best, better, gains)
        )
    return reviewed
