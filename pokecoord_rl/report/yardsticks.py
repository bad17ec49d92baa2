"""A review and a ceiling as terminal tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pokecoord_rl.evaluate.ceiling import CONDITIONS, Ceiling
from pokecoord_rl.report.tables import say, span, table

if TYPE_CHECKING:  # a review is slow to import, and every study prints its ceiling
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
