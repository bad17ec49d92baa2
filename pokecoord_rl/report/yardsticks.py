"""A review, a ceiling and a leaderboard as terminal tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pokecoord_rl.evaluate.ceiling import CONDITIONS, Ceiling
from pokecoord_rl.evaluate.validity import NO_RESULT, conditions, random_moves, share_text
from pokecoord_rl.report.tables import say, span, table

if TYPE_CHECKING:  # ratings are slow to import, and every study prints its ceiling
    from pokecoord_rl.evaluate.leaderboard.board import Board
    from pokecoord_rl.evaluate.review.run import Review


def _points(value: float | None, bounds: list[float] | None, form: str = ".1f") -> str:
    return "-" if value is None or bounds is None else f"{100 * value:{form}} ({span(bounds, form, 100)})"


def print_review(review: Review) -> None:
    say("Regret: the share (%) of the best plan's chance of winning that a decision gave away, with 95% intervals.")
    rows = (
        [
            result["arm"],
            f"{result['battles']:,}",
            f"{result['decisions']:,}",
            _points(result["regret"], result["ci95"]),
            _points(result["alone"], result["alone_ci95"]),
            _points(result["together"], result["together_ci95"]),
            f"{result['blunders_per_battle']:.2f}",
        ]
        for result in review["results"]
    )
    table(["Arm", "Battles", "Decisions", "Regret", "Each seat alone", "Needed both", "Blunders a battle"], rows)
    say("The reviewer knows the foes' whole teams and their choices, so no team can reach zero.")


def print_ceiling(ceiling: Ceiling) -> None:
    say(
        f"The ceiling: wins (%) of {ceiling['team']} against {ceiling['opponent']}, {ceiling['battles']:,} battles each"
    )
    rows = (
        [
            result["sight"],
            *(_points(result["wins"][name]["win_rate"], result["wins"][name]["ci95"], ".0f") for name in CONDITIONS),
            _points(result["talk"], result["talk_ci95"], "+.0f"),
        ]
        for result in ceiling["results"]
    )
    table(["Sight", *map(str.capitalize, CONDITIONS), "Heard − muted"], rows)


def _print_ratings(board: Board) -> None:
    """The shipped ladder has no shares of random moves, since bots make none."""
    rows = (
        [
            row["player"],
            f"{row['rating']:.0f}",
            span(row["ci95"], ".0f"),
            f"{row['battles']:,}",
            f"{share_text(row.get('fallback_share', 0))}, {share_text(row.get('opponent_fallback_share', 0))}",
        ]
        for row in board["ratings"]
    )
    table(["Player", "Rating", "95% interval", "Battles", "Random moves at most: own, opponents'"], rows)


def print_leaderboard(board: Board) -> None:
    settings = board["settings"]
    draws = f"suite {board['suite']}" if board["suite"] else f"seed {settings['seed']} (no named suite)"
    say(f"{settings['arm']} on {draws}: {settings['battles']:,} battles per pairing")
    _print_ratings(board)
    if pairings := [*board["head_to_head"], *board["cross_play"]]:
        say(f"Pairings: {conditions(pairings)}.")
    for each in board.get("left_out", ()):
        team = " with ".join(dict.fromkeys([each["first"], each["second"]]))
        say(f"Left out, with {NO_RESULT}: {team} against {each['opponent']}, where {random_moves(each)}.")
    wins = {
        (row["first"], row["second"]): f"{row['win_rate']:.1%}"
        + f" ({share_text(row['fallback_share'])} random)" * bool(row["fallback_share"])
        for row in board["cross_play"]
    }
    if any(first != second for first, second in wins):
        names = list(dict.fromkeys([*(row["player"] for row in board["ratings"]), *board["players"]]))
        say("Cross-play: wins against bot:max-damage, as partners")
        matrix = (
            [f"{n}. {a}", *(wins.get((a, b)) or wins.get((b, a), "-") for b in names)] for n, a in enumerate(names, 1)
        )
        table(["", *(f"with {n}" for n in range(1, len(names) + 1))], matrix)


def print_ladder(board: Board) -> None:
    say(f"For reference, the ladder as shipped: {board['settings']['arm']} on suite {board['suite']}")
    _print_ratings(board)
