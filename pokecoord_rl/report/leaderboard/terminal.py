"""A leaderboard as terminal tables."""

from pokecoord_rl.evaluate.leaderboard.board import Board, ranked
from pokecoord_rl.evaluate.leaderboard.pairings import ANCHOR, Pairing
from pokecoord_rl.evaluate.leaderboard.profiles import Profile
from pokecoord_rl.evaluate.results import Wins
from pokecoord_rl.evaluate.validity import NO_RESULT, conditions, random_moves, share_text
from pokecoord_rl.report.tables import amount, say, span, table


def print_leaderboard(board: Board) -> None:
    settings = board["settings"]
    draws = f"suite {board['suite']}" if board["suite"] else f"seed {settings['seed']} (no named suite)"
    say(f"{settings['arm']} on {draws}: {settings['battles']:,} battles per pairing")
    _print_ratings(board)
    if pairings := [*board["head_to_head"], *board["cross_play"]]:
        say(f"Pairings: {conditions(pairings)}.")
    for each in board.get("left_out", ()):
        pairing = Pairing(each["first"], each["second"], each["opponent"], "+mute" in each["arm"])
        say(f"Left out, with {NO_RESULT}: {pairing}, where {random_moves(each)}.")
    say(f"Against {ANCHOR}: wins (%), with 95% intervals. Tokens are a battle's, for both seats.")
    headings = ["Player", "With itself", "Heard − muted", "First seat, with others", "Second seat, with others"]
    rows = ([name, *_profile_row(board["profiles"][name])] for name in ranked(board))
    table([*headings, "Tokens read, written", "Invalid replies"], rows)
    _print_cross_play(board)


def print_ladder(board: Board) -> None:
    say(f"For reference, the ladder as shipped: {board['settings']['arm']} on suite {board['suite']}")
    _print_ratings(board)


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


def _wins(wins: Wins | None) -> str:
    return f"{100 * wins['win_rate']:.0f} ({span(wins['ci95'], '.0f', 100)})" if wins else "-"


def _profile_row(profile: Profile) -> list[str]:
    talk = "silent" if profile["messages_per_turn"] == 0 else "-"
    if value := profile["talk_value"]:
        talk = f"{100 * value['difference']:+.0f} ({span(value['ci95'], '+.0f', 100)})"
    costs = ["-", "-"]
    if (invalid := profile["invalid_reply_rate"]) is not None:
        tokens = profile["prompt_tokens_per_battle"], profile["completion_tokens_per_battle"]
        costs = [", ".join(map(amount, tokens)), share_text(invalid)]
    return [_wins(profile["with_itself"]), talk, _wins(profile["first_seat"]), _wins(profile["second_seat"]), *costs]


def _print_cross_play(board: Board) -> None:
    wins = {
        (row["first"], row["second"]): f"{row['win_rate']:.1%}"
        + f" ({share_text(row['fallback_share'])} random)" * bool(row["fallback_share"])
        for row in board["cross_play"]
    }
    if any(first != second for first, second in wins):
        names = ranked(board)
        say(f"Cross-play: wins against {ANCHOR}, with the row in the first seat and the column in the second")
        matrix = ([f"{n}. {a}", *(wins.get((a, b), "-") for b in names)] for n, a in enumerate(names, 1))
        table(["", *(f"with {n}" for n in range(1, len(names) + 1))], matrix)
