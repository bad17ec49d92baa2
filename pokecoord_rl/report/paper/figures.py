"""Vector figures of finished runs, with their intervals."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, Literal, get_args

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import write_bytes
from pokecoord_rl.game.prompts.quoting import printable
from pokecoord_rl.report.paper.curves import Curves, held_out_wins, held_out_worth, training_figure
from pokecoord_rl.report.paper.runs import Evaluation, evaluations_in, seed_groups

Kind = Literal["wins", "tokens", "learning", "reward", "talk", "talk-value"]
Panel = Callable[[Axes], None]
_FORMATS = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}
"""Without a date, the same runs give the same file."""
_STYLE: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "pokecoord", "text.parse_math": False}
_STYLE |= {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
_MARKERS = "osD^vP<X"
_NEEDS = {"wins": "a study", "tokens": "a study with token counts", "learning": "evaluated checkpoints"}
_NEEDS |= {"talk": "checkpoints evaluated with evaluation.controls", "talk-value": "steps with a talk_value"}
_COLUMNS = 3


def plot(folders: Sequence[Path], out: Path, kinds: Sequence[Kind] = ()) -> None:
    """A panel for each kind. Without `kinds`, for all that the runs can fill."""
    if (suffix := out.suffix.lower()) not in _FORMATS:
        raise PokecoordError(f"--out must end in .pdf, .svg or .png, and {out.name} does not.")
    available = _panels(folders)
    for kind in kinds or ([] if available else ["learning"]):
        if kind not in available:
            raise PokecoordError(
                f"The {kind} figure needs {_NEEDS.get(kind, 'logged steps')}, and these runs have none."
            )
    panels = [available[kind] for kind in kinds or get_args(Kind) if kind in available]
    with matplotlib.rc_context(_STYLE):
        rows = ceil(len(panels) / _COLUMNS)
        columns = ceil(len(panels) / rows)
        figure, data = Figure(figsize=(4.6 * columns, 3.5 * rows), layout="constrained"), io.BytesIO()
        for place, panel in enumerate(panels, 1):
            panel(axes := figure.add_subplot(rows, columns, place))
            axes.grid(axis="y", alpha=0.3)
            # Given outright, since matplotlib passes over a label that starts with an underscore.
            drawn: list[Any] = [*axes.containers, *axes.lines]
            handles = [each for each in drawn if each.get_label().startswith(" ")]
            labels = [printable(each.get_label()).strip() for each in handles]
            axes.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8)
        figure.savefig(data, format=suffix[1:], metadata=_FORMATS[suffix], dpi=200)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(out, data.getvalue())


def _panels(folders: Sequence[Path]) -> dict[str, Panel]:
    studies, groups = [each for each in evaluations_in(folders) if each.step is None], seed_groups(folders)
    names = [f"{each.team} against {each.opponent}" for each in studies]
    labelled = {
        name + f" ({each.run})" * (names.count(name) > 1): each for name, each in zip(names, studies, strict=True)
    }
    panels: dict[str, Panel] = {"wins": partial(_wins, labelled)} if studies else {}
    if any(result["prompt_tokens_per_battle"] is not None for each in studies for result in each.results):
        panels["tokens"] = partial(_tokens, labelled)
    if wins := held_out_wins(groups):
        panels["learning"] = partial(_shares, wins, "Held-out battles won")
    if lead := training_figure(groups, "lead_on_script"):
        panels["reward"] = partial(_curves, lead, "Reward less the script's", False)
    elif reward := training_figure(groups, "reward"):
        panels["reward"] = partial(_curves, reward, "Reward", False)
    if worth := held_out_worth(groups):
        panels["talk"] = partial(_in_points, worth, "Held-out wins from talk, in points", True)
    if value := training_figure(groups, "talk_value"):
        panels["talk-value"] = partial(_in_points, value, "Value of a turn's talk, in points", False)
    return panels


def _win_rates(axes: Axes, x: Sequence[float], results: Sequence[dict[str, Any]], label: str, n: int) -> None:
    rates = [result["win_rate"] for result in results]
    errors = [[abs(result["ci95"][end] - result["win_rate"]) for result in results] for end in (0, 1)]
    axes.errorbar(
        x, rates, errors, fmt=_MARKERS[n % len(_MARKERS)], color=f"C{n}", capsize=3, label=f" {label}", clip_on=False
    )
    axes.set(ylim=(0, 1), ylabel="Battles won, with the 95% interval")
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _wins(studies: dict[str, Evaluation], axes: Axes) -> None:
    arms = list(dict.fromkeys(result["arm"] for study in studies.values() for result in study.results))
    for n, (label, study) in enumerate(studies.items()):
        shift = 0.6 * ((n + 0.5) / len(studies) - 0.5)
        _win_rates(axes, [arms.index(result["arm"]) + shift for result in study.results], study.results, label, n)
    axes.set_xticks(range(len(arms)), [arm.replace("+", "\n+") for arm in arms])
    axes.set_xlim(-0.6, len(arms) - 0.4)


def _tokens(studies: dict[str, Evaluation], axes: Axes) -> None:
    """Bots use no tokens, so a figure of bots alone has their messages as the cost."""
    any_tokens = any(result["prompt_tokens_per_battle"] for study in studies.values() for result in study.results)
    for n, (label, study) in enumerate(studies.items()):
        counted = [result for result in study.results if result["prompt_tokens_per_battle"] is not None]
        costs = [
            each["prompt_tokens_per_battle"] if any_tokens else each["metrics"]["messages_per_turn"] for each in counted
        ]
        _win_rates(axes, costs, counted, label + " (tokens unknown)" * (len(counted) < len(study.results)), n)
        spots: dict[tuple[float, float], list[str]] = {}
        for cost, result in zip(costs, counted, strict=True):
            spots.setdefault((cost, result["win_rate"]), []).append(result["arm"])
        for spot, arms in spots.items():
            axes.annotate(", ".join(arms), spot, xytext=(6, 3), textcoords="offset points", fontsize=7, color=f"C{n}")
    axes.set_xlabel("Prompt tokens per battle" if any_tokens else "Messages per turn (bots use no tokens)")
    axes.margins(x=0.2)
    if any_tokens:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _curves(curves: Curves, title: str, has_intervals: bool, axes: Axes) -> None:
    for label, curve in curves.items():
        (line,) = axes.plot(curve.index, curve["mean"], marker="o", markersize=3, label=f" {label}")
        axes.fill_between(curve.index, curve["low"], curve["high"], color=line.get_color(), alpha=0.2, linewidth=0)
    band = "the seeds' range" + ", or one seed's 95% interval" * has_intervals
    axes.set(xlabel=f"Step (a band is {band})", ylabel=title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _shares(curves: Curves, title: str, axes: Axes) -> None:
    _curves(curves, title, True, axes)
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _in_points(curves: Curves, title: str, has_intervals: bool, axes: Axes) -> None:
    _curves({label: 100 * curve for label, curve in curves.items()}, title, has_intervals, axes)
    axes.axhline(0, color="grey", linewidth=0.8)
