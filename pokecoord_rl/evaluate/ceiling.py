"""The most that talk gives the reference team, `bot:search`, in each sight."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.results import TEAM_ROLES, Summary, Wins
from pokecoord_rl.evaluate.study.compare import read_tally
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.evaluate.study.summary import Tally
from pokecoord_rl.types.rules import Sight

CEILING = "ceiling.json"
_SHIPPED = Path(__file__).with_name("measured") / CEILING
_TEAM = "bot:search"
CONDITIONS: dict[str, dict[str, Any]] = {
    "heard": {"modes": ["free-chat"]},
    "muted": {"modes": ["free-chat"], "controls": ["mute"]},
    "announced only": {"modes": ["no-chat"], "announce": True},
    "central": {"modes": ["central"]},
}


class SightCeiling(TypedDict):
    sight: Sight
    wins: dict[str, Wins]
    """By condition."""
    talk: float
    """Heard less muted."""
    talk_ci95: list[float]


class Ceiling(TypedDict):
    team: str
    opponent: str
    battles: int
    seed: int
    results: list[SightCeiling]


def measure_ceiling(out: Path, sights: Sequence[Sight], battles: int, seed: int = 0) -> Ceiling:
    """Each condition is a study in a folder under `out`, so the same command resumes or extends them."""
    results: list[SightCeiling] = []
    for sight in dict.fromkeys(sights):
        tallies: dict[str, Tally] = {}
        for name, rules in CONDITIONS.items():
            seen = "full" if name == "central" else sight  # one mind knows what both seats know
            study = Study(team=_TEAM, sight=seen, battles=battles, seed=seed, opponent_mode="free-chat", **rules)
            home = out / f"{seen}-{name.replace(' ', '-')}"
            print(f"{sight} sight, {name}", file=sys.stderr)
            run_study(study, home)
            tallies[name] = read_tally(home, study.arms[0].name, battles)
        wins = {name: tally.won for name, tally in tallies.items()}
        talk = stats.rate_difference(tallies["heard"].shares, tallies["muted"].shares)
        results.append({"sight": sight, "wins": wins, "talk": talk.mean, "talk_ci95": talk.ci95})
    ceiling: Ceiling = {
        "team": _TEAM,
        "opponent": str(study.opponent),
        "battles": battles,
        "seed": seed,
        "results": results,
    }
    write_json(out / CEILING, ceiling)
    return ceiling


def ceiling_for(summary: Summary) -> Ceiling | None:
    """The shipped figures for a model's study, if they are of the same game: its opponent, random teams, usual talk.

    Without the announcement, the study's heard less muted would be another contrast.
    """
    settings = summary["settings"]
    if all(settings[role]["spec"].startswith("bot:") for role in TEAM_ROLES):
        return None
    shipped: Ceiling = read_json(_SHIPPED)
    if (
        settings["opponent"]["spec"] != shipped["opponent"]
        or settings["teams"]
        or settings["announce"] is False
        or {"talk", "channel", "opponent_sight"} & settings.keys()
    ):
        return None
    return shipped | {"results": [each for each in shipped["results"] if each["sight"] == settings["sight"]]}
