"""What a report says first: what was run, and one sentence on what was found. And its settings, as plain rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.evaluate.stats import ALPHA
from pokecoord_rl.evaluate.validity import NO_RESULT, Validity, conditions, random_moves
from pokecoord_rl.report.runs import Gain, player_name, team_name
from pokecoord_rl.report.tables import span

_ARM_PARTS = {
    "free-chat": "the seats talk until both have chosen",
    "one-message": "each seat may send one message a turn",
    "no-chat": "the seats cannot talk",
    "central": "one player controls both seats",
    "mute": "every message is lost",
    "swap": "messages are replaced by ones from another battle",
    "announce": "a seat is told its partner's choice",
    "no-announce": "a seat is not told its partner's choice",
}
_SIGHTS = {"blind": " Its second seat could not see the foes.", "field": " A seat did not know its partner's team."}
_SIGHTS |= {"split": " Each seat saw only one of the foes."}


class Opening(NamedTuple):
    what_ran: str
    finding: str
    arms: dict[str, str]
    citation: str
    talk: str = ""
    warning: str = ""
    conditions: str = ""
    """Of the battles that the finding rests on."""


def _arms(names: Sequence[str]) -> dict[str, str]:
    return {name: ", and ".join(_ARM_PARTS.get(part, part) for part in name.split("+")) for name in names}


def _citation(software: Sequence[Software]) -> str:
    names = [each["version"] + f" (commit {each['commit']})" * bool(each["commit"]) for each in software]
    return f"Run with pokecoord-rl {' and '.join(names)}." if names else ""


def _span(bounds: Sequence[float], form: str = ".1f") -> str:
    return f"95% interval {span(sorted(bounds), form, 100)}"


def study_opening(summary: Summary) -> Opening:
    settings, results = summary["settings"], summary["results"]
    team = team_name(summary)
    each = f" under each of {len(results)} sets of rules" * (len(results) > 1)
    opponent = player_name(settings["opponent"]["spec"])
    what_ran = f"A team of {team} played {settings['battles']:,} battles against {opponent}{each}."
    ranked = sorted((result for result in results if result["valid"]), key=lambda result: result["win_rate"])
    finding = ""
    if ranked:
        best = ranked[-1]
        where = f" in {best['arm']}" * (len(results) > 1)
        finding = f"It won {best['win_rate']:.1%}{where} ({_span(best['ci95'])})."
    if len(ranked) > 1:
        worst = ranked[0]
        pair = next(row for row in summary["differences"] if {row["a"], row["b"]} == {best["arm"], worst["arm"]})
        sign = 1 if pair["a"] == best["arm"] else -1
        verdict = (
            "more than chance explains" if pair["p_holm"] < ALPHA else "which these battles cannot tell from chance"
        )
        interval = _span([sign * end for end in pair["ci95"]], "+.1f")
        finding = (
            f"It won {best['win_rate']:.1%} in {best['arm']} and {worst['win_rate']:.1%} in {worst['arm']}, a gap of "
            f"{abs(100 * pair['difference']):.1f} points ({interval}), {verdict}."
        )
    failed = (f"{own['arm']} has {NO_RESULT}: {random_moves(own)}." for own in results if not own["valid"])
    finding = " ".join(filter(None, [finding, _random_sentence(ranked), *failed]))
    if sight := _SIGHTS.get(settings["sight"], "") * any(own["sight"] != "full" for own in results):
        what_ran += sight + " In central it saw everything." * any(own["sight"] == "full" for own in results)
    arms = _arms([result["arm"] for result in results])
    return Opening(what_ran, finding, arms, _citation(summary.get("software", ())), conditions=conditions(results))


def _random_sentence(results: Sequence[Validity]) -> str:
    moves = random_moves(*results)
    return f"{moves[0].upper()}{moves[1:]}." if moves else ""


def _gain_finding(gain: Gain) -> str:
    wins, validity = gain.change["win_rate"], gain.change["validity"]
    before, after = (
        f"won {rate:.1%} at step {step}" if own["valid"] else f"had {NO_RESULT} at step {step} ({random_moves(own)})"
        for rate, step, own in zip(
            (wins["before"], wins["after"]), (gain.first.step, gain.last.step), validity, strict=True
        )
    )
    held_out = "held-out " * all(own["held_out"] for own in validity)
    change = f", a change of {100 * wins['difference']:+.1f} points ({_span(wins['ci95'], '+.1f')})" * gain.valid
    told = f"On {gain.change['battles']:,} {held_out}battles ({gain.label}) it {before} and {after}{change}."
    return f"{told} {_random_sentence([own for own in validity if own['valid']])}".strip()


def training_opening(recipe: Mapping[str, Any], steps: int, gains: Sequence[Gain]) -> Opening:
    what_ran = f"{recipe.get('model', 'A model')} was trained by GRPO for {steps:,} steps to play as a team."
    finding = "Fewer than two of its checkpoints have been evaluated, so there is no result yet."
    played = ""
    for gain in sorted(gains, key=lambda gain: (bool(gain.last.partner), not gain.label.endswith("max-damage")))[:1]:
        finding, played = _gain_finding(gain), conditions(gain.change["validity"])
    arms = _arms([recipe["mode"]] if "mode" in recipe else [])
    what_ran += _SIGHTS.get(recipe.get("sight", ""), "")
    return Opening(what_ran, finding, arms, _citation(recipe.get("software", ())), conditions=played)


def setting_rows(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Under the dotted names that a flag takes. What is not set is left out."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from setting_rows(value, f"{prefix}{key}.")
        elif value not in (None, []) and key != "software":
            items = value if isinstance(value, list) else [value]
            yield (
                prefix + key,
                ", ".join(("yes" if item else "no") if isinstance(item, bool) else str(item) for item in items),
            )
