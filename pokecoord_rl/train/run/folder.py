"""A training run's folder: who may write it, where it resumes, and what has been logged."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from filelock import FileLock, Timeout

from pokecoord_rl.base.config import differences, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json, read_text, write_bytes, write_json, writing
from pokecoord_rl.base.version import with_this_software
from pokecoord_rl.evaluate.results import Summary
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.players.seating import SELF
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
    """Who took the second seat, if the checkpoint did not."""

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
        changed, teams = changes(held, recipe), recipe.game.teams
        if (code := read_json(self._recipe_file).get("code")) is not None and not changed:
            changed = differences(code, code_identity(recipe), ".code")
        extendable = recipe.trainer.lr_scheduler_type.startswith("constant") and recipe.max_steps > held.max_steps
        if recipe.max_steps != held.max_steps and not extendable:
            changed.append(f"max_steps is {held.max_steps}, not {recipe.max_steps}")
        if teams and self.teams_file.exists() and read_text(self.teams_file) != read_text(Path(teams)):
            changed.append(f"teams are those of {self.teams_file}, not those now in {teams}")
        if changed:
            raise PokecoordError(f"{self.path} holds another run: its {'; '.join(changed)}. {advice}")
        self.require_intact()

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
            earlier = read_json(self._recipe_file).get("software", []) if self.is_begun else []
            keys |= {"code": code_identity(recipe), "software": with_this_software(earlier)}
            write_json(self._recipe_file, {"format_version": FORMAT_VERSION, **keys})
            if recipe.game.teams:
                write_bytes(self.teams_file, read_text(Path(recipe.game.teams)).encode())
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


def _line(value: Mapping[str, Any]) -> bytes:
    return orjson.dumps(value) + b"\n"


def _step_of(line: bytes, place: str) -> dict[str, Any]:
    try:
        step = orjson.loads(line)
        int(step["step"])
    except (LookupError, TypeError, ValueError):
        raise PokecoordError(f"{place} is damaged. Delete that line; only that step's figures are lost.") from None
    return step
