"""Ratings, and what stands beside them, from finished runs that were played under the same conditions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.leaderboard.pairings import ANCHOR as ANCHOR
from pokecoord_rl.evaluate.leaderboard.pairings import Pairing
from pokecoord_rl.evaluate.leaderboard.profiles import Profile, profile_of
from pokecoord_rl.evaluate.leaderboard.ratings import Meeting, rate
from pokecoord_rl.evaluate.leaderboard.runs import Conditions, Run, read_runs, same_players, shared_conditions
from pokecoord_rl.evaluate.leaderboard.suites import suite_of
from pokecoord_rl.evaluate.results import Identity, Wins
from pokecoord_rl.evaluate.study.compare import read_tally
from pokecoord_rl.evaluate.study.folder import read_software
from pokecoord_rl.evaluate.study.summary import Tally
from pokecoord_rl.evaluate.validity import Validity, validity_of
from pokecoord_rl.rollout.records import FORMAT_VERSION


class Rated(TypedDict):
    player: str
    rating: float
    ci95: list[float]
    battles: int
    fallback_share: float
    opponent_fallback_share: float
    """Both are the largest in the pairings that the rating rests on."""


class LeftOut(Validity):
    """A pairing whose moves were mostly random."""

    first: str
    second: str
    opponent: str


class HeadToHead(Wins, Validity):
    player: str
    opponent: str
    opponent_wins: Wins
    """A tie is a win for neither."""


class CrossPlay(Wins, Validity):
    """Two players as partners, against the anchor."""

    first: str
    second: str


class Board(TypedDict):
    """The shipped ladder lacks the keys that are not required."""

    format_version: int
    suite: str | None
    settings: Conditions
    players: dict[str, Identity]
    ratings: list[Rated]
    profiles: NotRequired[dict[str, Profile]]
    head_to_head: list[HeadToHead]
    cross_play: list[CrossPlay]
    left_out: NotRequired[list[LeftOut]]
    software: NotRequired[list[Software]]


def read_leaderboard(folders: Sequence[Path], mode: str | None = None) -> Board:
    """Pools every run in or under `folders`. `mode` picks the arm of runs that have several."""
    found = read_runs(folders, mode)
    conditions, players = (shared_conditions(found), same_players(found)) if found else (None, {})
    # The same players on the same draws are a copy, not more evidence.
    runs: dict[Pairing, Run] = {}
    for run in found:
        runs.setdefault(run.pairing, run)
    if not conditions or not any(pairing.is_rated for pairing in runs):
        raise PokecoordError("No run has one player in both seats against another player, so none can be rated.")
    results = {pairing: run.result for pairing, run in runs.items()}
    validity = {pairing: validity_of(result) for pairing, result in results.items()}
    tallies = {
        pairing: read_tally(run.home, run.result["arm"], conditions["battles"])
        for pairing, run in runs.items()
        if run.result["valid"]
    }
    rated = {pairing: tally for pairing, tally in tallies.items() if pairing.is_rated}
    software = {str(each): each for run in runs.values() for each in read_software(run.home)}
    return {
        "format_version": FORMAT_VERSION,
        "suite": suite_of(conditions),
        "settings": conditions,
        "players": players,
        "ratings": _ratings(rated, validity),
        "profiles": {name: profile_of(name, results, tallies) for name in players},
        "head_to_head": [
            {
                "player": each.first,
                "opponent": each.opponent,
                **tally.won,
                **validity[each],
                "opponent_wins": tally.lost,
            }
            for each, tally in rated.items()
        ],
        "cross_play": [
            {"first": each.first, "second": each.second, **tally.won, **validity[each]}
            for each, tally in tallies.items()
            if each.opponent == ANCHOR and not each.muted
        ],
        "left_out": [
            {"first": each.first, "second": each.second, "opponent": each.opponent, **own}
            for each, own in validity.items()
            if not own["valid"]
        ],
        "software": list(software.values()),
    }


def _ratings(rated: Mapping[Pairing, Tally], validity: Mapping[Pairing, Validity]) -> list[Rated]:
    meetings = [Meeting(each.first, each.opponent, tally.points) for each, tally in rated.items()]
    ratings = sorted(rate(meetings, ANCHOR).items(), key=lambda item: -item[1].rating) if meetings else []
    shares: dict[str, list[tuple[float, float]]] = {}
    for each in rated:
        own, theirs = validity[each]["fallback_share"], validity[each]["opponent_fallback_share"]
        shares.setdefault(each.first, []).append((own, theirs))
        shares.setdefault(each.opponent, []).append((theirs, own))
    return [
        {
            "player": name,
            "rating": rating,
            "ci95": ci95,
            "battles": sum(validity[each]["battles"] for each in rated if name in each.names),
            "fallback_share": max(own for own, _ in shares[name]),
            "opponent_fallback_share": max(theirs for _, theirs in shares[name]),
        }
        for name, (rating, ci95) in ratings
    ]


def ranked(board: Board) -> list[str]:
    """Every player: the best first, and those without a rating last."""
    return list(dict.fromkeys([*(row["player"] for row in board["ratings"]), *board["players"]]))
