"""How a training run's talk changed: the same positions at each checkpoint, and the kinds of message over time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from pokecoord_rl.evaluate import metrics, stats
from pokecoord_rl.evaluate.talk.acts import Kind
from pokecoord_rl.evaluate.talk.reader.rules import read_by_rules
from pokecoord_rl.report.charts.chart import Chart, Point, Series
from pokecoord_rl.report.viewer.packed_battles import PackedBattles, evaluation_label
from pokecoord_rl.report.viewer.story import choice_text, on_the_field
from pokecoord_rl.report.viewer.terms import explanations
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.train.run.folder import Evaluated
from pokecoord_rl.train.run.saved_episodes import SavedEpisodes
from pokecoord_rl.types import Episode
from pokecoord_rl.types.position import SIDES

T = TypeVar("T")
_POSITIONS, _CHECKPOINTS = 4, 5
_WINDOWS, _STEPS_A_WINDOW = 8, 6
_KINDS = (*get_args(Kind), "not understood")
_READING = (
    "A plan names the speaker's move, and a request the partner's. Fixed rules read the messages that were sent while "
    "moves were chosen, and one can be of several kinds. Bands are 95% intervals."
)


class Remark(NamedTuple):
    seat: str
    message: str | None
    choice: str
    invalid: bool


class Exchange(NamedTuple):
    """A checkpoint's talk and choices in one position."""

    step: int
    remarks: list[Remark]
    address: str
    """Empty if the viewer lacks the battle."""


class Position(NamedTuple):
    draw: int
    side: int
    team: list[str]
    foes: list[str]
    exchanges: list[Exchange]

    @property
    def changed(self) -> bool:
        return any(exchange.remarks != self.exchanges[0].remarks for exchange in self.exchanges)

    @property
    def terms(self) -> list[str]:
        remarks = [remark for exchange in self.exchanges for remark in exchange.remarks]
        return explanations(text for remark in remarks for text in (remark.message or "", remark.choice))


class Positions(NamedTuple):
    shown: list[Position]
    changed: int
    compared: int


def _spread(items: Sequence[T], most: int) -> list[T]:
    """Evenly, from the first to the last."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _heard(each: Evaluated) -> Iterable[Episode]:
    arm = each.summary["results"][0]["arm"]
    return (episode for episode in read_episodes(each.folder) if episode.arm == arm)


def same_positions(evaluations: Sequence[Evaluated], viewer: PackedBattles) -> Positions:
    """Only a battle's opening is the same at every checkpoint. The first few that changed are shown."""
    positions: dict[tuple[int, int], Position] = {}
    for each in _spread(evaluations, _CHECKPOINTS):
        for episode in (episode for episode in _heard(each) if episode.team_turns):
            field, place = on_the_field(episode), (episode.draw, episode.side)
            team, foes = ([field[seat] for seat in SIDES[side]] for side in (episode.side, 1 - episode.side))
            calls = (call for call in episode.team_turns[0].calls if call.kind != "refused")
            remarks = [Remark(call.seat, call.message, choice_text(call), bool(call.error)) for call in calls]
            exchange = Exchange(each.step, remarks, viewer.address(evaluation_label(each), episode, 1))
            positions.setdefault(place, Position(*place, team, foes, [])).exchanges.append(exchange)
    compared = [position for position in positions.values() if len(position.exchanges) > 1]
    changed = [position for position in compared if position.changed]
    return Positions((changed or compared)[:_POSITIONS], len(changed), len(compared))


def _kinds_a_turn(step: float, episodes: Iterable[Episode]) -> dict[str, Point]:
    """The draw is the unit of the intervals."""
    by_draw = defaultdict[int, np.ndarray](lambda: np.zeros(1 + len(_KINDS)))
    for episode in episodes:
        counts = by_draw[episode.draw]
        counts[0] += len({team_turn.turn for team_turn in episode.team_turns})
        for call, scene in metrics.spoken(episode):
            acts = read_by_rules(call.message or "", scene)
            kinds = _KINDS[-1:] if acts is None else [act.kind for act in acts]
            counts[1:] += [kind in kinds for kind in _KINDS]
    turns, *sent = np.reshape(list(by_draw.values()), (-1, 1 + len(_KINDS))).T
    return {
        kind: Point(step, float(own.sum() / turns.sum()), stats.count_interval(own, turns) or ())
        for kind, own in zip(_KINDS, sent, strict=True)
        if turns.any()
    }


def _chart(title: str, source: str, by_step: Sequence[Mapping[str, Point]]) -> list[Chart]:
    """A kind that was never sent is left out, and the others keep their colours."""
    curves = {kind: [points[kind] for points in by_step if points] for kind in _KINDS}
    series = {
        kind: Series([points], look=(n, 0))
        for n, (kind, points) in enumerate(curves.items())
        if any(point.y for point in points)
    }
    return [Chart(title, f"{source} {_READING}", "step", "Messages a turn", series)] * bool(series)


def kinds_of_message(evaluations: Sequence[Evaluated], saved: SavedEpisodes) -> list[Chart]:
    steps = saved.steps()
    windows = [_spread(own.tolist(), _STEPS_A_WINDOW) for own in np.array_split(steps, _WINDOWS) if len(own)]
    trained = [_kinds_a_turn(own[-1], (each for step in own for each in saved.read(step))) for own in windows]
    evaluated = [_kinds_a_turn(each.step, _heard(each)) for each in evaluations]
    return [
        *_chart("Kinds of message at each checkpoint", "On the same battles.", evaluated),
        *_chart("Kinds of message in training", "A point pools some steps up to its own.", trained),
    ]
