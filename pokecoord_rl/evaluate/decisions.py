"""What training compared, for a reader: the branches of each decision, with equal ones counted together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pokecoord_rl.types import Branch, Call, Episode


class Line(NamedTuple):
    turn: int
    seat: str
    reply: str
    valid: bool
    advantage: float | None


class DistinctBranch(NamedTuple):
    lines: tuple[Line, ...]
    reward: float
    copies: int


class Decision(NamedTuple):
    draw: int
    turn: int | None
    """None if whole battles were compared."""
    prompt: str
    """The last user message of its first call."""
    versions: list[DistinctBranch]
    """The best first."""

    @property
    def stake(self) -> float:
        return self.versions[0].reward - self.versions[-1].reward


def _decision(draw: int, turn: int | None, calls: Sequence[Call], branches: Iterable[Branch]) -> Decision:
    copies = Counter(
        (tuple(Line(c.turn, c.seat, c.reply.text, c.error is None, c.advantage) for c in branch.calls), branch.reward)
        for branch in branches
    )
    versions = sorted(
        (DistinctBranch(*key, count) for key, count in copies.items()), key=lambda version: -version.reward
    )
    return Decision(draw, turn, next((call.reply.prompt.user for call in calls if call.reply.prompt), ""), versions)


def decisions(episodes: Iterable[Episode]) -> Iterator[Decision]:
    """Of a step's saved episodes."""
    for draw, group in groupby(episodes, lambda episode: episode.draw):
        played = list(group)
        if battles := [Branch(episode.calls, episode.reward) for episode in played if episode.reward is not None]:
            yield _decision(draw, None, played[0].calls, battles)
        for team_turn in (each for episode in played for each in episode.team_turns if each.branches):
            yield _decision(draw, team_turn.turn, team_turn.calls, team_turn.branches)


def weightiest(episodes: Iterable[Episode], count: int) -> list[Decision]:
    return sorted(decisions(episodes), key=lambda decision: -decision.stake)[:count]
