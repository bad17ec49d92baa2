"""What stands beside a player's rating. All of it is measured against the anchor, so that players can be compared."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.leaderboard.pairings import ANCHOR, Pairing
from pokecoord_rl.evaluate.results import ArmResult, Wins
from pokecoord_rl.evaluate.study.summary import Tally


class TalkValue(TypedDict):
    """The win rate heard less that muted, paired by draw."""

    heard: float
    muted: float
    difference: float
    ci95: list[float]


class WithStrangers(Wins):
    partners: int


class Profile(TypedDict):
    """A figure is None if its pairings were not played, or have no valid result."""

    with_itself: Wins | None
    talk_value: TalkValue | None
    first_seat: WithStrangers | None
    second_seat: WithStrangers | None
    messages_per_turn: float | None
    prompt_tokens_per_battle: float | None
    completion_tokens_per_battle: float | None
    invalid_reply_rate: float | None
    """The last four are of both seats, beside itself. They stand even if that result is not valid."""


def profile_of(name: str, results: Mapping[Pairing, ArmResult], tallies: Mapping[Pairing, Tally]) -> Profile:
    """`tallies` are those of the valid results."""
    alone = Pairing(name, name, ANCHOR)
    heard, muted, result = tallies.get(alone), tallies.get(alone._replace(muted=True)), results.get(alone)
    mixed = {
        each: tally
        for each, tally in tallies.items()
        if each.first != each.second and each.opponent == ANCHOR and not each.muted
    }
    return {
        "with_itself": heard.won if heard else None,
        "talk_value": _talk_value(heard, muted) if heard and muted else None,
        "first_seat": _pooled([tally for each, tally in mixed.items() if each.first == name]),
        "second_seat": _pooled([tally for each, tally in mixed.items() if each.second == name]),
        "messages_per_turn": result["metrics"]["messages_per_turn"] if result else None,
        "prompt_tokens_per_battle": result["prompt_tokens_per_battle"] if result else None,
        "completion_tokens_per_battle": result["completion_tokens_per_battle"] if result else None,
        "invalid_reply_rate": result["invalid_reply_rate"] if result else None,
    }


def _talk_value(heard: Tally, muted: Tally) -> TalkValue:
    estimate = stats.rate_difference(heard.shares, muted.shares)
    rates = float(heard.wins.mean()), float(muted.wins.mean())
    return {"heard": rates[0], "muted": rates[1], "difference": estimate.mean, "ci95": estimate.ci95}


def _pooled(tallies: Sequence[Tally]) -> WithStrangers | None:
    """Every partner meets the same draws, so more partners are not more draws."""
    if not tallies:
        return None
    wins = np.sum([tally.wins.sum(axis=1) for tally in tallies], axis=0)
    battles = np.full(len(wins), 2 * len(tallies))
    ci95 = tallies[0].won["ci95"] if len(tallies) == 1 else stats.share_interval(wins, battles)
    return {"win_rate": float(wins.sum() / battles.sum()), "ci95": ci95, "partners": len(tallies)}
