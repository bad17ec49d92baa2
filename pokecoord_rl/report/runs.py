"""The finished evaluations in run folders, and which training runs are seeds of one recipe."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.results import TEAM_ROLES, ArmResult, Summary
from pokecoord_rl.evaluate.study.compare import Comparison, compare
from pokecoord_rl.evaluate.study.folder import read_summary
from pokecoord_rl.train.run.folder import Evaluated, RunFolder

_NOT_THE_EXPERIMENT = ("seed", "output_dir", "software", "save_steps", "report_to", "wandb_project", "evaluation")


class Evaluation(NamedTuple):
    run: str
    step: int | None
    """Of the checkpoint, in a training run."""
    folder: Path
    summary: Summary
    partner: str = ""
    """Who took the second seat beside that checkpoint, if it did not."""

    @property
    def team(self) -> str:
        if self.step is None:
            return team_name(self.summary)
        return f"{self.run}, step {self.step}" + f" with {self.partner}" * bool(self.partner)

    @property
    def opponent(self) -> str:
        return player_name(self.summary["settings"]["opponent"]["spec"])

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


def is_training_run(folder: Path) -> bool:
    return (folder / "recipe.json").is_file()


def run_names(folders: Sequence[Path]) -> dict[Path, str]:
    """Each folder once, by as much of its path as tells it from the others."""
    paths = list(dict.fromkeys(folder.expanduser().resolve() for folder in folders))
    common = os.path.commonpath([path.parent for path in paths])
    return {path: str(path.relative_to(common)) for path in paths}


def evaluations_in(folders: Sequence[Path]) -> Iterator[Evaluation]:
    for folder, name in run_names(folders).items():
        if not is_training_run(folder):
            yield Evaluation(name, None, folder, read_summary(folder))
            continue
        for each in checkpoint_evaluations(RunFolder(folder)):
            partner = each.partner and player_name(each.summary["settings"]["partner"]["spec"])
            yield Evaluation(name, each.step, each.folder, each.summary, partner)


def require_evaluations(folders: Sequence[Path]) -> list[Evaluation]:
    found = list(evaluations_in(folders))
    for folder, name in run_names(folders).items():
        if name not in {evaluation.run for evaluation in found}:
            raise PokecoordError(f"{folder} has no finished evaluation. Run `pokecoord eval-checkpoints {folder}`.")
    return found


def named_studies(evaluations: Iterable[Evaluation]) -> dict[str, list[ArmResult]]:
    """The results of those that are no checkpoint's, by who played, and by the folder where that is not enough."""
    studies = [each for each in evaluations if each.step is None]
    names = [f"{each.team} against {each.opponent}" for each in studies]
    return {
        name + f" ({each.run})" * (names.count(name) > 1): each.results
        for name, each in zip(names, studies, strict=True)
    }


def seed_groups(folders: Sequence[Path]) -> dict[str, list[RunFolder]]:
    """Training runs whose recipes differ in the seed alone, under the name of the first."""
    groups: dict[bytes, dict[int, tuple[str, RunFolder]]] = {}
    for folder, name in run_names(folders).items():
        if is_training_run(folder):
            recipe = read_json(folder / "recipe.json")
            shared = {key: value for key, value in recipe.items() if key not in _NOT_THE_EXPERIMENT}
            seeds = groups.setdefault(orjson.dumps(shared, option=orjson.OPT_SORT_KEYS), {})
            # A copy of a run is no further seed.
            seeds.setdefault(recipe.get("seed", 0), (name, RunFolder(folder)))
    return {
        next(iter(seeds.values()))[0] + f" ({len(seeds)} seeds)" * (len(seeds) > 1): [run for _, run in seeds.values()]
        for seeds in groups.values()
    }
