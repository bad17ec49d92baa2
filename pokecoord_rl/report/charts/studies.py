"""Charts of finished studies: wins by arm, and wins against what they cost."""

from collections.abc import Callable, Mapping, Sequence

from pokecoord_rl.evaluate.study.seeds import Outcome
from pokecoord_rl.evaluate.validity import NO_RESULT, conditions, random_moves
from pokecoord_rl.report.charts.chart import Chart, Point, Series, filled

Studies = Mapping[str, Sequence[Outcome]]
"""The arms of each series, under its name."""
_WON = "Battles won"


def _caption(studies: Studies) -> str:
    """Names what is not drawn."""
    failed = (
        f" {name}{f', {arm}' * (arm != name)} has {NO_RESULT}: {random_moves(result)}."
        for name, results in studies.items()
        for result in results
        if not result["valid"] and (arm := result["arm"])
    )
    return f"Bars are 95% intervals over battles, and over any seeds that are counted.{''.join(failed)}"


def _valid(studies: Studies) -> dict[str, list[Outcome]]:
    return {name: own for name, results in studies.items() if (own := [each for each in results if each["valid"]])}


def wins_by_arm(studies: Studies) -> list[Chart]:
    arms = list(dict.fromkeys(result["arm"] for results in studies.values() for result in results))
    series = {}
    for n, (name, results) in enumerate(_valid(studies).items()):
        shift = 0.6 * ((n + 0.5) / len(studies) - 0.5)
        series[f"{name} ({conditions(results)})"] = Series(
            [[Point(arms.index(r["arm"]) + shift, r["win_rate"], r["ci95"])] for r in results]
        )
    names = [arm.replace("+", "\n+") for arm in arms]
    return filled(Chart("Win rate", _caption(studies), "", _WON, series, "share", names))


def wins_against_tokens(studies: Studies) -> list[Chart]:
    """Against the tokens read, then those written. There is no chart if only bots played, which use none."""
    read = _wins_against(studies, "prompt tokens", "per battle", lambda arm: arm["prompt_tokens_per_battle"])
    wrote = _wins_against(studies, "completion tokens", "per battle", lambda arm: arm["completion_tokens_per_battle"])
    return [chart for chart in read + wrote if any(p.x for series in chart.series.values() for p in series.points)]


def wins_against_messages(studies: Studies) -> list[Chart]:
    """What stands in for the tokens of bots."""

    def messages(arm: Outcome) -> float | None:
        return arm["metrics"]["messages_per_turn"] if arm["prompt_tokens_per_battle"] == 0 else None

    return _wins_against(studies, "messages", "per turn (bots use no tokens)", messages)


def _wins_against(studies: Studies, spent: str, per: str, cost: Callable[[Outcome], float | None]) -> list[Chart]:
    series = {}
    for name, results in _valid(studies).items():
        points = [
            Point(x, result["win_rate"], result["ci95"], "" if result["arm"] == name else result["arm"])
            for result in results
            if (x := cost(result)) is not None
        ]
        unknown = " (some tokens unknown)" * (len(points) < len(results))
        series[f"{name}{unknown} ({conditions(results)})"] = Series([[p] for p in points])
    return filled(Chart(f"Win rate against {spent}", _caption(studies), f"{spent} {per}", _WON, series, "share"))
