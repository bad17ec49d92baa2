"""The results of studies that differ only in their seeds, as one, with intervals over seeds and battles."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.results import ArmResult, Summary, Wins
from pokecoord_rl.evaluate.study.compare import draw_settings
from pokecoord_rl.evaluate.study.folder import SUMMARY
from pokecoord_rl.evaluate.validity import Validity
from pokecoord_rl.rollout.records import read_records


class Member(NamedTuple):
    trained_with: int | None
    """The seed of the run that trained its team. Studies that agree in this are more draws for one team."""
    folder: Path
    summary: Summary

    def result(self, arm: str) -> ArmResult | None:
        return next((each for each in self.summary["results"] if each["arm"] == arm), None)


class Outcome(Wins, Validity):
    """What of an arm's result can be pooled. Every `ArmResult` is one. `battles` is the sum over the seeds."""

    prompt_tokens_per_battle: float | None
    completion_tokens_per_battle: float | None
    metrics: dict[str, float | None]


class Paired(NamedTuple):
    """Arm `a` less arm `b`."""

    a: str
    b: str
    seeds: int
    difference: float
    ci95: list[float]
    p_holm: float
    valid: bool


class Pool:
    def __init__(self, members: Iterable[Member]) -> None:
        self.members = list(members)
        self.arms = list(dict.fromkeys(own["arm"] for each in self.members for own in each.summary["results"]))

    def results(self, arm: str) -> list[ArmResult]:
        """One for each seed that played the arm."""
        return [result for each in self.members if (result := each.result(arm))]

    def outcome(self, arm: str) -> Outcome:
        """It is valid only if every seed's is: leaving out the seeds that failed would flatter the recipe."""
        first, *others = results = self.results(arm)
        if not others:
            return first
        rate, ci95 = stats.rate_over_seeds(self._shares(arm)[0])
        return {
            "arm": arm,
            "battles": sum(each["battles"] for each in results),
            "sight": first["sight"],
            "held_out": min((each["held_out"] for each in results), key=[False, None, True].index),
            "fallback_share": fmean(each["fallback_share"] for each in results),
            "opponent_fallback_share": fmean(each["opponent_fallback_share"] for each in results),
            "valid": all(each["valid"] for each in results),
            "win_rate": rate,
            "ci95": ci95,
            "prompt_tokens_per_battle": _mean([each["prompt_tokens_per_battle"] for each in results]),
            "completion_tokens_per_battle": _mean([each["completion_tokens_per_battle"] for each in results]),
            "metrics": {"messages_per_turn": _mean([each["metrics"]["messages_per_turn"] for each in results])},
        }

    def differences(self) -> list[Paired]:
        """Of each two arms, paired by seed and draw."""
        pairs = [(a, b, both) for a, b in combinations(self.arms, 2) if (both := self._playing(a, b))]
        valid = [all(own["valid"] for arm in (a, b) for own in Pool(both).results(arm)) for a, b, both in pairs]
        if len(self.members) == 1:
            stored = zip(self.members[0].summary["differences"], valid, strict=True)
            return [Paired(r["a"], r["b"], 1, r["difference"], r["ci95"], r["p_holm"], ok) for r, ok in stored]
        found = [stats.mean_over_seeds(np.subtract(*self._shares(a, b)), bound=1.0, step=0.5) for a, b, _ in pairs]
        rows = zip(pairs, found, stats.holm([each.p for each in found]), valid, strict=True)
        return [Paired(a, b, len(both), own.mean, own.ci95, p, ok) for (a, b, both), own, p, ok in rows]

    def _playing(self, *arms: str) -> list[Member]:
        return [each for each in self.members if all(map(each.result, arms))]

    def _shares(self, *arms: str) -> np.ndarray:
        """By arm, trained team and draw. NaN where a team did not play a draw."""
        members, widths = self._playing(*arms), dict[str, int]()
        streams = [str(draw_settings(each.summary["settings"])) for each in members]
        for each, stream in zip(members, streams, strict=True):
            widths[stream] = max(widths.get(stream, 0), each.summary["settings"]["battles"] // 2)
        starts = dict(zip(widths, np.cumsum([0, *widths.values()]), strict=False))
        teams = list(dict.fromkeys(each.trained_with for each in members))
        shares = np.full((len(arms), len(teams), sum(widths.values())), np.nan)
        for each, stream in zip(members, streams, strict=True):
            draws, start = each.summary["settings"]["battles"] // 2, starts[stream]
            played = tuple(result["arm"] for result in each.summary["results"])
            own = _recorded_shares(each.folder, draws, played, (each.folder / SUMMARY).stat().st_mtime_ns)
            shares[:, teams.index(each.trained_with), start : start + draws] = [own[arm] for arm in arms]
        return shares


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


@lru_cache(maxsize=1024)
def _recorded_shares(folder: Path, draws: int, arms: tuple[str, ...], written: int) -> Mapping[str, np.ndarray]:
    """By arm, the share of each draw's battles that was won. `written` tells the summaries of one folder apart."""
    wins = {arm: np.full((draws, 2), np.nan) for arm in arms}
    for record in read_records(folder):
        if record["draw"] < draws:
            wins[record["arm"]][record["draw"], record["side"]] = record["result"] == "win"
    for arm, own in wins.items():
        if (held := np.isfinite(own).sum()) < own.size:
            raise PokecoordError(f"{folder} has {held} battles of {arm}, not {own.size}. Resume the run.")
    return {arm: own.mean(axis=1) for arm, own in wins.items()}
