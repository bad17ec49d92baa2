"""A training run's folder: who may write it, where it resumes, and what has been logged."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import orjson
from filelock import FileLock, Timeout

from pokecoord_rl.base.config import differences, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json, read_text, write_bytes, write_json, writing
from pokecoord_rl.base.version import with_this_software
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.players.seating import SELF
from pokecoord_rl.rl.figures import OWN
from pokecoord_rl.sim.teams import Split, read_teams, split_teams, team_identity
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.run.intact import require_intact
from pokecoord_rl.train.run.recipe import Recipe, read_keys
from pokecoord_rl.train.run.saved_episodes import SavedEpisodes
from pokecoord_rl.train.run.stored import changes, code_identity, continued, read_stored

FORMAT_VERSION = 1
_LOGS = ("metrics.jsonl", "draws.jsonl")
_BESIDE = "+"
"""Parts the opponent from the partner in the name of an evaluation's folder. No player's short name holds it."""


class Evaluated(NamedTuple):
    step: int
    opponent: str
    folder: Path
    summary: Summary
    partner: str = ""
    """Who took the other seat, if the checkpoint did not take both."""

    @property
    def matchup(self) -> str:
        return f"beside {self.partner} " * bool(self.partner) + f"against {self.opponent}"


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.stop_file = self.path / "STOP"
        """Its presence asks the trainer to save and leave."""
        self.episodes = SavedEpisodes(self.path / "episodes")
        self._recipe_file = self.path / "recipe.json"
        self.teams_file = self.path / "teams.txt"
        """A copy of the recipe's team file."""
        self._training_teams = self.path / "training-teams.txt"
        self._evaluation_teams = self.path / "evaluation-teams.txt"
        """The two parts of that file, if it is split. Or this one is a copy of `evaluation.teams`."""
        self._held: HeldFolder | None = None

    @property
    def is_begun(self) -> bool:
        return self._recipe_file.is_file()

    def recipe(self) -> Recipe:
        if not self.is_begun:
            raise PokecoordError(f"{self.path} is not a training run: it has no recipe.json.")
        values = read_json(self._recipe_file)
        if (version := values.get("format_version")) != FORMAT_VERSION:
            raise PokecoordError(f"{self.path} has format version {version}; update pokecoord-rl to read it.")
        return read_stored(values)

    def check(self, recipe: Recipe) -> None:
        """Fails unless the folder is new or holds this same run."""
        advice = "Choose another output_dir."
        if self.path.exists() and not self.path.is_dir():
            raise PokecoordError(f"{self.path} is a file. {advice}")
        if not self.is_begun:
            if any(not entry.name.startswith(".") and entry != self.stop_file for entry in self.path.glob("*")):
                raise PokecoordError(f"{self.path} already holds something else. {advice}")
            return
        held = self.recipe()
        changed = changes(held, recipe)
        if (code := read_json(self._recipe_file).get("code")) is not None and not changed:
            # A metric decides nothing that is learned, so it may be mended.
            changed = differences(code, code_identity(recipe) | {"metrics": code.get("metrics")}, ".code")
        extendable = recipe.trainer.lr_scheduler_type.startswith("constant") and recipe.max_steps > held.max_steps
        if recipe.max_steps != held.max_steps and not extendable:
            changed.append(f"max_steps is {held.max_steps}, not {recipe.max_steps}")
        for copy, teams in self._team_copies(recipe).items():
            if copy.exists() and read_text(copy) != read_text(teams):
                changed.append(f"teams are those of {copy}, not those now in {teams}")
        if changed:
            raise PokecoordError(f"{self.path} holds another run: its {'; '.join(changed)}. {advice}")
        self.require_intact()

    def _team_copies(self, recipe: Recipe) -> dict[Path, Path]:
        """Each copy, with the user's file."""
        own, others = recipe.game.teams, recipe.evaluation.teams
        named = {self.teams_file: own, self._evaluation_teams: others if others != own else None}
        return {copy: Path(teams) for copy, teams in named.items() if teams}

    def _deal_teams(self, recipe: Recipe) -> tuple[dict[Path, str], bool | None]:
        """The team files to write, and whether training never meets a team that is evaluated on."""
        files = {copy: read_text(teams) for copy, teams in self._team_copies(recipe).items()}
        own, others = recipe.game.teams, recipe.evaluation.teams
        if not own or not recipe.evaluation.battles or own == others:
            apart = not own
        else:
            with Worker() as worker:
                pool = read_teams(worker, Path(own))
                split = (
                    Split(pool, read_teams(worker, Path(others)))
                    if others
                    else split_teams(pool, recipe.evaluation.seed)
                )
            if split.evaluation and not others:
                files |= {
                    self._training_teams: "\n".join(split.training),
                    self._evaluation_teams: "\n".join(split.evaluation),
                }
            trained = set(map(team_identity, split.training))
            apart = bool(split.evaluation) and trained.isdisjoint(map(team_identity, split.evaluation))
        taught_on_unknown_teams = files and recipe.warm_start and recipe.warm_start.records
        return files, None if apart and taught_on_unknown_teams else apart

    def training_teams(self, named: str | None) -> Path | None:
        """`named` is the recipe's `teams`, of which the oldest runs have no copy."""
        return _first_there([self._training_teams, self.teams_file], named)

    def evaluation_teams(self, named: str | None) -> Path | None:
        return _first_there([self._evaluation_teams, self.teams_file], named)

    @property
    def held_out(self) -> bool | None:
        """Whether training never meets what is evaluated on. None if a warm start's records may hold those teams."""
        stored = read_json(self._recipe_file)
        return stored.get("held_out", not stored.get("teams"))

    def require_intact(self) -> None:
        recipe = self.recipe()
        require_intact([self.checkpoint(step) for step in self.steps()], recipe.model, recipe.trainer.lora)
        for name in _LOGS:
            self.read(name)

    def require_in_place(self) -> None:
        """The trainer writes by name, so it must stop before it writes into whatever has taken that name."""
        if self._held and self._held.has_moved:
            raise PokecoordError(
                f"{self.path} was moved or deleted while the run was going, so the run has stopped. "
                "It resumes from its last checkpoint with the folder's new name as output_dir."
            )

    @contextmanager
    def claimed(self, recipe: Recipe) -> Iterator[None]:
        """Locks the folder, and drops whatever was written after its last complete checkpoint."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise PokecoordError(f"Another run is writing {self.path}.") from None
        with lock, closing(HeldFolder(self.path)) as self._held:
            self.check(recipe)
            keys = recipe.model_dump(mode="json")
            earlier, code = read_json(self._recipe_file) if self.is_begun else {}, code_identity(recipe)
            if earlier and earlier.get("code", {}).get("metrics") != code.get("metrics"):
                self._measure_again(OwnMetrics(recipe.metrics))
            team_files, held_out = self._deal_teams(recipe)
            keys |= {"code": code, "software": with_this_software(earlier.get("software", [])), "held_out": held_out}
            write_json(self._recipe_file, {"format_version": FORMAT_VERSION, **keys})
            for path, text in team_files.items():
                write_bytes(path, text.encode())
            for folder in self.path.glob("checkpoint-*"):
                if re.fullmatch(r"checkpoint-\d+", folder.name) and not (folder / CARD).exists():
                    shutil.rmtree(folder)
            last = self.last_step
            self.episodes.drop_after(last)
            for name in _LOGS:
                write_bytes(self.path / name, b"".join(_line(line) for line in self.read(name) if line["step"] <= last))
            try:
                yield
            finally:
                self._held.remove(self.stop_file.name)

    def _measure_again(self, metrics: OwnMetrics) -> None:
        """From the saved episodes. A step whose episodes are not all there is left without the users' figures."""
        draws, lines = {line["step"]: set(line["draws"]) for line in self.read("draws.jsonl")}, self.metrics()
        for line in lines:
            episodes = self.episodes.measure_again(line["step"], metrics)
            whole = {episode.draw for episode in episodes} == draws.get(line["step"])
            for key in [key for key in line if key.startswith(OWN)]:
                values = (episode.metrics.get(key.removeprefix(OWN)) for episode in episodes if whole)
                known = [value for value in values if value is not None]
                line[key] = fmean(known) if known else None
        write_bytes(self.path / "metrics.jsonl", b"".join(map(_line, lines)))

    def checkpoint(self, step: int) -> Path:
        return self.path / f"checkpoint-{step}"

    def steps(self) -> list[int]:
        """Of the complete checkpoints."""
        names = (re.fullmatch(r"checkpoint-(\d+)", card.parent.name) for card in self.path.glob(f"*/{CARD}"))
        return sorted(int(name[1]) for name in names if name)

    @property
    def last_step(self) -> int:
        return max(self.steps(), default=0)

    @property
    def finished(self) -> bool:
        return self.is_begun and self.recipe().max_steps in self.steps()

    def append(self, name: str, line: Mapping[str, Any]) -> None:
        with writing(self.path / name), (self.path / name).open("ab") as log:
            log.write(_line(line))

    def read(self, name: str) -> list[dict[str, Any]]:
        lines = (self.path / name).read_bytes().splitlines(keepends=True) if (self.path / name).exists() else []
        whole = ((number, line) for number, line in enumerate(lines, 1) if line.endswith(b"\n") and line.strip())
        return [_step_of(line, f"{self.path / name}, line {number},") for number, line in whole]

    def metrics(self) -> list[dict[str, Any]]:
        return self.read("metrics.jsonl")

    def evaluation(self, step: int, opponent: str, partner: str = SELF) -> Path:
        name = short_name(opponent) + ("" if partner == SELF else _BESIDE + short_name(partner))
        return self.path / "eval" / f"checkpoint-{step}" / name

    def evaluations(self) -> list[Evaluated]:
        """The finished ones, by step."""
        found = []
        for path in self.path.glob("eval/checkpoint-*/*/summary.json"):
            step = int(path.parent.parent.name.removeprefix("checkpoint-"))
            opponent, _, partner = path.parent.name.partition(_BESIDE)
            found.append(Evaluated(step, opponent, path.parent, read_json(path), partner))
        return sorted(found, key=lambda each: (each.step, each.partner, each.opponent))


class Run(NamedTuple):
    recipe: Recipe
    folder: RunFolder
    kept: list[str]
    """Where the run goes on with its own value, and a new run of these keys would have another."""


def open_run(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Run:
    """Reads a recipe as its output_dir will go on with it. `RunFolder.check` then says whether it may."""
    keys = read_keys(source, overrides)
    if isinstance(named := keys.get("output_dir"), str | int | float) and (folder := RunFolder(str(named))).is_begun:
        own, kept = continued(keys, folder.recipe()), []
        # Keys that do not go with the run's are either wrong, or another run's. Alone, they show which.
        with suppress(PokecoordError):
            recipe = validate(Recipe, own)
            with suppress(PokecoordError):
                kept = changes(recipe, validate(Recipe, keys))
            return Run(recipe, folder, kept)
    recipe = validate(Recipe, keys)
    return Run(recipe, RunFolder(recipe.trainer.output_dir), [])


def short_name(player: str) -> str:
    """As the folders of evaluations have it."""
    return re.sub(r"[^\w.-]+", "_", player.partition(":")[2].partition("@http")[0]).strip("._")


def _first_there(copies: Sequence[Path], named: str | None) -> Path | None:
    return next((copy for copy in copies if copy.exists()), Path(named) if named else None)


def _line(value: Mapping[str, Any]) -> bytes:
    return orjson.dumps(value) + b"\n"


def _step_of(line: bytes, place: str) -> dict[str, Any]:
    try:
        step = orjson.loads(line)
        int(step["step"])
    except (LookupError, TypeError, ValueError):
        raise PokecoordError(f"{place} is damaged. Delete that line; only that step's figures are lost.") from None
    return step
