"""What a training run shows of its team's talk, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pokecoord_rl.evaluate.study.compare import CONTROLLED, TalkWorth, talk_worth, worth_gained
from pokecoord_rl.train.run.folder import Evaluated

_SILENT_RATE = 0.05
_WATCHED_TURNS = 60


class WorthSeries(NamedTuple):
    """One control against one opponent."""

    opponent: str
    control: str
    battles: int
    by_step: dict[int, TalkWorth]
    evaluations: list[Evaluated]

    @property
    def controlled(self) -> str:
        return CONTROLLED[self.control]

    def gained(self) -> tuple[float, list[float]]:
        """From the first checkpoint to the last, with its interval."""
        estimate = worth_gained(self.evaluations[0].folder, self.evaluations[-1].folder, self.control)
        return estimate.mean, estimate.ci95


def worth_series(evaluations: Sequence[Evaluated]) -> list[WorthSeries]:
    found: dict[tuple[str, str], WorthSeries] = {}
    for each in evaluations:
        for worth in talk_worth(each.summary):
            key, battles = (each.opponent, worth.control), each.summary["settings"]["battles"]
            series = found.setdefault(key, WorthSeries(*key, battles, {}, []))
            series.by_step[each.step] = worth
            series.evaluations.append(each)
    return list(found.values())


def silence(lines: Sequence[Mapping[str, Any]]) -> str:
    """A sentence if the team has all but stopped talking in the latest of these logged steps. Otherwise nothing."""
    counted = [line for line in lines if line.get("talk_turns")]
    turns = spoken = 0
    while counted and turns < _WATCHED_TURNS:
        line = counted.pop()
        turns, spoken = turns + line["talk_turns"], spoken + round(line["talk_rate"] * line["talk_turns"])
    if turns < _WATCHED_TURNS or spoken >= _SILENT_RATE * turns:
        return ""
    verb = "has fallen silent" if any(each["talk_rate"] >= _SILENT_RATE for each in counted) else "is silent"
    return (
        f"The team {verb}: from step {line['step']} on, it sent a message in {spoken:,} of the {turns:,} turns in "
        "which it could. Training cannot reward talk that is never tried."
    )
