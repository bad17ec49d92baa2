"""What a report plots: wins against tokens, and the learning curves of training runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pokecoord_rl.evaluate.metrics import METRICS
from pokecoord_rl.report.charts import Chart, Point, Series, chart
from pokecoord_rl.report.paper.curves import Curves, held_out_wins, held_out_worth
from pokecoord_rl.report.talk import WorthSeries
from pokecoord_rl.train.run.folder import Evaluated, RunFolder

HEADLINES = {
    "lead_on_script": "The policy's reward less that of a fixed script in the same positions. Above 0 it plays better.",
    "talk_value": "The chance of winning after a turn as it was heard, less that after it muted. 0.01 is one point.",
    "talk_rate": "Of the team turns in which the policy could talk, the share in which it sent a message.",
    "reward": "The mean reward of what was played in the step.",
    "win_rate": "Of the step's few training battles, so it is noisy.",
    "hp_margin": "The team's share of health left, less the foes', in the step's battles.",
    "invalid_reply_rate": "The share of replies that named no legal option or message.",
}
_OTHERS = {
    "entropy": "Per sampled token, in nats. Near 0 the policy has stopped exploring.",
    "equal_groups": "The share of comparisons in which all rewards were equal, and which so taught nothing.",
    "talk_turns": "The team turns in which the team could talk. The step's talk value and talk rate rest on them.",
    "kl": "The divergence from the policy that GRPO started with.",
    "sampler_gap": "The mean difference between the sampler's and the trainer's log-probabilities.",
    "staleness": "How many updates lay between sampling and training.",
    "clip_ratio/region_mean": "The share of tokens whose ratio was clipped.",
    "grad_norm": "Of the gradient, before clipping.",
    "loss": "GRPO's objective. It is near 0 by construction, and no sign of progress.",
    "learning_rate": "As scheduled.",
    "model_tokens": "A running total of the tokens that the sampler ran through the model.",
    "call_tokens": "A running total of prompt and reply tokens, before any cache.",
    **{f"collab/{name}": metric.definition for name, metric in METRICS.items()},
}
_SHARES = ("win_rate", "talk_rate", "equal_groups", "invalid_reply_rate")
_WORTH = "What talk is worth"
_ON_HELD_OUT = "On battles that training never meets. Bars are 95% intervals."


def wins_against_tokens(results: Sequence[tuple[str, Mapping[str, Any]]]) -> list[Chart]:
    """An arm with unknown counts is left out, and so are bots, which use no tokens."""
    charts = []
    for kind, verb in (("prompt", "read"), ("completion", "wrote")):
        costs = ((label, result, result[f"{kind}_tokens_per_battle"]) for label, result in results)
        arms = {label: Series([[Point(cost, each["win_rate"], each["ci95"])]]) for label, each, cost in costs if cost}
        definition = f"What the wins cost in tokens that the team {verb}. Bars are 95% intervals."
        charts += chart(f"Win rate against {kind} tokens", definition, f"{kind} tokens per battle", arms, percent=True)
    return charts


def _joined(points: Mapping[str, list[Point]]) -> dict[str, Series]:
    return {name: Series([own]) for name, own in points.items()}


def checkpoint_curves(evaluations: Sequence[Evaluated], lines: Sequence[Mapping[str, Any]]) -> list[Chart]:
    wins, margins = defaultdict(list), defaultdict(list)
    for each in evaluations:
        for result in each.summary["results"]:
            name = f"{result['arm']} {each.matchup}"
            wins[name].append(Point(each.step, result["win_rate"], result["ci95"]))
            margins[name].append(Point(each.step, result["hp_margin"], result["hp_margin_ci95"]))
    charts = chart("Win rate", _ON_HELD_OUT, "step", _joined(wins), percent=True)
    charts += chart("HP margin", "The team's share of health left, less the foes'.", "step", _joined(margins))
    if spent := {line["step"]: line["model_tokens"] for line in lines if line.get("model_tokens")}:
        spent[0] = 0
        costs = {name: [p._replace(x=spent[p.x]) for p in points if p.x in spent] for name, points in wins.items()}
        definition = "The same wins, by the tokens that training had sampled."
        charts += chart("Win rate against tokens", definition, "model tokens", _joined(costs), percent=True)
    return charts


def worth_curves(every: Sequence[WorthSeries]) -> list[Chart]:
    points = {
        f"heard less {series.controlled} against {series.opponent}": [
            Point(step, 100 * worth.difference, [100 * end for end in worth.ci95])
            for step, worth in series.by_step.items()
        ]
        for series in every
    }
    return chart(_WORTH, "In points of win rate, paired by draw. Bars are 95% intervals.", "step", _joined(points))


def seed_curves(groups: Mapping[str, Sequence[RunFolder]]) -> list[Chart]:
    def series(curves: Curves, scale: float) -> dict[str, Series]:
        rows = {label: (scale * curve).itertuples() for label, curve in curves.items()}
        return _joined(
            {
                label: [Point(int(step), float(mean), [float(low), float(high)]) for step, mean, low, high in own]
                for label, own in rows.items()
            }
        )

    bars = "A bar is the seeds' range about their mean, or one seed's 95% interval."
    wins = chart("Win rate", f"On held-out battles. {bars}", "step", series(held_out_wins(groups), 1), percent=True)
    return wins + chart(_WORTH, f"In points of win rate. {bars}", "step", series(held_out_worth(groups), 100))


def training_curves(lines: Sequence[Mapping[str, Any]]) -> tuple[list[Chart], list[Chart]]:
    """A chart for each logged figure: those that show learning, and the rest. The phases' times share one."""
    logged = defaultdict(list)
    for line in lines:
        for key, value in line.items():
            if key != "step" and isinstance(value, int | float):
                logged[key].append(Point(line["step"], value))

    def charts(keys: Sequence[str]) -> list[Chart]:
        return [each for key in keys for each in _step_chart(key, logged.pop(key, []))]

    phases = [key for key in logged if key.startswith("time/")]
    # A phase that a step did not have took no time, and is a gap.
    times = {key[5:]: Series.of_steps([p for p in logged.pop(key) if p.y > 0.01], smooth=False) for key in phases}
    first = charts([*HEADLINES, *(key for key in logged if key.startswith("own/"))])
    rest = charts(list(dict.fromkeys([*_OTHERS, *logged])))
    return first, rest + chart("seconds per phase", "For the steps that had that phase.", "step", times)


def _step_chart(key: str, points: Sequence[Point]) -> list[Chart]:
    share = key in _SHARES or (key.startswith("collab/") and not key.endswith("_per_turn"))
    title, series = key.removeprefix("collab/").replace("_", " "), Series.of_steps(points)
    definition = (HEADLINES | _OTHERS).get(key, "A figure of your own.")
    smoothing = " The bold line is a mean over neighbouring steps." * bool(series.smoothed)
    return chart(title, definition + smoothing, "step", {title: series}, percent=share)
