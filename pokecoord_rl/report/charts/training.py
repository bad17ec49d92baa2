"""Charts of one training run: its checkpoints, and every figure that it logged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pokecoord_rl.evaluate.metrics import METRICS
from pokecoord_rl.report.charts.chart import Chart, Point, Series, caption, filled, marked
from pokecoord_rl.report.talk import WorthSeries
from pokecoord_rl.train.run.folder import Evaluated

_HEADLINES = {
    "lead_on_script": (
        "The model's reward less that of the script, a rule-based player that is put in the same positions. This takes "
        "out how good a position was. Above 0 the model plays better than the script."
    ),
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
    "sampler_gap": "The mean gap between the sampler's and the trainer's log-probabilities, over the tokens in doubt.",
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
_INTERVALS = "Bands and bars are 95% intervals."


def _joined(points: Mapping[str, list[Point]]) -> dict[str, Series]:
    return {name: Series([own]) for name, own in points.items() if own}


def checkpoint_curves(evaluations: Sequence[Evaluated], lines: Sequence[Mapping[str, Any]]) -> list[Chart]:
    wins, margins = defaultdict[str, list[Point]](list), defaultdict[str, list[Point]](list)
    for each in evaluations:
        for result in each.summary["results"]:
            name = f"{result['arm']} {each.matchup}"
            invalid = [] if result["valid"] else [each.step]
            wins[name] += marked([Point(each.step, result["win_rate"], result["ci95"])], invalid)
            margins[name] += marked([Point(each.step, result["hp_margin"], result["hp_margin_ci95"])], invalid)
    played = caption([result for each in evaluations for result in each.summary["results"]])
    definition = _INTERVALS + played
    charts = [Chart("Win rate", definition, "step", "Battles won", _joined(wins), "share")]
    definition = f"The team's share of health left, less the foes'.{played}"
    charts.append(Chart("HP margin", definition, "step", "HP margin", _joined(margins)))
    if spent := {line["step"]: line["model_tokens"] for line in lines if line.get("model_tokens")}:
        spent[0] = 0
        costs = {name: [p._replace(x=spent[p.x]) for p in points if p.x in spent] for name, points in wins.items()}
        definition = f"The same wins, by the tokens that training had sampled.{played}"
        charts.append(
            Chart("Win rate against tokens", definition, "model tokens", "Battles won", _joined(costs), "share")
        )
    return filled(*charts)


def worth_curves(every: Sequence[WorthSeries]) -> list[Chart]:
    points = {
        f"heard less {series.controlled} against {series.opponent}": marked(
            (
                Point(step, 100 * own.difference, [100 * end for end in own.ci95])
                for step, own in series.by_step.items()
            ),
            {step for step, own in series.by_step.items() if not own.valid},
        )
        for series in every
    }
    played = caption([each for series in every for own in series.by_step.values() for each in own.validity])
    definition = f"In points of win rate, paired by draw. {_INTERVALS}{played}"
    return filled(Chart("What talk is worth", definition, "step", "Points", _joined(points), "points"))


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
    first = charts([*_HEADLINES, *(key for key in logged if key.startswith("own/"))])
    rest = charts(list(dict.fromkeys([*_OTHERS, *logged])))
    return first, rest + filled(
        Chart("seconds per phase", "For the steps that had that phase.", "step", "seconds", times)
    )


def _step_chart(key: str, points: Sequence[Point]) -> list[Chart]:
    share = key in _SHARES or (key.startswith("collab/") and not key.endswith("_per_turn"))
    title, series = key.removeprefix("collab/").replace("_", " "), Series.of_steps(points)
    definition = (_HEADLINES | _OTHERS).get(key, "A figure of your own.")
    smoothing = " The bold line is a mean over neighbouring steps." * bool(series.smoothed)
    return filled(Chart(title, definition + smoothing, "step", title, {title: series}, "share" if share else "number"))
