"""The HTML pages: a folder's report, and one battle alone. Each is a single file that needs no network."""

from base64 import b64encode
from collections import Counter, defaultdict
from functools import cache
from hashlib import sha256
from math import ceil
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pokecoord_rl.analysis.decisions import Decision, weightiest
from pokecoord_rl.analysis.metrics import METRICS, count, rates
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.evaluate.study.folder import BATTLES, SHARDS, SUMMARY
from pokecoord_rl.evaluate.study.listening import LISTENING
from pokecoord_rl.files import read_json, write_bytes
from pokecoord_rl.pipeline.folder import Evaluated, RunFolder
from pokecoord_rl.report.curves import MAX_POINTS, checkpoint_curves, training_curves, wins_against_tokens
from pokecoord_rl.report.packed_battles import PackedBattles
from pokecoord_rl.rollout.records import Record, from_record, read_episodes
from pokecoord_rl.types import Episode

_SAMPLE_STEPS = 8
_SAMPLE_DECISIONS = 4


def battle_page(record: Episode | Record) -> str:
    viewer = PackedBattles()
    viewer.add_battle(record if isinstance(record, Episode) else from_record(record))
    return _render("page.html", viewer, title="Battle", alone=True)


def write_report(folder: Path, viewer_battles: int = 4000) -> Path:
    """Figures come from all of the battles, though the viewer holds only the first `viewer_battles`."""
    if (folder / "recipe.json").is_file():
        page = _training_report(folder, viewer_battles)
    elif (folder / BATTLES).is_file():
        page = _study_report(folder, viewer_battles)
    elif (folder / SHARDS).is_dir():
        raise PokecoordError(f"{folder} holds shards. Run `pokecoord merge {folder}` first.")
    else:
        raise PokecoordError(f"{folder} is not a folder that `pokecoord eval` or `pokecoord train` wrote.")
    path = folder / "report.html"
    write_bytes(path, page.encode(errors="replace"))
    return path


def _study_report(folder: Path, room: int) -> str:
    summary = read_json(folder / SUMMARY) if (folder / SUMMARY).is_file() else None
    viewer = PackedBattles()
    viewer.add_evaluation("", folder, room)
    results = summary["results"] if summary else []
    return _render(
        "study.html",
        viewer,
        title=folder.resolve().name,
        summary=summary,
        results=[(result["arm"], result) for result in results],
        charts=wins_against_tokens(results),
        collaboration=_collaboration(folder, results),
        listening=read_json(folder / LISTENING)["results"] if (folder / LISTENING).is_file() else [],
    )


def _training_report(folder: Path, room: int) -> str:
    run, viewer = RunFolder(folder), PackedBattles()
    evaluations, lines = run.evaluations(), run.metrics()
    # The viewer opens on the last of these: the newest checkpoint, against the benchmark's opponent.
    for step, opponent, home, _ in sorted(evaluations, key=lambda each: (each.step, each.opponent == "max-damage")):
        viewer.add_evaluation(f"step {step} against {opponent}", home, room // len(evaluations))
    results = []
    collaboration: dict[str, Any] = {}
    for step, opponent, home, summary in sorted(evaluations, key=lambda evaluated: evaluated.opponent):
        results += [(f"step {step}, {result['arm']}\nagainst {opponent}", result) for result in summary["results"]]
        if step in (evaluations[0].step, evaluations[-1].step):
            arms = _collaboration(home, summary["results"])
            collaboration |= {f"step {step}\n{arm}\nagainst {opponent}": column for arm, column in arms.items()}
    return _render(
        "training.html",
        viewer,
        title=folder.resolve().name,
        recipe=read_json(folder / "recipe.json"),
        results=results,
        collaboration=collaboration,
        gains=_gains(evaluations),
        checkpoint_charts=checkpoint_curves(evaluations, lines),
        training_charts=training_curves(lines),
        thinned=len(lines) > MAX_POINTS,
        samples=_samples(run),
    )


def _samples(run: RunFolder) -> dict[int, list[Decision]]:
    """From steps spread over those that are kept, the last among them."""
    steps = run.episodes.steps()
    shown = steps[:: -max(1, ceil(len(steps) / _SAMPLE_STEPS))]
    return {step: weightiest(run.episodes.read(step), _SAMPLE_DECISIONS) for step in shown}


def _collaboration(folder: Path, results: list[dict[str, Any]]) -> dict[str, Any]:
    """By arm, the rates and the counts behind them: 100% of two occasions is not 100% of two thousand."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for episode in read_episodes(folder) if results else ():
        totals[episode.arm].update(count(episode))
    return {result["arm"]: (rates(totals[result["arm"]]), totals[result["arm"]]) for result in results}


def _gains(evaluations: list[Evaluated]) -> list[dict[str, Any]]:
    """The last checkpoint against the first, for each opponent and arm."""
    gains = []
    for opponent in dict.fromkeys(evaluated.opponent for evaluated in evaluations):
        first, *later = (evaluated for evaluated in evaluations if evaluated.opponent == opponent)
        for last in later[-1:]:
            for arm in (result["arm"] for result in last.summary["results"]):
                labels = {"label": f"{arm} against {opponent}", "steps": (first.step, last.step)}
                gains.append(labels | compare(first.folder, last.folder, arm))
    return gains


@cache
def _templates() -> Environment:
    loader = PackageLoader("pokecoord_rl.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def _render(template: str, viewer: PackedBattles, alone: bool = False, **content: Any) -> str:
    script = _templates().get_template("viewer.js").render()
    # The page's policy lets this one script run, and nothing load.
    digest = b64encode(sha256(script.encode()).digest()).decode()
    shared = {"viewer": viewer, "alone": alone, "script": script, "script_hash": digest, "metrics": METRICS}
    return _templates().get_template(template).render(shared | content)
