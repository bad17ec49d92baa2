"""A leaderboard as one HTML file that needs no network, and tells nothing of the machine that played it."""

from collections.abc import Mapping
from typing import NamedTuple

from pokecoord_rl.evaluate.leaderboard.board import Board, ranked
from pokecoord_rl.evaluate.leaderboard.pairings import ANCHOR
from pokecoord_rl.evaluate.leaderboard.ratings import ANCHOR_RATING
from pokecoord_rl.evaluate.results import Wins
from pokecoord_rl.evaluate.validity import conditions, random_moves
from pokecoord_rl.report.opening import setting_rows
from pokecoord_rl.report.public_names import public_spec, told_apart
from pokecoord_rl.report.rendering import render

_SMALLEST_REACH = 100


class Cell(NamedTuple):
    wins: Wins
    fallback_share: float


def leaderboard_page(board: Board) -> str:
    players, ratings = board["players"], {row["player"]: row for row in board["ratings"]}
    pairings = [*board["head_to_head"], *board["cross_play"]]
    labels = told_apart({name: public_spec(own) if name == own["spec"] else name for name, own in players.items()})
    ends = [end for row in ratings.values() for end in row["ci95"]]
    return render(
        "leaderboard.html",
        board=board,
        anchor=ANCHOR,
        random_moves=random_moves,
        names=ranked(board),
        labels=labels,
        ratings=ratings,
        downloads={
            name: {**ratings.get(name, {}), "player": labels[name], **_flat(board["profiles"][name])}
            for name in players
        },
        reach=1.05 * max([_SMALLEST_REACH, *(abs(end - ANCHOR_RATING) for end in ends)]),
        conditions=conditions(pairings) if pairings else "",
        head_to_head=_head_to_head(board),
        cross_play={(row["first"], row["second"]): Cell(row, row["fallback_share"]) for row in board["cross_play"]},
        settings={name: list(setting_rows({**own, "spec": public_spec(own)})) for name, own in players.items()},
        shared=list(setting_rows(board["settings"])),
    )


def _head_to_head(board: Board) -> dict[tuple[str, str], Cell]:
    rows = board["head_to_head"]
    mirrored = {(r["opponent"], r["player"]): Cell(r["opponent_wins"], r["opponent_fallback_share"]) for r in rows}
    return mirrored | {(row["player"], row["opponent"]): Cell(row, row["fallback_share"]) for row in rows}


def _flat(profile: Mapping[str, object]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in profile.items():
        if isinstance(value, dict):
            flat |= {f"{key}_{part}": figure for part, figure in value.items()}
        elif value is not None:
            flat[key] = value
    return flat
