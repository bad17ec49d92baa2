"""From a study's episodes to `summary.json`. The order in which they come changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pokecoord_rl.evaluate import metrics, stats
from pokecoord_rl.evaluate.own_metrics import metric_mean
from pokecoord_rl.evaluate.study.settings import Arm, Study
from pokecoord_rl.rollout.records import FORMAT_VERSION, result_name
from pokecoord_rl.types import Episode

Summary = dict[str, Any]
_TOKENS = ("prompt_tokens", "completion_tokens")
# Weights of the factorial's arms: both, talk alone, the announcement alone, neither.
_EFFECTS = {"talk": (0.5, 0.5, -0.5, -0.5), "announcement": (0.5, -0.5, 0.5, -0.5), "interaction": (1, -1, -1, 1)}


class Tally:
    """What is kept of one arm's battles: sums, and a few numbers for each battle."""

    def __init__(self, draws: int) -> None:
        self.wins, self._ties, self.margins = np.zeros((3, draws, 2))
        self.sums: Counter[str] = Counter()
        self._unknown: set[str] = set()
        self._invalid: Counter[str] = Counter()
        self._metrics = metrics.CountsByDraw(draws)
        self._own_metrics: defaultdict[str, np.ndarray] = defaultdict(lambda: np.full((draws, 2), np.nan))

    def add(self, episode: Episode) -> None:
        place, calls = (episode.draw, episode.side), episode.calls
        self.wins[place], self._ties[place] = episode.result == 1, episode.result == 0
        self.margins[place] = episode.hp_margin
        self.sums.update(("battles", result_name(episode)))
        for kind in _TOKENS:
            if (tokens := getattr(episode, kind)) is None:
                self._unknown.add(kind)
            else:
                self.sums[kind] += tokens
        # Only calls with a prompt count: a bot beside a model would dilute its rate of invalid replies.
        ours, theirs = ([call for call in own if call.reply.prompt] for own in (calls, episode.opponent_calls))
        self._invalid.update(call.error for call in ours if call.error)
        self.sums.update(
            replies=len(ours),
            fallbacks=sum(call.fallback for call in calls),
            unsent_messages=sum(call.lost == "message" for call in calls),
            cut_messages=sum(call.lost == "end_of_message" for call in calls),
            opponent_replies=len(theirs),
            opponent_invalid=sum(call.error is not None for call in theirs),
        )
        self._metrics.add(episode.draw, metrics.count(episode))
        for name, value in episode.metrics.items():
            self._own_metrics[name][place] = np.nan if value is None else value

    @property
    def shares(self) -> np.ndarray:
        return self.wins.mean(axis=1)

    @property
    def points(self) -> np.ndarray:
        return (self.wins + self._ties / 2).sum(axis=1)

    def result(self, arm: Arm) -> dict[str, Any]:
        sums, battles = self.sums, self.sums["battles"]
        margin = stats.mean_estimate(self.margins.mean(axis=1), bound=1.0)
        built_in = self._metrics.measured()
        own = {name: metric_mean(values) for name, values in self._own_metrics.items()}
        return {
            "arm": arm.name,
            **arm._asdict(),
            "battles": battles,
            "wins": sums["win"],
            "ties": sums["tie"],
            "win_rate": sums["win"] / battles,
            "ci95": stats.rate_interval(self.shares),
            "hp_margin": margin.mean,
            "hp_margin_ci95": margin.ci95,
            **{f"{kind}_per_battle": None if kind in self._unknown else sums[kind] / battles for kind in _TOKENS},
            "invalid_reply_rate": self._invalid.total() / max(sums["replies"], 1),
            "invalid_replies": dict(sorted(self._invalid.items())),
            **{key: sums[key] for key in ("fallbacks", "unsent_messages", "cut_messages")},
            "opponent_invalid_reply_rate": sums["opponent_invalid"] / max(sums["opponent_replies"], 1),
            "metrics": built_in["metrics"] | {name: each.mean for name, each in own.items()},
            "metric_intervals": built_in["metric_intervals"]
            | {name: {"ci95": each.ci95, "occasions": each.battles} for name, each in own.items()},
            **({"own_metrics": {name: each._asdict() for name, each in own.items()}} if own else {}),
        }


def new_tallies(study: Study) -> dict[str, Tally]:
    return {arm.name: Tally(study.battles // 2) for arm in study.arms}


def summarise(study: Study, settings: Mapping[str, Any], tallies: Mapping[str, Tally]) -> Summary:
    shares, draws = {name: tally.shares for name, tally in tallies.items()}, study.battles // 2
    pairs = [({"a": a, "b": b}, stats.rate_difference(shares[a], shares[b])) for a, b in combinations(shares, 2)]
    summary = {
        "format_version": FORMAT_VERSION,
        "settings": dict(settings),
        "results": [tallies[arm.name].result(arm) for arm in study.arms],
        "differences": _corrected(pairs, draws),
    }
    if study.factorial:
        by_arm = np.array(list(shares.values()))
        effects = [({"effect": name}, _contrast(weights, by_arm)) for name, weights in _EFFECTS.items()]
        summary["effects"] = _corrected(effects, draws)
    return summary


def _contrast(weights: Sequence[float], by_arm: np.ndarray) -> stats.Estimate:
    return stats.mean_estimate(np.dot(weights, by_arm), bound=2.0 * weights[0], step=weights[0] / 2)


def _corrected(family: Sequence[tuple[dict[str, str], stats.Estimate]], draws: int) -> list[dict[str, Any]]:
    corrected = stats.holm([estimate.p for _, estimate in family])
    return [
        {
            **label,
            "difference": estimate.mean,
            "ci95": estimate.ci95,
            "p": estimate.p,
            "p_holm": p_holm,
            "more_battles": 0 if p_holm < stats.ALPHA else stats.more_battles(estimate, draws, len(family)),
        }
        for (label, estimate), p_holm in zip(family, corrected, strict=True)
    ]
