"""Ratings and a cross-play matrix from finished runs that were played under the same conditions."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict, cast

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.leaderboard.ratings import Meeting, rate
from pokecoord_rl.evaluate.leaderboard.suites import suite_of
from pokecoord_rl.evaluate.results import ROLES, Identity, Wins
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.compare import read_tally
from pokecoord_rl.evaluate.study.summary import Tally
from pokecoord_rl.evaluate.validity import Validity, validity_of
from pokecoord_rl.rollout.records import FORMAT_VERSION
from pokecoord_rl.types.rules import Talk

ANCHOR = "bot:max-damage"
LEADERBOARD = "leaderboard.json"
_SHARED = ("stream", "seed", "battles", "teams", "sight", "max_turns", "prompt_version", "showdown_version")


class Conditions(TypedDict):
    """What all of a board's runs have in common."""

    arm: str
    opponent_mode: str
    stream: str
    seed: int
    battles: int
    teams: str | None
    sight: str
    max_turns: int
    prompt_version: int
    showdown_version: str
    style: dict[str, object]
    sampling: dict[str, object]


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


class CrossPlay(Wins, Validity):
    """Two players as partners, against the anchor."""

    first: str
    second: str


class Board(TypedDict):
    format_version: int
    suite: str | None
    settings: Conditions
    players: dict[str, Identity]
    ratings: list[Rated]
    head_to_head: list[HeadToHead]
    cross_play: list[CrossPlay]
    left_out: NotRequired[list[LeftOut]]


class _Run(NamedTuple):
    home: Path
    players: list[Identity]
    conditions: Conditions
    validity: Validity

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(player["spec"] for player in self.players)


def read_leaderboard(folders: Sequence[Path], mode: str | None = None) -> Board:
    """Pools every run in or under `folders`. `mode` picks the arm of runs that have several."""
    runs = [_read_run(home, mode) for home in _find_runs(folders)]
    conditions, players = _shared_conditions(runs), _same_players(runs)
    # The same players on the same draws are a copy, not more evidence.
    distinct: dict[tuple[str, ...], _Run] = {}
    for run in runs:
        distinct.setdefault(run.names, run)
    if not any(a == b != c for a, b, c in distinct):
        raise PokecoordError("No run has one player in both seats against another player, so none can be rated.")
    validity = {names: run.validity for names, run in distinct.items()}
    tallies: dict[tuple[str, ...], Tally] = {
        names: read_tally(run.home, conditions["arm"], conditions["battles"])
        for names, run in distinct.items()
        if run.validity["valid"]
    }
    meetings = [Meeting(a, c, tally.points) for (a, b, c), tally in tallies.items() if a == b != c]
    ratings = sorted(rate(meetings, ANCHOR).items(), key=lambda item: -item[1].rating) if meetings else []
    shares: dict[str, list[tuple[float, float]]] = {}
    for a, c, _ in meetings:
        own, theirs = validity[a, a, c]["fallback_share"], validity[a, a, c]["opponent_fallback_share"]
        shares.setdefault(a, []).append((own, theirs))
        shares.setdefault(c, []).append((theirs, own))
    battles = {name: conditions["battles"] * sum(name in meeting[:2] for meeting in meetings) for name, _ in ratings}
    return {
        "format_version": FORMAT_VERSION,
        "suite": suite_of(conditions),
        "settings": conditions,
        "players": players,
        "ratings": [
            {
                "player": name,
                "rating": rating,
                "ci95": ci95,
                "battles": battles[name],
                "fallback_share": max(own for own, _ in shares[name]),
                "opponent_fallback_share": max(theirs for _, theirs in shares[name]),
            }
            for name, (rating, ci95) in ratings
        ],
        "head_to_head": [
            {"player": a, "opponent": c, **tally.won, **validity[a, b, c]}
            for (a, b, c), tally in tallies.items()
            if a == b != c
        ],
        "cross_play": [
            {"first": a, "second": b, **tally.won, **validity[a, b, c]}
            for (a, b, c), tally in tallies.items()
            if c == ANCHOR
        ],
        "left_out": [
            {"first": a, "second": b, "opponent": c, **own} for (a, b, c), own in validity.items() if not own["valid"]
        ],
    }


def _find_runs(folders: Sequence[Path]) -> list[Path]:
    found = [sorted(path.parent for path in home.rglob(folder.STUDY)) for home in folders]
    for home, runs in zip(folders, found, strict=True):
        if not runs:
            raise PokecoordError(f"There is no run of `pokecoord eval` in {home}.")
    return sorted(set(chain(*found)), key=lambda home: (home.name, home))


def _read_run(home: Path, mode: str | None) -> _Run:
    study, summary = folder.read_study(home)[0], folder.read_summary(home)
    settings = summary["settings"]
    arms = [arm.name for arm in study.arms]
    if (mode not in arms) if mode else len(arms) > 1:
        raise PokecoordError(f"{home} has played {', '.join(arms)}. Pick one of its modes with --mode.")
    if study.talk != Talk():
        raise PokecoordError(f"Ratings need both teams under the same rules, but in {home} the team has its own talk.")
    arm = mode or arms[0]
    # The anchor neither talks nor listens, so its mode changes nothing.
    anchored = settings["opponent"]["spec"] == ANCHOR
    conditions: dict[str, object] = {
        "arm": arm,
        "opponent_mode": arm.partition("+")[0] if anchored else settings["opponent_mode"],
    }
    conditions |= {key: settings.get(key) for key in _SHARED} | study.model_dump(include={"style", "sampling"})
    validity = next(validity_of(result) for result in summary["results"] if result["arm"] == arm)
    return _Run(home, [settings[role] for role in ROLES], cast(Conditions, conditions), validity)


def _shared_conditions(runs: Sequence[_Run]) -> Conditions:
    first = runs[0]
    for run in runs:
        _require_equal(run, first, differences(run.conditions, first.conditions))
    conditions = first.conditions
    if conditions["sight"] != "full" or conditions["arm"] != conditions["opponent_mode"]:
        raise PokecoordError(
            f"Ratings need both teams under the same rules, but in {first.home} the team plays {conditions['arm']} "
            f"with {conditions['sight']} sight, and the opponent {conditions['opponent_mode']} with full sight."
        )
    return conditions


def _same_players(runs: Sequence[_Run]) -> dict[str, Identity]:
    """One name must mean the same weights and settings everywhere."""
    seen: dict[str, tuple[_Run, Identity]] = {}
    for run in runs:
        for player in run.players:
            earlier, known = seen.setdefault(player["spec"], (run, player))
            _require_equal(run, earlier, [f"{player['spec']}'s {line}" for line in differences(player, known)])
    return {name: player for name, (_, player) in sorted(seen.items())}


def _require_equal(run: _Run, other: _Run, changed: Sequence[str]) -> None:
    if changed:
        raise PokecoordError(f"{run.home} cannot be pooled with {other.home}: its {'; '.join(changed)}.")
