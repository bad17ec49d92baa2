"""From a study's episodes to `summary.json`. The order in which they come changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, cast

import numpy as np

from pokecoord_rl.evaluate import metrics, stats
from pokecoord_rl.evaluate.own_metrics import metric_mean
from pokecoord_rl.evaluate.results import ArmResult, Played, Summary, Tested, Wins
from pokecoord_rl.evaluate.study.settings import Arm, Study
from pokecoord_rl.evaluate.validity import Fallbacks, is_held_out
from pokecoord_rl.rollout.records import FORMAT_VERSION, result_name
from pokecoord_rl.types import Episode
from pokecoord_rl.types.rules import MODES, Sight

_TOKENS = ("prompt_tokens", "completion_tokens")
# Weights of the factorial's arms: both, talk alone, the announcement alone, neither.
_EFFECTS = {"talk": (0.5, 0.5, -0.5, -0.5), "announcement": (0.5, -0.5, 0.5, -0.5), "interaction": (1, -1, -1, 1)}


class Tally:
    """What is kept of one arm's battles: sums, and a few numbers for each battle."""

    def __init__(self, draws: int) -> None:
        self.wins, self._ties, self.margins = np.zeros((3, draws, 2))
        self.sums: Counter[str] = Counter()
        self.fallbacks = Fallbacks()
        self._unknown: set[str] = set()
        self._invalid: Counter[str] = Counter()
        self._metrics = metrics.CountsByDraw(draws)
        self._own_metrics: defaultdict[str, np.ndarray] = defaultdict(lambda: np.full((draws, 2), np.nan))

    def add(self, episode: Episode) -> None:
        place, calls = (episode.draw, episode.side), episode.calls
        self.wins[place], self._ties[place] = episode.result == 1, episode.result == 0
        self.margins[place] = episode.hp_margin
        self.sums.update(("battles", result_name(episode)))
        self.fallbacks.add(episode)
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
            unasked_thinking=sum(call.reply.unasked_thinking for call in (*ours, *theirs)),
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

    @property
    def won(self) -> Wins:
        return {"win_rate": float(self.wins.mean()), "ci95": stats.rate_interval(self.shares)}

    @property
    def lost(self) -> Wins:
        """The opponent's wins."""
        losses = 1 - self.wins - self._ties
        return {"win_rate": float(losses.mean()), "ci95": stats.rate_interval(losses.mean(axis=1))}

    def _per_battle(self, tokens: str) -> float | None:
        return None if tokens in self._unknown else self.sums[tokens] / self.sums["battles"]

    def result(self, arm: Arm, sight: Sight, held_out: bool | None) -> ArmResult:
        sums = self.sums
        margin = stats.mean_estimate(self.margins.mean(axis=1), bound=1.0)
        result: ArmResult = {
            **self.fallbacks.validity(
                arm.name, sums["battles"], "full" if MODES[arm.mode].one_mind else sight, held_out
            ),
            "mode": arm.mode,
            "control": arm.control,
            "announce": arm.announce,
            "wins": sums["win"],
            "ties": sums["tie"],
            **self.won,
            "hp_margin": margin.mean,
            "hp_margin_ci95": margin.ci95,
            "prompt_tokens_per_battle": self._per_battle("prompt_tokens"),
            "completion_tokens_per_battle": self._per_battle("completion_tokens"),
            "invalid_reply_rate": self._invalid.total() / max(sums["replies"], 1),
            "invalid_replies": dict(sorted(self._invalid.items())),
            "fallbacks": sums["fallbacks"],
            "unsent_messages": sums["unsent_messages"],
            "cut_messages": sums["cut_messages"],
            "opponent_invalid_reply_rate": sums["opponent_invalid"] / max(sums["opponent_replies"], 1),
            **self._metrics.measured(),
        }
        if sums["unasked_thinking"]:
            result["unasked_thinking"] = sums["unasked_thinking"]
        for name, values in self._own_metrics.items():
            own = result.setdefault("own_metrics", {})[name] = metric_mean(values)
            result["metrics"][name] = own["mean"]
            result["metric_intervals"][name] = {"ci95": own["ci95"], "occasions": own["battles"]}
        return result


def new_tallies(study: Study) -> dict[str, Tally]:
    return {arm.name: Tally(study.battles // 2) for arm in study.arms}


def summarise(
    study: Study, settings: Mapping[str, Any], tallies: Mapping[str, Tally], held_out: bool | None = None
) -> Summary:
    held_out = is_held_out(settings, held_out)
    shares, draws = {name: tally.shares for name, tally in tallies.items()}, study.battles // 2
    pairs = list(combinations(shares, 2))
    tests = _corrected([stats.rate_difference(shares[a], shares[b]) for a, b in pairs], draws)
    summary: Summary = {
        "format_version": FORMAT_VERSION,
        "settings": cast(Played, dict(settings)),
        "results": [tallies[arm.name].result(arm, settings["sight"], held_out) for arm in study.arms],
        "differences": [{"a": a, "b": b, **test} for (a, b), test in zip(pairs, tests, strict=True)],
    }
    if study.factorial:
        by_arm = np.array(list(shares.values()))
        tests = _corrected([_contrast(weights, by_arm) for weights in _EFFECTS.values()], draws)
        summary["effects"] = [{"effect": name, **test} for name, test in zip(_EFFECTS, tests, strict=True)]
    return summary


def _contrast(weights: Sequence[float], by_arm: np.ndarray) -> stats.Estimate:
    return stats.mean_estimate(np.dot(weights, by_arm), bound=2.0 * weights[0], step=weights[0] / 2)


def _corrected(family: Sequence[stats.Estimate], draws: int) -> list[Tested]:
    corrected = stats.holm([estimate.p for estimate in family])
    return [
        {
            "difference": estimate.mean,
            "ci95": estimate.ci95,
            "p": estimate.p,
            "p_holm": p_holm,
            "more_battles": 0 if p_holm < stats.ALPHA else stats.more_battles(estimate, draws, len(family)),
        }
        for estimate, p_holm in zip(family, corrected, strict=True)
    ]
