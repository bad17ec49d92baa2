"""The original study's two tables: modes against the max-damage bot, and teams against other teams."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from tabulate import tabulate

from pokecoord_rl.evaluate.leaderboard.board import ANCHOR
from pokecoord_rl.evaluate.validity import NO_RESULT, held_out_text, share_text
from pokecoord_rl.report.paper.inert import for_csv, for_latex, for_markdown
from pokecoord_rl.report.runs import Evaluation
from pokecoord_rl.report.tables import amount, span

Format = Literal["markdown", "latex", "csv"]
_TITLES = {"modes": "Wins against the max-damage bot", "matchups": "Wins against other teams"}


class Row(NamedTuple):
    table: str
    run: str
    team: str
    opponent: str
    arm: str
    sight: str
    battles: int
    wins: int | None
    win_rate: float | None
    ci95_low: float | None
    ci95_high: float | None
    """All four are None unless the result is `valid`."""
    prompt_tokens_per_battle: float | None
    completion_tokens_per_battle: float | None
    fallback_share: float
    opponent_fallback_share: float
    held_out: bool | None
    valid: bool


def rows_of(evaluations: Sequence[Evaluation]) -> list[Row]:
    rows = [
        Row(
            table="modes" if each.opponent == ANCHOR else "matchups",
            run=each.run,
            team=each.team,
            opponent=each.opponent,
            sight=result["sight"],
            arm=result["arm"],
            battles=result["battles"],
            wins=result["wins"] if result["valid"] else None,
            win_rate=result["win_rate"] if result["valid"] else None,
            ci95_low=result["ci95"][0] if result["valid"] else None,
            ci95_high=result["ci95"][1] if result["valid"] else None,
            prompt_tokens_per_battle=result["prompt_tokens_per_battle"],
            completion_tokens_per_battle=result["completion_tokens_per_battle"],
            fallback_share=result["fallback_share"],
            opponent_fallback_share=result["opponent_fallback_share"],
            held_out=result["held_out"],
            valid=result["valid"],
        )
        for each in evaluations
        for result in each.results
    ]
    return sorted(rows, key=lambda row: row.table != "modes")


def tables(evaluations: Sequence[Evaluation], format: Format) -> str:
    rows = rows_of(evaluations)
    if format == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([Row._fields, *(map(for_csv, row) for row in rows)])
        return text.getvalue().removesuffix("\n")
    written = _markdown if format == "markdown" else _latex
    by_table = {title: [row for row in rows if row.table == name] for name, title in _TITLES.items()}
    return "\n\n".join(written(title, _columns(own)) for title, own in by_table.items() if own)


def _columns(rows: Sequence[Row]) -> dict[str, list[str]]:
    alike = Counter((row.team, row.opponent, row.arm, row.sight) for row in rows)
    cells: list[tuple[str, bool, Callable[[Row], str]]] = [
        ("Team", True, lambda row: row.team),
        ("Opponent", rows[0].table == "matchups", lambda row: row.opponent),
        ("Mode", True, lambda row: row.arm),
        ("Sight", True, lambda row: row.sight),
        ("Held out", True, lambda row: held_out_text(row.held_out)),
        ("Run", max(alike.values()) > 1, lambda row: row.run),
        ("Battles", True, lambda row: f"{row.battles:,}"),
        ("Wins", True, lambda row: f"{row.win_rate:.1%}" if row.valid else NO_RESULT),
        ("95% interval", True, _interval),
        ("Random moves", True, lambda row: share_text(row.fallback_share)),
        ("Opponent's random moves", rows[0].table == "matchups", lambda row: share_text(row.opponent_fallback_share)),
        ("Prompt tokens per battle", True, lambda row: amount(row.prompt_tokens_per_battle)),
        ("Completion tokens per battle", True, lambda row: amount(row.completion_tokens_per_battle)),
    ]
    return {heading: list(map(cell, rows)) for heading, shown, cell in cells if shown}


def _interval(row: Row) -> str:
    return "-" if row.ci95_low is None or row.ci95_high is None else span([row.ci95_low, row.ci95_high], ".1f", 100)


def _laid_out(columns: dict[str, list[str]], escape: Callable[[str], str], style: str) -> str:
    names = list(columns).index("Battles")
    cells = {escape(heading): list(map(escape, column)) for heading, column in columns.items()}
    return tabulate(
        cells, "keys", style, disable_numparse=True, colalign=["left"] * names + ["right"] * (len(columns) - names)
    )


def _markdown(title: str, columns: dict[str, list[str]]) -> str:
    return f"{title}\n\n{_laid_out(columns, for_markdown, 'pipe')}"


def _latex(title: str, columns: dict[str, list[str]]) -> str:
    body = _laid_out(columns, for_latex, "latex_raw")
    return "\n".join([r"\begin{table}", r"\centering", rf"\caption{{{title}.}}", body, r"\end{table}"])
