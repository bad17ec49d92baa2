"""Results as terminal tables."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from pokecoord_rl.evaluate.validity import NO_RESULT, conditions, random_moves, share_text
from pokecoord_rl.game.prompts.quoting import printable

if TYPE_CHECKING:  # so that a command which prints one line loads none of them
    from pokecoord_rl.evaluate.forecast import Forecast
    from pokecoord_rl.evaluate.metrics import Measured
    from pokecoord_rl.evaluate.results import ArmResult, Difference, Effect, Played, Summary, Tested
    from pokecoord_rl.evaluate.review.messages import ArmWorth, Cost
    from pokecoord_rl.evaluate.study.compare import Comparison
    from pokecoord_rl.evaluate.study.listening import Listening
    from pokecoord_rl.evaluate.talk.annotate import ArmTalk

_PIPE_WIDTH = 1000


def _console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


def say(text: str) -> None:
    _console().print(printable(text), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for n, heading in enumerate(headings):
        table.add_column(printable(heading), justify="right" if n else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _console().print(table)


def span(bounds: Sequence[float], form: str, scale: float = 1) -> str:
    return " to ".join(format(bound * scale, form) for bound in bounds)


def amount(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}"


def _p(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _players(settings: Played) -> str:
    team = " with ".join(dict.fromkeys([settings["team"]["spec"], settings["partner"]["spec"]]))
    sight = settings.get("opponent_sight")
    return f"{team} against {settings['opponent']['spec']}" + f" in {sight} sight" * bool(sight)


def valid_differences(summary: Summary) -> list[Difference]:
    valid = {result["arm"] for result in summary["results"] if result["valid"]}
    return [row for row in summary["differences"] if {row["a"], row["b"]} <= valid]


def valid_effects(summary: Summary) -> list[Effect]:
    return summary.get("effects", []) if all(result["valid"] for result in summary["results"]) else []


def print_summary(summary: Summary) -> None:
    settings, results = summary["settings"], summary["results"]
    drawn = conditions(results).removesuffix(f", {random_moves(*results)}")  # the table has each arm's own
    say(f"{_players(settings)}: {drawn}")
    headings = ["Arm", "Wins", "95% interval", "HP margin", "Prompt tokens", "Completion tokens", "Invalid replies"]
    table([*headings, "Random moves: team, opponent"], map(_result_row, results))
    for result in results:
        if not result["valid"]:
            causes = ", ".join(f"{cause} {count:,}" for cause, count in result["invalid_replies"].items())
            say(f"{result['arm']} has {NO_RESULT}: {random_moves(result)}." + f" Causes: {causes}." * bool(causes))
        elif result["fallbacks"]:
            say(f"{result['arm']}: {result['fallbacks']:,} choices were made at random after invalid replies.")
        if thought := result.get("unasked_thinking"):
            say(f"{result['arm']}: a model thought in {thought:,} replies, though it was told not to.")
        if unsent := result.get("unsent_messages"):
            say(f"{result['arm']}: {unsent:,} messages were not sent: their seat could only choose.")
        if cut := result.get("cut_messages"):
            say(f"{result['arm']}: {cut:,} messages were too long, and were cut.")
        if rate := result["opponent_invalid_reply_rate"]:
            say(f"{result['arm']}: {rate:.1%} of the opponent's replies were invalid.")
    tested = ["Points", "95% interval", "p (Holm)", "More battles needed"]
    if differences := valid_differences(summary):
        table(["Difference", *tested], ([f"{row['a']} − {row['b']}", *_test_cells(row)] for row in differences))
    if effects := valid_effects(summary):
        table(["Effect", *tested], ([row["effect"], *_test_cells(row)] for row in effects))
    print_metrics(results, results[0].get("own_metrics", {}))


def print_metrics(results: Sequence[ArmResult | ArmTalk], own: Container[str] = ()) -> None:
    """A metric that had no occasion is left out, unless it is one of the user's `own`."""
    table(["Metric (95% interval; occasions)", *(result["arm"] for result in results)], _metric_rows(results, own))


def _result_row(result: ArmResult) -> list[str]:
    outcome = [f"{result['win_rate']:.1%}", span(result["ci95"], ".1f", 100), f"{result['hp_margin']:+.3f}"]
    return [
        result["arm"],
        *(outcome if result["valid"] else [NO_RESULT, "-", "-"]),
        amount(result["prompt_tokens_per_battle"]),
        amount(result["completion_tokens_per_battle"]),
        f"{result['invalid_reply_rate']:.1%}",
        f"{share_text(result['fallback_share'])}, {share_text(result['opponent_fallback_share'])}",
    ]


def _test_cells(row: Tested) -> list[str]:
    more = "-" if row["more_battles"] is None else f"{row['more_battles']:,}"
    return [f"{row['difference'] * 100:+.1f}", span(row["ci95"], "+.1f", 100), _p(row["p_holm"]), more]


def _metric_rows(results: Sequence[Measured], own: Container[str]) -> Iterable[list[str]]:
    for name in results[0]["metrics"]:
        if name in own or any(result["metrics"][name] is not None for result in results):
            yield [name.replace("_", " "), *(_metric_cell(result, name) for result in results)]


def _metric_cell(result: Measured, name: str) -> str:
    value, spread = result["metrics"][name], result.get("metric_intervals", {}).get(name)
    if value is None or not spread:
        return "-" if value is None else f"{value:.3f}"
    return f"{value:.3f} ({span(spread['ci95'], '.3f') if spread['ci95'] else 'none'}; {spread['occasions']:,})"


def change_rows(comparison: Comparison) -> Iterable[list[str]]:
    """For each measure: before, after, the difference and its interval."""
    measures = ("Wins (%)", comparison["win_rate"], 100, ".1f"), ("HP margin", comparison["hp_margin"], 1, ".3f")
    for label, change, scale, form in measures:
        valid = [each["valid"] for each in comparison["validity"]]
        levels = [format(level * scale, form) for level in (change["before"], change["after"])]
        moved = [f"{change['difference'] * scale:+{form}}", span(change["ci95"], f"+{form}", scale)]
        shown = (level if own else NO_RESULT for level, own in zip(levels, valid, strict=True))
        yield [label, *shown, *(moved if all(valid) else ["-", "-"])]


def print_comparison(comparison: Comparison) -> None:
    say(f"{' and '.join(dict.fromkeys(comparison['arms']))}: {comparison['battles']:,} battles each, paired by draw")
    table(["", "Before", "After", "Difference", "95% interval"], change_rows(comparison))
    for name, validity in zip(("Before", "After"), comparison["validity"], strict=True):
        say(f"{name}: {conditions([validity])}.")
    for line in comparison["changed"]:
        say(f"After, {line}.")


def print_forecast(forecast: Forecast, battles: int) -> None:
    for message in forecast.prompt:
        say(f"--- {message['role']}\n{message['content']}\n")
    costs = forecast.costs
    rows: dict[str, list[Sequence[float]]] = {arm: list(zip(*pair, strict=True)) for arm, pair in costs.items()}
    rows["all arms"] = [tuple(map(sum, zip(*column, strict=True))) for column in zip(*rows.values(), strict=True)]
    cells = ([arm, *(" to ".join(dict.fromkeys(map(amount, ends))) for ends in spans)] for arm, spans in rows.items())
    table([f"For {battles:,} battles an arm", "Model calls", "Prompt tokens", "Completion tokens, at most"], cells)
    counting = "by the model's tokenizer" if forecast.counted_exactly else "as three characters each"
    say(
        "A range runs from one message a seat and turn to all that are allowed. Tokens are counted "
        f"{counting}, on battles as long as the max-damage bot's, without retries or a cache."
    )
    between = "between two arms" if len(costs) > 1 else "from a win rate of 50%"
    say(
        f"The smallest difference {between} that {battles:,} battles show with 80% power is about "
        f"{100 * forecast.smallest_difference:.1f} points. Halving it takes four times as many."
    )


def print_listening(listening: Listening) -> None:
    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    rows = (
        [
            result["arm"],
            f"{result['battles']:,}",
            f"{result['decisions']:,}",
            share(result["listening"]),
            span(result["ci95"], ".3f") if result["ci95"] else "-",
            *map(share, (*result["by_seat"], result["noise"])),
        ]
        for result in listening["results"]
    )
    table(["Arm", "Battles", "Decisions", "Listening", "95% interval", "First seat", "Second seat", "Noise"], rows)


def print_message_cost(cost: Cost) -> None:
    left = f"{cost.messages:,} messages that arrived in {cost.battles:,} battles are left to review."
    if not cost.calls:
        say(f"{left} That takes no model call.")
        return
    say(
        f"{left} If each turn goes on for as long as it did, that takes up to {cost.calls:,} model calls, with "
        f"{amount(cost.prompt_tokens)} prompt tokens and {amount(cost.completion_tokens)} completion tokens. "
        "--battles lowers the cost, and a stopped review resumes."
    )


def print_message_worth(results: Sequence[ArmWorth]) -> None:
    def cells(result: ArmWorth) -> list[str]:
        if result["worth"] is None or result["ci95"] is None:
            return ["-"] * 3
        return [f"{100 * result['worth']:+.2f}", span(result["ci95"], "+.2f", 100), f"{result['changed_a_choice']:.1%}"]

    say("Worth: the team's chance of winning, in points, after a message's turn, less that had the message been lost.")
    rows = ([each["arm"], f"{each['battles']:,}", f"{each['messages']:,}", *cells(each)] for each in results)
    table(["Arm", "Battles", "Messages", "Mean worth", "95% interval", "Changed a choice"], rows)


def print_rows(rows: Sequence[Mapping[str, object]]) -> None:
    """Results that need no wording of their own."""

    def cell(value: object) -> str:
        if isinstance(value, list):
            return span(value, ".3f")
        return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    table([key.replace("_", " ") for key in rows[0]], ([cell(value) for value in row.values()] for row in rows))
