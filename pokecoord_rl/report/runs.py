"""The finished evaluations in run folders, grouped by the settings in which they differ, other than their seeds."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pokecoord_rl.base.config import validate, varying
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.results import TEAM_ROLES, ArmResult, Role, Summary
from pokecoord_rl.evaluate.study.compare import Comparison, compare
from pokecoord_rl.evaluate.study.folder import read_summary, training_run_of
from pokecoord_rl.evaluate.study.seeds import Member, Outcome, Pool
from pokecoord_rl.inference.checkpoints import fingerprint
from pokecoord_rl.train.run.folder import Evaluated, RunFolder
from pokecoord_rl.train.run.recipe import RecipeKeys

_NOT_THE_RECIPE: Any = dict.fromkeys(("seed", "output_dir", "save_steps", "keep_episodes_mb", "metrics"), True)
_NOT_THE_RECIPE |= dict.fromkeys(("report_to", "wandb_project", "batch_tokens", "gradient_checkpointing"), True)
_NOT_THE_RECIPE["vllm"] = {"servers", "start", "shared_card", "concurrency"}
_NOT_THE_RECIPE["evaluation"] = {"battles", "seed", "opponents", "controls", "partners", "concurrency", "inline"}
_NOT_THE_RECIPE["evaluation"] |= {"talk_value"}
_NOT_THE_STUDY = ("seed", "battles", "metrics", "modes", "controls", "announce", "factorial")
"""An arm's name holds the last four."""
_FINGERPRINT = re.compile(r"(^|\.)(code\.|weights$)")
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")
_MOST_KEYS = 4
_LONGEST_VALUE = 40


class Group(NamedTuple):
    """Runs that differ in their seeds alone."""

    label: str
    keys: Mapping[str, str]
    """The settings that tell it from the others."""


class Evaluation(NamedTuple):
    run: str
    step: int | None
    """Of the checkpoint, in a training run."""
    folder: Path
    summary: Summary
    group: Group
    trained_with: int | None
    """The seed of the run that trained the team, if that run is at hand."""
    partner: str = ""
    """Who took the other seat beside that checkpoint, if it did not take both."""

    @property
    def team(self) -> str:
        return team_name(self.summary) if self.step is None else self._at_step(self.run)

    @property
    def pooled_team(self) -> str:
        return self.group.label if self.step is None else self._at_step(self.group.label)

    def _at_step(self, name: str) -> str:
        return f"{name}, step {self.step}" + f" with {self.partner}" * bool(self.partner)

    @property
    def opponent(self) -> str:
        return opponent_name(self.summary)

    @property
    def results(self) -> list[ArmResult]:
        return self.summary["results"]


class Gain(NamedTuple):
    """The last checkpoint against the first, in one arm."""

    arm: str
    first: Evaluated
    last: Evaluated
    change: Comparison

    @property
    def label(self) -> str:
        return f"{self.arm} {self.last.matchup}"

    @property
    def valid(self) -> bool:
        return all(each["valid"] for each in self.change["validity"])


def checkpoint_evaluations(run: RunFolder) -> list[Evaluated]:
    """The finished ones by step, each with its validity, whichever release wrote it."""
    return [each._replace(summary=read_summary(each.folder)) for each in run.evaluations()]


def ends(evaluations: Sequence[Evaluated]) -> list[list[Evaluated]]:
    """For each matchup, its first and its last evaluation, or its only one."""
    by_matchup: dict[str, list[Evaluated]] = {}
    for each in evaluations:
        by_matchup.setdefault(each.matchup, []).append(each)
    return [every[:1] + every[1:][-1:] for every in by_matchup.values()]


def gains(evaluations: Sequence[Evaluated]) -> list[Gain]:
    """For each partner, opponent and arm."""
    return [
        Gain(result["arm"], first, last, compare(first.folder, last.folder, result["arm"]))
        for first, *later in ends(sorted(evaluations, key=lambda each: each.partner))
        for last in later
        for result in last.summary["results"]
    ]


def player_name(spec: str) -> str:
    """A model goes by its own name, however it was run."""
    return spec if spec.startswith(("bot:", "py:")) else spec.partition(":")[2]


def team_name(summary: Summary) -> str:
    return " with ".join(dict.fromkeys(player_name(summary["settings"][role]["spec"]) for role in TEAM_ROLES))


def opponent_name(summary: Summary) -> str:
    """One that sees less is another opponent."""
    sight = summary["settings"].get("opponent_sight")
    return player_name(summary["settings"]["opponent"]["spec"]) + f" in {sight} sight" * bool(sight)


def is_training_run(folder: Path) -> bool:
    return (folder / "recipe.json").is_file()


def run_names(folders: Sequence[Path]) -> dict[Path, str]:
    """Each folder once, by as much of its path as tells it from the others."""
    paths = list(dict.fromkeys(folder.expanduser().resolve() for folder in folders))
    common = os.path.commonpath([path.parent for path in paths])
    return {path: str(path.relative_to(common)) for path in paths}


def seed_and_step(folder: Path, study_seed: int | None) -> tuple[int | None, int | None]:
    """Of a study, which has no step. One that lies in a training run has the run's seed and its checkpoint's step."""
    run = training_run_of(folder)
    if run and (step := _CHECKPOINT.fullmatch(folder.expanduser().resolve().relative_to(run).parts[1])):
        return read_json(run / "recipe.json").get("seed", 0), int(step[1])
    return study_seed, None


class _Run(NamedTuple):
    """What decides a folder's group."""

    name: str
    seeds: tuple[int | None, int | None]
    """That of the training, and that of a study's draws."""
    settings: dict[str, Any]
    team: str
    among_seeds: str
    """The team's name beside other seeds of its recipe."""
    opponent: str = ""


def _training_run(folder: Path, name: str) -> _Run:
    """Read as a recipe, so that a key which an earlier release did not store makes no difference."""
    recipe, code = RunFolder(folder).recipe(), read_json(folder / "recipe.json").get("code", {})
    settings = validate(RecipeKeys, recipe.model_dump()).model_dump(mode="json", exclude=_NOT_THE_RECIPE)
    if recipe.game.meets_earlier:  # its checkpoints are players too
        settings["save_steps"] = recipe.save_steps
    settings["code"] = {key: value for key, value in code.items() if key != "metrics"}
    return _Run(name, (recipe.game.seed, None), settings, name, recipe.model)


def _study(folder: Path, name: str) -> _Run:
    """A team that is still a checkpoint of a training run is known by that run's recipe and its step."""
    summary = read_summary(folder)
    played, team = summary["settings"], team_name(summary)
    settings: dict[str, Any] = {key: value for key, value in played.items() if key not in _NOT_THE_STUDY}
    if alone := played["partner"] == played["team"]:
        del settings["partner"]
    study = _Run(name, (None, played["seed"]), settings, team, team, player_name(played["opponent"]["spec"]))
    checkpoint, weights = Path(player_name(played["team"]["spec"])), played["team"].get("weights")
    if not (alone and weights and _CHECKPOINT.fullmatch(checkpoint.name) and is_training_run(checkpoint.parent)):
        return study
    if fingerprint(str(checkpoint)) != weights:
        return study
    run = _training_run(checkpoint.parent, name)
    settings["team"] = {**played["team"], "spec": checkpoint.name, "weights": None}
    settings["recipe"] = run.settings
    return study._replace(seeds=(run.seeds[0], played["seed"]), among_seeds=f"{run.among_seeds}, {checkpoint.name}")


def _groups(runs: Sequence[_Run]) -> dict[str, Group]:
    """By the run's name. A second run of the same settings and seed, such as a copy, is no further seed."""
    alike: list[list[_Run]] = []
    for run in runs:
        fits = (own for own in alike if own[0].settings == run.settings and run.seeds not in {e.seeds for e in own})
        if (home := next(fits, None)) is None:
            alike.append(home := [])
        home.append(run)
    rivals: dict[Hashable, list[list[_Run]]] = {}
    for own in alike:
        rivals.setdefault(own[0].opponent and (_team(own), own[0].opponent), []).append(own)
    return {
        run.name: group
        for every in rivals.values()
        for own, group in zip(every, _labelled(every), strict=True)
        for run in own
    }


def _team(alike: Sequence[_Run]) -> str:
    return alike[0].among_seeds if len({each.seeds[0] for each in alike}) > 1 else alike[0].team


def _labelled(every: Sequence[Sequence[_Run]]) -> Iterator[Group]:
    """All the training runs, or the studies of one team and opponent. A folder stands in where keys will not do."""
    if len(every) == 1:
        yield Group(_team(every[0]), {})
        return
    differing = varying([own[0].settings for own in every])
    readable = [{key: value for key, value in own.items() if not _FINGERPRINT.search(key)} for own in differing]
    texts = [", ".join(f"{key}={_shortened(value)}" for key, value in own.items()) for own in readable]
    counts, few = Counter(texts), max(map(len, readable)) <= _MOST_KEYS
    for (first, *others), text, keys in zip(every, texts, differing, strict=True):
        label = ", ".join(filter(None, [text * few, first.name * (counts[text] > 1 or not few)]))
        yield Group(f"{_team([first, *others])} ({label})" if first.opponent else label, keys)


def _shortened(value: str) -> str:
    """By its middle, since paths differ at their ends."""
    half = _LONGEST_VALUE // 2
    return value if len(value) <= _LONGEST_VALUE else f"{value[:half]}...{value[-half:]}"


def _read(folders: Sequence[Path]) -> list[tuple[Path, _Run, Group]]:
    names = run_names(folders)
    runs = [(_training_run if is_training_run(folder) else _study)(folder, name) for folder, name in names.items()]
    groups = _groups(runs)
    return [(folder, run, groups[run.name]) for folder, run in zip(names, runs, strict=True)]


def evaluations_in(folders: Sequence[Path]) -> Iterator[Evaluation]:
    for folder, run, group in _read(folders):
        if not is_training_run(folder):
            yield Evaluation(run.name, None, folder, read_summary(folder), group, run.seeds[0])
            continue
        training = RunFolder(folder)
        stranger: Role = "team" if training.recipe().game.strangers_place == "first" else "partner"
        for each in checkpoint_evaluations(training):
            partner = each.partner and player_name(each.summary["settings"][stranger]["spec"])
            yield Evaluation(run.name, each.step, each.folder, each.summary, group, run.seeds[0], partner)


def require_evaluations(folders: Sequence[Path]) -> list[Evaluation]:
    found = list(evaluations_in(folders))
    for folder, name in run_names(folders).items():
        if name not in {evaluation.run for evaluation in found}:
            raise PokecoordError(f"{folder} has no finished evaluation. Run `pokecoord eval-checkpoints {folder}`.")
    return found


def pools(evaluations: Iterable[Evaluation]) -> list[tuple[Evaluation, Pool]]:
    """The seeds of each group at each step and in each matchup, with the first of them."""
    alike: dict[tuple[str, str], list[Evaluation]] = {}
    for each in evaluations:
        alike.setdefault((each.pooled_team, each.opponent), []).append(each)
    return [(own[0], Pool(Member(e.trained_with, e.folder, e.summary) for e in own)) for own in alike.values()]


def with_seeds(label: str, seeds: int) -> str:
    return label + f" ({seeds} seeds)" * (seeds > 1)


def named_studies(evaluations: Iterable[Evaluation]) -> dict[str, list[Outcome]]:
    """The results of those that are no checkpoint's, by who played, and by what differs where that is not enough."""
    return {
        f"{with_seeds(first.pooled_team, len(pool.members))} against {first.opponent}": [*map(pool.outcome, pool.arms)]
        for first, pool in pools(each for each in evaluations if each.step is None)
    }


def seed_groups(folders: Sequence[Path]) -> dict[str, list[RunFolder]]:
    """The training runs, by their group's label."""
    groups: dict[str, list[RunFolder]] = {}
    for folder, _, group in _read(folders):
        if is_training_run(folder):
            groups.setdefault(group.label, []).append(RunFolder(folder))
    return groups
