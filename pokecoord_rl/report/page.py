"""The HTML pages: a folder's report, and one battle alone. Each is a single file that needs no network."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path
from typing import Any

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.ceiling import ceiling_for
from pokecoord_rl.evaluate.decisions import Decision, weightiest
from pokecoord_rl.evaluate.metrics import TALK_METRICS, CountsByDraw, Measured, count
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.evaluate.review.run import read_regrets
from pokecoord_rl.evaluate.study.compare import draw_settings
from pokecoord_rl.evaluate.study.folder import BATTLES, SHARDS, SUMMARY, read_summary
from pokecoord_rl.evaluate.study.listening import read_listening
from pokecoord_rl.evaluate.talk.annotate import read_talk
from pokecoord_rl.report.charts import seeds
from pokecoord_rl.report.charts.studies import wins_against_tokens, wins_by_arm
from pokecoord_rl.report.charts.training import checkpoint_curves, training_curves, worth_curves
from pokecoord_rl.report.opening import Opening, setting_rows, study_opening, training_opening
from pokecoord_rl.report.rendering import render, write_page
from pokecoord_rl.report.runs import (
    checkpoint_evaluations,
    gains,
    is_training_run,
    named_studies,
    player_name,
    require_evaluations,
    run_names,
    seed_and_step,
    seed_groups,
    team_name,
)
from pokecoord_rl.report.sections.changing_talk import kinds_of_message, same_positions
from pokecoord_rl.report.sections.message_worth import message_section
from pokecoord_rl.report.sections.verdict import headline
from pokecoord_rl.report.tables import valid_differences, valid_effects
from pokecoord_rl.report.talk import worth_series
from pokecoord_rl.report.viewer.packed_battles import MEGABYTES, VIEWER_BATTLES, PackedBattles, Room, evaluation_label
from pokecoord_rl.rollout.records import Record, from_record, read_episodes
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.types import Episode

_SAMPLE_STEPS = 8
_SAMPLE_DECISIONS = 4


def battle_page(record: Episode | Record) -> str:
    viewer = PackedBattles()
    viewer.add_battle(record if isinstance(record, Episode) else from_record(record))
    return _render("page.html", viewer, title="Battle", alone=True)


def write_report(
    folder: Path, viewer_battles: int = VIEWER_BATTLES, out: Path | None = None, megabytes: float = MEGABYTES
) -> Path:
    """Figures come from all of the battles, though the viewer holds only the first that fit both limits."""
    room = Room(viewer_battles, megabytes)
    if is_training_run(folder):
        page = _training_report(folder, room)
    elif (folder / BATTLES).is_file():
        page = _study_report(folder, room)
    elif (folder / SHARDS).is_dir():
        raise PokecoordError(f"{folder} holds shards. Run `pokecoord merge {folder}` first.")
    else:
        raise PokecoordError(f"{folder} is not a folder that `pokecoord eval` or `pokecoord train` wrote.")
    return write_page(page, out or folder / "report.html")


def write_joint_report(
    folders: Sequence[Path], viewer_battles: int = VIEWER_BATTLES, out: Path | None = None, megabytes: float = MEGABYTES
) -> Path:
    """Of several studies or training runs. Runs that differ only in their seed share a curve."""
    from pokecoord_rl.report.paper.tables import tables_over_seeds  # a trainer shows battles, and needs no tables

    evaluations, viewer = require_evaluations(folders), PackedBattles()
    labels = [each.run if each.step is None else f"{each.team}, against {each.opponent}" for each in evaluations]
    last_steps = {each.run: each.step for each in evaluations}
    results, collaboration = [], dict[str, Measured]()
    for label, each in zip(labels, evaluations, strict=True):
        draws = str(list(draw_settings(each.summary["settings"]).values()))
        viewer.add_evaluation(label, each.folder, Room(viewer_battles, megabytes).shared_by(len(evaluations)), draws)
        results += [(f"{label}\n{own['arm']}", own) for own in _results(each.folder, each.summary)]
        if each.step == last_steps[each.run]:
            collaboration |= {f"{label}\n{arm}": own for arm, own in _collaboration(each.folder, each.summary).items()}
    names, groups, studies = run_names(folders), seed_groups(folders), named_studies(evaluations)
    page = _render(
        "several.html",
        viewer,
        title=f"{len(names)} runs",
        openings={name: _opening(folder) for folder, name in names.items()},
        results=results,
        over_seeds=tables_over_seeds(evaluations),
        charts=seeds.learning(groups) + seeds.talk(groups) + wins_by_arm(studies) + wins_against_tokens(studies),
        collaboration=collaboration,
        settings={name: _settings(folder) for folder, name in names.items()},
    )
    return write_page(page, out or folders[0] / "joint-report.html")


def _opening(folder: Path) -> Opening:
    if not is_training_run(folder):
        return study_opening(read_summary(folder))
    run = RunFolder(folder)
    return training_opening(run, gains(checkpoint_evaluations(run)))


def _results(folder: Path, summary: Summary) -> list[dict[str, object]]:
    """With the columns that `pokecoord table` adds, for the download."""
    seed, step = seed_and_step(folder, summary["settings"]["seed"])
    players = {"team": team_name(summary), "opponent": player_name(summary["settings"]["opponent"]["spec"])}
    return [{**players, **result, "seed": seed, "step": step} for result in summary["results"]]


def _settings(folder: Path) -> list[tuple[str, str]]:
    stored = read_json(folder / "recipe.json") if is_training_run(folder) else read_summary(folder)["settings"]
    return list(setting_rows(stored))


def _study_report(folder: Path, room: Room) -> str:
    viewer, title = PackedBattles(), folder.resolve().name
    viewer.add_evaluation("", folder, room)
    if not (folder / SUMMARY).is_file():
        return _render("study.html", viewer, title=title, summary=None)
    summary, talk = read_summary(folder), read_talk(folder)
    results = [(result["arm"], result) for result in _results(folder, summary)]
    wins = wins_by_arm({team_name(summary): summary["results"]})
    return _render(
        "study.html",
        viewer,
        title=title,
        summary=summary,
        opening=study_opening(summary),
        differences=valid_differences(summary),
        effects=valid_effects(summary),
        settings=list(setting_rows(summary["settings"])),
        results=results,
        charts=wins + wins_against_tokens({result["arm"]: [result] for result in summary["results"]}),
        collaboration=_collaboration(folder, summary),
        talk=talk and {**talk, "columns": {result["arm"]: result for result in talk["results"]}},
        talk_metrics=TALK_METRICS,
        review=read_regrets(folder),
        messages=message_section("", folder, viewer),
        ceiling=ceiling_for(summary),
        listening=read_listening(folder),
    )


def _training_report(folder: Path, room: Room) -> str:
    run, viewer = RunFolder(folder), PackedBattles()
    evaluations, lines = checkpoint_evaluations(run), run.metrics()
    # The viewer opens on the last of these: the newest checkpoint, against the benchmark's opponent.
    for each in sorted(evaluations, key=lambda each: (each.step, not each.partner, each.opponent == "max-damage")):
        viewer.add_evaluation(evaluation_label(each), each.folder, room.shared_by(len(evaluations)))
    results = []
    collaboration: dict[str, Measured] = {}
    for each in sorted(evaluations, key=lambda each: (each.partner, each.opponent)):
        results += [
            (f"step {each.step}, {own['arm']}\n{each.matchup}", own) for own in _results(each.folder, each.summary)
        ]
        if each.step in (evaluations[0].step, evaluations[-1].step):
            arms = _collaboration(each.folder, each.summary)
            collaboration |= {f"step {each.step}\n{arm}\n{each.matchup}": column for arm, column in arms.items()}
    gained, worths = gains(evaluations), worth_series(evaluations)
    own = headline(evaluations)
    reviewed = (message_section(evaluation_label(each), each.folder, viewer) for each in evaluations[::-1])
    return _render(
        "training.html",
        viewer,
        title=folder.resolve().name,
        opening=training_opening(run, gained),
        settings=_settings(folder),
        results=results,
        collaboration=collaboration,
        gains=gained,
        worths=worths,
        strangers_place=any(each.partner for each in evaluations) and run.recipe().game.strangers_place,
        checkpoint_charts=checkpoint_curves(evaluations, lines),
        worth_charts=worth_curves(worths),
        training_charts=training_curves(lines),
        messages=list(filter(None, reviewed)),
        positions=same_positions(own, viewer),
        kind_charts=kinds_of_message(own, run.episodes),
        samples=_samples(run),
    )


def _samples(run: RunFolder) -> dict[int, list[Decision]]:
    """From steps spread over those that are kept, the last among them."""
    steps = run.episodes.steps()
    shown = steps[:: -max(1, ceil(len(steps) / _SAMPLE_STEPS))]
    return {step: weightiest(run.episodes.read(step), _SAMPLE_DECISIONS) for step in shown}


def _collaboration(folder: Path, summary: Summary) -> dict[str, Measured]:
    """By arm, counted afresh, since the summary may be from a release that read messages less well."""
    draws = summary["settings"]["battles"] // 2
    counts = {result["arm"]: CountsByDraw(draws) for result in summary["results"]}
    for episode in read_episodes(folder):
        if episode.draw < draws:
            counts[episode.arm].add(episode.draw, count(episode))
    return {arm: own.measured() for arm, own in counts.items()}


def _render(template: str, viewer: PackedBattles, alone: bool = False, **content: Any) -> str:
    scripts = ["review", "stage", "viewer"] if viewer.catalogue else []
    return render(template, scripts, viewer=viewer, alone=alone, **content)
