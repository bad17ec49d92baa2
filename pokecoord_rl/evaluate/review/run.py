"""Reviews a finished study, and sums its regret up by arm."""

import asyncio
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json
from pokecoord_rl.base.progress import progress_bar
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.review.decisions import Reviewed, review_battle
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.records import FORMAT_VERSION, read_episodes
from pokecoord_rl.sim.forks import Scorer
from pokecoord_rl.sim.value import BUILTIN, read_value_model
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.types import Episode

REVIEW = "review.json"
_UNFINISHED = "review-unfinished.jsonl"
"""Each battle as it is reviewed, until they are all in the review."""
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
    out, model = Path(out).expanduser(), read_value_model(value_model)
    if battles is not None and (battles < 2 or battles % 2):
        raise PokecoordError("Each draw is played from both sides, so give an even --battles of 2 or more.")
    summary = folder.read_summary(out)
    played, arms = summary["settings"]["battles"], [result["arm"] for result in summary["results"]]
    draws = min(battles or played, played) // 2
    reviewer = sha256(f"{REVIEW_VERSION} {model.model_dump_json()}".encode()).hexdigest()[:16]
    with folder.sole_writer(out) as held, Worker() as worker, Scorer(available_cores()) as scorer:
        stored = read_json(out / REVIEW) if held.has(REVIEW) else {}
        done = _by_key([*(stored["battles"] if stored.get("reviewer") == reviewer else ()), *_resumed(held, reviewer)])
        reviews = {key: own for key, own in done.items() if key.draw < draws}
        with progress_bar(2 * draws * len(arms), len(reviews), lambda: "battles", progress) as advance:

            async def review(episode: Episode) -> None:
                if (key := Key(episode.draw, episode.side, episode.arm)) not in reviews:
                    reviews[key] = await review_battle(worker, scorer, episode, model)
                    # The line break comes first, to end a line that a kill has torn.
                    held.append(_UNFINISHED, b"\n" + orjson.dumps(_entry(key, reviews[key]) | {"reviewer": reviewer}))
                    advance()

            episodes = (episode for episode in read_episodes(out) if episode.draw < draws)
            asyncio.run(collect(episodes, review, available_cores()))
        if len(reviews) != 2 * draws * len(arms):
            raise PokecoordError(f"{out} lacks some of the battles that its summary counts. Resume the run.")
        written: Review = {
            "format_version": FORMAT_VERSION,
            "review_version": REVIEW_VERSION,
            "value_model": model.fitted_on,
            "reviewer": reviewer,
            "results": [_result(arm, draws, reviews) for arm in arms],
            "battles": [_entry(key, reviews[key]) for key in sorted(reviews)],
        }
        if stored and (larger := stored["results"][0]["battles"]) > 2 * draws:
            print(f"{out / REVIEW} stays as it is, since it covers {larger:,} battles an arm.", file=sys.stderr)
        else:
            held.write_json(REVIEW, written)
            if done.keys() <= reviews.keys():
                held.remove(_UNFINISHED)
    return written


def _entry(key: Key, decisions: Sequence[Reviewed]) -> dict[str, object]:
    return key._asdict() | {"decisions": [each._asdict() for each in decisions]}


def _by_key(entries: Iterable[Mapping[str, Any]]) -> dict[Key, Sequence[Reviewed]]:
    return {Key(b["draw"], b["side"], b["arm"]): [Reviewed(**each) for each in b["decisions"]] for b in entries}


def _resumed(held: HeldFolder, reviewer: str) -> list[dict[str, Any]]:
    entries = []
    for line in (held.path / _UNFINISHED).read_bytes().splitlines() if held.has(_UNFINISHED) else ():
        with suppress(orjson.JSONDecodeError):
            entries.append(orjson.loads(line))
    return [entry for entry in entries if entry["reviewer"] == reviewer]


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
    stored = read_json(out / REVIEW) if (out / REVIEW).is_file() else {"results": []}
    parts = () if "review_version" in stored else ("alone", "alone_ci95", "together", "together_ci95")
    return [result | dict.fromkeys(parts) for result in stored["results"]]


def read_reviews(out: Path) -> Reviews:
    """Nothing if the study has not been reviewed."""
    return _by_key(read_json(out / REVIEW)["battles"] if (out / REVIEW).is_file() else [])
