"""What a report says first: what was run, and what was found. And its settings, as plain rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pokecoord_rl.base.files import read_json
from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.evaluate.study.compare import CONTROLLED
from pokecoord_rl.evaluate.validity import conditions
from pokecoord_rl.players.seating import SELF
from pokecoord_rl.report.runs import Gain, checkpoint_evaluations, opponent_name, team_name
from pokecoord_rl.report.sections import verdict
from pokecoord_rl.report.talk import silence, worth_series
from pokecoord_rl.train.run.folder import RunFolder, short_name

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
_SIGHTS = {
    "full": "In full sight, both seats saw the foes and each other's Pokémon.",
    "blind": "In blind sight, its second seat could not see the foes.",
    "field": "In field sight, a seat did not know its partner's team.",
    "split": "In split sight, each seat saw only one of the foes.",
}
_REWARDS = {
    "win": "the result (from −1 for a loss to 1 for a win)",
    "hp_margin": "the lead in health",
    "invalid_reply": "invalid replies",
    "misquoted_option": "misquoted options",
    "no_request_followed": "turns in which no request was followed",
    "thousand_tokens": "each thousand tokens",
}
_CREDITS = {
    "battle": "whole battles were compared",
    "turn": "versions of one turn were compared",
    "call": "each reply was compared with others to the same prompt",
    "message": "talk was judged by how its answers went, and an answer against other answers",
}


class Opening(NamedTuple):
    what_ran: str
    finding: str
    arms: dict[str, str]
    citation: str
    talk: str = ""
    strangers: str = ""
    warning: str = ""
    conditions: str = ""
    """Of the battles that the finding rests on."""


def _arms(names: Sequence[str]) -> dict[str, str]:
    return {name: ", and ".join(_ARM_PARTS.get(part, part) for part in name.split("+")) for name in names}


def _citation(software: Sequence[Software]) -> str:
    names = [each["version"] + f" (commit {each['commit']})" * bool(each["commit"]) for each in software]
    return f"Run with pokecoord-rl {' and '.join(names)}." if names else ""


def study_opening(summary: Summary) -> Opening:
    settings, results = summary["settings"], summary["results"]
    each = f" under each of {len(results)} sets of rules" * (len(results) > 1)
    opponent = opponent_name(summary)
    what_ran = f"A team of {team_name(summary)} played {settings['battles']:,} battles against {opponent}{each}."
    if any(own["sight"] == settings["sight"] for own in results):
        what_ran += f" {_SIGHTS[settings['sight']]}"
    what_ran += " In central it saw everything." * any(own["sight"] != settings["sight"] for own in results)
    return Opening(
        what_ran,
        verdict.study_wins(summary),
        _arms([result["arm"] for result in results]),
        _citation(summary.get("software", ())),
        verdict.study_talk(summary),
        conditions=conditions(results),
    )


def _warm_start(recipe: Mapping[str, Any]) -> str:
    if not (start := recipe.get("warm_start")):
        return "It had no warm start, so step 0 is the model as it came."
    lessons = f"the battles in {start['records']}" if start.get("records") else start["teacher"]
    return f"A warm start first taught it to imitate {lessons}, and step 0 is the model after that."


def _reward(recipe: Mapping[str, Any]) -> str:
    if not (reward := recipe.get("reward")):
        return ""
    terms = [f"{what} at {reward[key]:+g}" for key, what in _REWARDS.items() if reward.get(key)]
    terms += [f"the function {reward.get('function')}"] * bool(reward.get("function"))
    credit = recipe.get("credit", "")
    compared = f" Under credit: {credit}, {_CREDITS.get(credit, 'a rule of your own shared it out')}." * bool(credit)
    return f"The reward weighed {', '.join(terms) or 'nothing'}.{compared}"


def training_opening(run: RunFolder, gains: Sequence[Gain]) -> Opening:
    """The recipe is read as it is stored, so that an older run is told by the keys that it has."""
    recipe, lines, evaluations = read_json(run.path / "recipe.json"), run.metrics(), checkpoint_evaluations(run)
    worths, own = worth_series(evaluations), verdict.headline(evaluations)
    mode, controls = recipe.get("mode"), dict.fromkeys(CONTROLLED[series.control] for series in worths)
    what_ran = [
        f"{recipe.get('model', 'A model')} was trained by GRPO for {len(lines):,} steps to play as a team.",
        _SIGHTS.get("full" if mode == "central" else recipe.get("sight", ""), ""),
        _warm_start(recipe),
        _reward(recipe),
        f"As a control, checkpoints also played with their messages {' and '.join(controls)}." * bool(controls),
    ]
    if mode in ("no-chat", "central"):
        talk = f"In {mode} there are no messages, so talk had no part in this."
    else:
        talk = verdict.trained_talk(worths) if worths else verdict.talk_in_training(lines)
    partners = [short_name(name) for name in recipe.get("partners", ()) if name != SELF]
    return Opening(
        " ".join(filter(None, what_ran)),
        verdict.improvement(evaluations, gains),
        _arms([mode] if mode else []),
        _citation(recipe.get("software", ())),
        talk,
        verdict.strangers(evaluations, gains, partners) if evaluations and mode != "central" else "",
        silence(lines),
        conditions(each.summary["results"][0] for each in own[:1] + own[1:][-1:]) if own else "",
    )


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
