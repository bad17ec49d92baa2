"""What was found, in plain sentences: whether the team improved, whether talk helped, how it does with a stranger."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.results import ArmResult, Difference, Summary
from pokecoord_rl.evaluate.study.compare import CONTROLLED
from pokecoord_rl.evaluate.validity import NO_RESULT, Validity, random_moves
from pokecoord_rl.report.runs import Gain
from pokecoord_rl.report.tables import span, valid_differences
from pokecoord_rl.report.talk import WorthSeries
from pokecoord_rl.train.run.folder import Evaluated

_IMPROVED = ("The team improved.", "The team got worse.", "These battles cannot tell whether the team improved.")
_HELPED = ("Talk helped.", "Talk did harm.", "These battles cannot tell whether talk helped.")
_GREW = ("so training made talk worth more", "so training made talk worth less", "which may be chance")


def _by_sign(bounds: Sequence[float], sayings: tuple[str, str, str]) -> str:
    """For an interval above zero, below it, or around it."""
    return sayings[0 if bounds[0] > 0 else 1 if bounds[1] < 0 else 2]


def _interval(bounds: Sequence[float], form: str = ".1f") -> str:
    return f"(95% interval {span(sorted(bounds), form, 100)})"


def _points(difference: float, bounds: Sequence[float]) -> str:
    return f"{100 * difference:+.1f} points {_interval(bounds, '+.1f')}"


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _random_sentence(results: Sequence[Validity]) -> str:
    moves = random_moves(*results)
    return f"{moves[0].upper()}{moves[1:]}." if moves else ""


def _first_less_second(rows: Sequence[Difference], a: ArmResult, b: ArmResult) -> tuple[float, list[float], bool]:
    """With its interval, and whether it is more than chance explains among all the study's comparisons."""
    pair = next(row for row in rows if {row["a"], row["b"]} == {a["arm"], b["arm"]})
    sign = 1 if pair["a"] == a["arm"] else -1
    return sign * pair["difference"] + 0.0, sorted(sign * end for end in pair["ci95"]), pair["p_holm"] < stats.ALPHA


def _by_chance(bounds: Sequence[float], summary: Summary) -> str:
    """Says why, where the interval alone would suggest otherwise."""
    several = f" once all {len(summary['differences'])} comparisons are allowed for"
    return "which these battles cannot tell from chance" + several * (bounds[0] > 0 or bounds[1] < 0)


def study_wins(summary: Summary) -> str:
    results = summary["results"]
    ranked = sorted((result for result in results if result["valid"]), key=lambda result: result["win_rate"])
    finding = ""
    if ranked:
        best = ranked[-1]
        where = f" in {best['arm']}" * (len(results) > 1)
        finding = f"It won {best['win_rate']:.1%}{where} {_interval(best['ci95'])}."
    if len(ranked) > 1:
        worst = ranked[0]
        gap, bounds, clear = _first_less_second(summary["differences"], best, worst)
        finding = (
            f"It won {best['win_rate']:.1%} in {best['arm']} and {worst['win_rate']:.1%} in {worst['arm']}, a gap of "
            f"{100 * gap:.1f} points {_interval(bounds, '+.1f')}, "
            f"{'more than chance explains' if clear else _by_chance(bounds, summary)}."
        )
    failed = (f"{own['arm']} has {NO_RESULT}: {random_moves(own)}." for own in results if not own["valid"])
    return _sentences(finding, _random_sentence(ranked), *failed)


def _without_talk(heard: ArmResult, results: Sequence[ArmResult]) -> ArmResult | None:
    """The arm that differs from it in the least but talk."""
    alike = [each for each in results if each["announce"] == heard["announce"]]
    same_mode = [each for each in alike if each["mode"] == heard["mode"]]
    candidates = [
        *(each for each in same_mode if each["control"] == "mute"),
        *(each for each in alike if each["mode"] == "no-chat"),
        *(each for each in same_mode if each["control"] == "swap"),
        *(each for each in results if each["mode"] == "no-chat"),
    ]
    return next(iter(candidates), None)


def study_talk(summary: Summary) -> str:
    """For each arm in which messages arrive. Nothing if there is none."""
    results = [result for result in summary["results"] if result["valid"]]
    talking = [each for each in results if each["control"] == "none" and each["mode"] not in ("no-chat", "central")]
    told = []
    for heard in talking:
        if not heard["metrics"]["messages_per_turn"]:
            told.append(f"In {heard['arm']} the team sent no message.")
        elif quiet := _without_talk(heard, results):
            gain, bounds, clear = _first_less_second(valid_differences(summary), heard, quiet)
            verdict = _by_sign(bounds, _HELPED) if clear else _HELPED[2]
            if heard["announce"] != quiet["announce"]:
                verdict = verdict.replace("alk ", "alk, together with being told the partner's choice, ")
            control = CONTROLLED.get(quiet["control"]) if quiet["mode"] == heard["mode"] else None
            doubt = f", {_by_chance(bounds, summary)}" * (not clear and bounds[0] * bounds[1] > 0)
            told.append(
                f"{verdict} In {heard['arm']} it won {heard['win_rate']:.1%} heard and {quiet['win_rate']:.1%} "
                f"{control or 'in ' + quiet['arm']}, a difference of {_points(gain, bounds)}{doubt}."
            )
        else:
            told.append(
                f"This study cannot tell whether talk helped in {heard['arm']}. That takes a valid muted arm, from "
                "`--control none --control mute`."
            )
    return _sentences(*told)


def headline(evaluations: Sequence[Evaluated]) -> list[Evaluated]:
    """Those of one matchup, by step: beside itself and against the benchmark's opponent, if that was played."""
    first = min(evaluations, key=lambda each: (bool(each.partner), each.opponent != "max-damage"), default=None)
    return [each for each in evaluations if first and each.matchup == first.matchup]


def _wins_at(each: Evaluated) -> str:
    own = each.summary["results"][0]
    if not own["valid"]:
        return f"had {NO_RESULT} at step {each.step} ({random_moves(own)})"
    return f"won {own['win_rate']:.1%} at step {each.step} {_interval(own['ci95'])}"


def _gain_of(last: Evaluated, gains: Sequence[Gain]) -> Gain | None:
    return next((gain for gain in gains if gain.last.folder == last.folder), None)  # the heard arm comes first


def improvement(evaluations: Sequence[Evaluated], gains: Sequence[Gain]) -> str:
    if not (own := headline(evaluations)):
        return "No checkpoint has been evaluated, so there is no result yet. `pokecoord eval-checkpoints` plays them."
    if not (gain := _gain_of(own[-1], gains)):
        return f"Only one checkpoint has been evaluated. It {_wins_at(own[-1])} {own[-1].matchup}."
    wins, validity = gain.change["win_rate"], gain.change["validity"]
    before, after = (
        f"won {rate:.1%} at step {step}" if each["valid"] else f"had {NO_RESULT} at step {step} ({random_moves(each)})"
        for rate, step, each in zip(
            (wins["before"], wins["after"]), (gain.first.step, gain.last.step), validity, strict=True
        )
    )
    held_out = "held-out " * all(each["held_out"] for each in validity)
    change = f", a change of {_points(wins['difference'], wins['ci95'])}" * gain.valid
    return _sentences(
        _by_sign(wins["ci95"], _IMPROVED) * gain.valid,
        f"On {gain.change['battles']:,} {held_out}battles {gain.last.matchup} it {before} and {after}{change}.",
        _random_sentence([each for each in validity if each["valid"]]),
    )


def trained_talk(every: Sequence[WorthSeries]) -> str:
    """Of the last checkpoint and the first: muted and against the benchmark's opponent, if those were played."""
    series = min(every, key=lambda each: (each.control != "mute", each.opponent != "max-damage"))
    (start, first), (step, last) = min(series.by_step.items()), max(series.by_step.items())
    if not last.valid:
        return f"At step {step} its talk has {NO_RESULT}: {random_moves(*last.validity)}."
    told = (
        f"{_by_sign(last.ci95, _HELPED)} At step {step} it won {last.heard:.1%} heard and {last.controlled:.1%} "
        f"{series.controlled} against {series.opponent}, a difference of {_points(last.difference, last.ci95)}."
    )
    if start == step or not first.valid:
        return told
    gained, bounds = series.gained()
    return (
        f"{told} {f'At step {start}' if start else 'Before GRPO'} the difference was "
        f"{_points(first.difference, first.ci95)}. It moved by {_points(gained, bounds)}, {_by_sign(bounds, _GREW)}."
    )


def talk_in_training(lines: Sequence[Mapping[str, Any]]) -> str:
    """What stands in for a control that was not played: `talk_value` in the first and the last quarter of the steps."""
    told = (
        "No checkpoint has played under a control, so its wins cannot tell whether talk helped. `pokecoord eval "
        "--team hf:CHECKPOINT --control none --control mute` measures that."
    )
    valued = [line for line in lines if line.get("talk_value") is not None and line.get("talk_turns")]
    if (quarter := len(valued) // 4) < 2:
        return told

    def mean(part: Sequence[Mapping[str, Any]]) -> str:
        turns = np.array([line["talk_turns"] for line in part])
        estimate = stats.ratio_estimate(turns * [line["talk_value"] for line in part], turns)
        return f"{_points(estimate.mean, estimate.ci95)} in steps {part[0]['step']} to {part[-1]['step']}"

    return (
        f"{told} In the battles that were trained on, one turn's talk changed the chance of winning by "
        f"{mean(valued[:quarter])}, and by {mean(valued[-quarter:])}."
    )


def strangers(evaluations: Sequence[Evaluated], gains: Sequence[Gain], trained_with: Sequence[str]) -> str:
    """A sentence for each other partner. `trained_with` has the short names of those that it met in training."""
    told = []
    for partner in dict.fromkeys(each.partner for each in evaluations if each.partner):
        last = headline([each for each in evaluations if each.partner == partner])[-1]
        who = f"{partner}, a partner from its training," if partner in trained_with else f"a stranger, {partner},"
        sentence = f"Beside {who} it {_wins_at(last)} against {last.opponent}"
        if (gain := _gain_of(last, gains)) and gain.valid:
            wins = gain.change["win_rate"]
            sentence += f", a change of {_points(wins['difference'], wins['ci95'])} from step {gain.first.step}"
        moves = random_moves(*(own for own in last.summary["results"] if own["valid"]))
        told.append(sentence + f", and {moves}" * bool(moves) + ".")
    return _sentences(*told) or "It has not been tried beside a stranger, which `evaluation.partners` asks for."
