"""Reviews a finished study, and sums its regret up by arm."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

from pokecoord_rl.base.progress import progress_bar
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.review.decisions import Reviewed, review_battle
from pokecoord_rl.evaluate.review.stored import Findings, ReviewFile, Scope, Underway
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.records import FORMAT_VERSION
from pokecoord_rl.sim.forks import Scorer
from pokecoord_rl.sim.value import BUILTIN, read_value_model
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.types import Episode

REVIEW = ReviewFile("review.json", "decisions")
REVIEW_VERSION = 2
"""In version 1, which has no such key, `alone` was the gain of the one seat that had more to gain."""
BLUNDER = 0.2
"""A decision's regret, from which on it is marked."""
Reviews = Mapping[Key, Sequence[Reviewed]]


class ArmRegret(TypedDict):
    """The shares are None if no decision had a chance of winning."""

    arm: str
    battles: int
    decisions: int
    regret: float | None
    ci95: list[float] | None
    alone: float | None
    alone_ci95: list[float] | None
    together: float | None
    together_ci95: list[float] | None
    blunders_per_battle: float


class Review(TypedDict):
    format_version: int
    review_version: int
    value_model: str
    reviewer: NotRequired[str]
    """A fingerprint of the version and the value model. Battles with the same one are not reviewed again."""
    results: list[ArmRegret]
    battles: list[dict[str, object]]
    """Each battle's key and decisions, which `read_reviews` reads."""


def review_study(
    out: str | Path, battles: int | None = None, value_model: str = BUILTIN, progress: bool = True
) -> Review:
    """Of each arm's first `battles` battles, or of all. A stored review of more battles stays."""
    scope, model = Scope.of(out, battles), read_value_model(value_model)
    with folder.sole_writer(scope.out) as held, Worker() as worker, Scorer(available_cores()) as scorer:
        underway = Underway(held, REVIEW, scope, REVIEW_VERSION, model)
        with progress_bar(scope.battles, len(underway.done), lambda: "battles", progress) as advance:

            async def review(episode: Episode) -> None:
                underway.add(episode, [each._asdict() for each in await review_battle(worker, scorer, episode, model)])
                advance()

            asyncio.run(collect(underway.remaining(), review, available_cores()))
        entries = underway.entries()
        written: Review = {
            "format_version": FORMAT_VERSION,
            "review_version": REVIEW_VERSION,
            "value_model": model.fitted_on,
            "reviewer": underway.reviewer,
            "results": [_result(arm, scope.draws, _typed(underway.done)) for arm in scope.arms],
            "battles": entries,
        }
        underway.write(written)
    return written


def _typed(stored: Mapping[Key, Findings]) -> Reviews:
    return {key: [Reviewed(**each) for each in own] for key, own in stored.items()}


def _result(arm: str, draws: int, reviews: Reviews) -> ArmRegret:
    """A lost battle has nothing left to lose, so regret is a share of the chances that the best plans had."""
    sums, decisions = np.zeros((draws, 3)), list[Reviewed]()
    for key, own in sorted(reviews.items()):
        if key.arm == arm:
            decisions += own
            sums[key.draw] += sum(np.array([each.regret, each.regret_alone, each.best]) for each in own)
    regret, alone, attainable = sums.T

    def share(part: np.ndarray) -> tuple[float | None, list[float] | None]:
        estimate = stats.ratio_estimate(part, attainable) if attainable.any() else None
        return (estimate.mean, estimate.ci95) if estimate else (None, None)

    (whole, ci95), (by_one, alone_ci95), (by_both, together_ci95) = map(share, (regret, alone, regret - alone))
    return {
        "arm": arm,
        "battles": 2 * draws,
        "decisions": len(decisions),
        "regret": whole,
        "ci95": ci95,
        "alone": by_one,
        "alone_ci95": alone_ci95,
        "together": by_both,
        "together_ci95": together_ci95,
        "blunders_per_battle": sum(each.regret >= BLUNDER for each in decisions) / (2 * draws),
    }


def read_regrets(out: Path) -> list[ArmRegret]:
    """Nothing without a review. Version 1 took two separate mistakes for a joint one, so its parts are left out."""
    stored = REVIEW.stored(out)
    parts = () if "review_version" in stored else ("alone", "alone_ci95", "together", "together_ci95")
    return [result | dict.fromkeys(parts) for result in stored["results"]]


def read_reviews(out: Path) -> Reviews:
    """Nothing if the study has not been reviewed."""
    return _typed(REVIEW.by_key(REVIEW.stored(out)["battles"]))
