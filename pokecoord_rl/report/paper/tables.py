"""A paper's tables: modes against the max-damage bot, teams against other teams, and paired differences."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from tabulate import tabulate

from pokecoord_rl.evaluate.leaderboard.board import ANCHOR
from pokecoord_rl.evaluate.study.seeds import Outcome, Paired
from pokecoord_rl.evaluate.validity import NO_RESULT, held_out_text, share_text, validity_of
from pokecoord_rl.report.paper.inert import for_csv, for_latex, for_markdown
from pokecoord_rl.report.runs import Evaluation, pools, seed_and_step
from pokecoord_rl.report.tables import amount, span

Format = Literal["markdown", "latex", "csv"]
_TITLES = {"modes": "Wins against the max-damage bot", "matchups": "Wins against other teams"}
_OVER_SEEDS = "A row is the mean of its seeds, and its interval is over seeds and battles."
_NAMES = ("Team", "Opponent", "Mode", "Difference", "Sight", "Held out")
_FINDINGS = ("Mode", "Difference", "Wins", "Points", "95% interval", "p (Holm)")


class Row(NamedTuple):
    """One run's result, as the CSV has it."""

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
    seed: int | None
    step: int | None
    group: str
    group_seeds: int
    group_win_rate: float | None
    group_ci95_low: float | None
    group_ci95_high: float | None


class Printed(NamedTuple):
    name: str
    title: str
    note: str
    columns: dict[str, list[str]]
    numbers: list[dict[str, object]]
    """Of each row, for the page's download."""


class _Line(NamedTuple):
    cells: dict[str, str]
    numbers: dict[str, object]


def _table_of(evaluation: Evaluation) -> str:
    return "modes" if evaluation.opponent == ANCHOR else "matchups"


def _wins(outcome: Outcome) -> tuple[float | None, float | None, float | None]:
    return (outcome["win_rate"], outcome["ci95"][0], outcome["ci95"][1]) if outcome["valid"] else (None, None, None)


def rows_of(evaluations: Sequence[Evaluation]) -> list[Row]:
    pool_of = {member.folder: pool for _, pool in pools(evaluations) for member in pool.members}
    rows = [
        Row(
            _table_of(each),
            each.run,
            each.team,
            each.opponent,
            result["arm"],
            result["sight"],
            result["battles"],
            result["wins"] if result["valid"] else None,
            *_wins(result),
            result["prompt_tokens_per_battle"],
            result["completion_tokens_per_battle"],
            result["fallback_share"],
            result["opponent_fallback_share"],
            result["held_out"],
            result["valid"],
            *seed_and_step(each.folder, each.summary["settings"]["seed"]),
            each.group.label,
            len(pool_of[each.folder].results(result["arm"])),
            *_wins(pool_of[each.folder].outcome(result["arm"])),
        )
        for each in evaluations
        for result in each.results
    ]
    return sorted(rows, key=lambda row: row.table != "modes")


def tables(evaluations: Sequence[Evaluation], format: Format) -> str:
    if format == "csv":
        return _csv(evaluations)
    return "\n\n".join(map(_markdown if format == "markdown" else _latex, printed_tables(evaluations)))


def _csv(evaluations: Sequence[Evaluation]) -> str:
    keys = {each.run: each.group.keys for each in evaluations}
    names = list(dict.fromkeys(name for own in keys.values() for name in own))
    rows = [(*row, *map(keys[row.run].get, names)) for row in rows_of(evaluations)]
    text = io.StringIO()
    headings = (*Row._fields, *(f"setting.{name}" for name in names))
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in (headings, *rows))
    return text.getvalue().removesuffix("\n")


def _csv_cell(cell: object) -> object:
    """A setting's value is text, and a negative number is no formula."""
    return cell if isinstance(cell, str) and re.fullmatch(r"-[\d.]+(e-?\d+)?", cell) else for_csv(cell)


def printed_tables(evaluations: Sequence[Evaluation]) -> Iterator[Printed]:
    """A row for each group of seeds."""
    every = pools(evaluations)
    for name, title in _TITLES.items():
        rows = [
            _outcome_line(first, len(pool.results(arm)), pool.outcome(arm))
            for first, pool in every
            if _table_of(first) == name
            for arm in pool.arms
        ]
        yield from _printed(name, title, rows)
    rows = [_difference_line(first, pair) for first, pool in every for pair in pool.differences()]
    note = " Holm's p is raised to allow for the other differences of the same team and opponent."
    yield from _printed("differences", "Differences in wins, in percentage points, paired by draw", rows, note)


def tables_over_seeds(evaluations: Sequence[Evaluation]) -> list[Printed]:
    """Those in which some row has several seeds."""
    return [table for table in printed_tables(evaluations) if "Seeds" in table.columns]


def _line(first: Evaluation, seeds: int, cells: dict[str, str], numbers: dict[str, object]) -> _Line:
    names = {"Team": first.pooled_team, "Opponent": first.opponent, "Seeds": str(seeds)}
    place = {"team": first.pooled_team, "opponent": first.opponent, "seeds": seeds, "step": first.step}
    return _Line(names | cells, place | numbers)


def _outcome_line(first: Evaluation, seeds: int, outcome: Outcome) -> _Line:
    wins = dict(zip(("win_rate", "ci95_low", "ci95_high"), _wins(outcome), strict=True))
    line = _line(first, seeds, {"Mode": outcome["arm"]} | _outcome_cells(outcome), {**validity_of(outcome), **wins})
    if _table_of(first) == "modes":
        del line.cells["Opponent"], line.cells["Opponent's random moves"]
    return line


def _outcome_cells(outcome: Outcome) -> dict[str, str]:
    return {
        "Sight": outcome["sight"],
        "Held out": held_out_text(outcome["held_out"]),
        "Battles": f"{outcome['battles']:,}",
        "Wins": f"{outcome['win_rate']:.1%}" if outcome["valid"] else NO_RESULT,
        "95% interval": span(outcome["ci95"], ".1f", 100) if outcome["valid"] else "-",
        "Random moves": share_text(outcome["fallback_share"]),
        "Opponent's random moves": share_text(outcome["opponent_fallback_share"]),
        "Prompt tokens per battle": amount(outcome["prompt_tokens_per_battle"]),
        "Completion tokens per battle": amount(outcome["completion_tokens_per_battle"]),
    }


def _difference_line(first: Evaluation, pair: Paired) -> _Line:
    p = "<0.001" if pair.p_holm < 0.001 else f"{pair.p_holm:.3f}"
    found = [f"{100 * pair.difference:+.1f}", span(pair.ci95, "+.1f", 100), p] if pair.valid else [NO_RESULT, "-", "-"]
    cells = dict(zip(("Points", "95% interval", "p (Holm)"), found, strict=True))
    numbers = pair._asdict() if pair.valid else {"a": pair.a, "b": pair.b, "valid": False}
    return _line(first, pair.seeds, {"Difference": f"{pair.a} less {pair.b}"} | cells, numbers)


def _printed(name: str, title: str, lines: Sequence[_Line], note: str = "") -> Iterator[Printed]:
    if not lines:
        return
    headings = sorted(lines[0].cells, key=lambda heading: heading not in _NAMES)
    columns = {heading: [line.cells[heading] for line in lines] for heading in headings}
    intervals = _OVER_SEEDS + " Battles are summed over the seeds." * ("Battles" in columns)
    if set(columns["Seeds"]) == {"1"}:
        del columns["Seeds"]
        intervals = "Intervals are over battles."
    yield Printed(name, title, intervals + note, columns, [line.numbers for line in lines])


def _laid_out(columns: dict[str, list[str]], escape: Callable[[str, str], str], style: str) -> str:
    cells = {escape("", heading): [escape(heading, cell) for cell in column] for heading, column in columns.items()}
    sides = ["left" if heading in _NAMES else "right" for heading in columns]
    return tabulate(cells, "keys", style, disable_numparse=True, colalign=sides)


def _markdown(table: Printed) -> str:
    body = _laid_out(table.columns, lambda _, text: for_markdown(text), "pipe")
    return f"{table.title}\n\n{body}\n\n{table.note}"


def _latex_cell(heading: str, text: str) -> str:
    return re.sub(r"-(?=\d)", "$-$", for_latex(text)) if heading in ("Points", "95% interval") else for_latex(text)


def _latex(table: Printed) -> str:
    """What every row has in common goes into the caption, so that the table fits a page."""
    alike = {key: own[0] for key, own in table.columns.items() if len(set(own)) == 1 and key not in _FINDINGS}
    columns = {key: own for key, own in table.columns.items() if key not in alike}
    caption = " ".join([f"{table.title}.", *(f"{key}: {value}." for key, value in alike.items()), table.note])
    # tabulate's own booktabs style would escape the cells a second time.
    body = _laid_out(columns, _latex_cell, "latex_raw").splitlines()
    rules = iter((r"\toprule", r"\midrule", r"\bottomrule"))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{for_latex(caption)}}}",
            rf"\label{{tab:{table.name}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            "\n".join(next(rules) if line == r"\hline" else line for line in body) + "}",
            r"\end{table}",
        ]
    )
