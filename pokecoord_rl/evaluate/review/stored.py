"""A review on disk. A stopped one resumes, and one of fewer battles never replaces a larger one."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.sim.value import ValueModel
from pokecoord_rl.types import Episode

Findings = list[dict[str, Any]]
"""Of one battle, as JSON has them."""


class Scope(NamedTuple):
    """The battles that are to be reviewed."""

    out: Path
    draws: int
    arms: list[str]

    @classmethod
    def of(cls, out: str | Path, battles: int | None) -> "Scope":
        if battles is not None and (battles < 2 or battles % 2):
            raise PokecoordError("Each draw is played from both sides, so give an even --battles of 2 or more.")
        out = Path(out).expanduser()
        if (out / "recipe.json").is_file():
            example = out / "eval/checkpoint-N/max-damage"
            raise PokecoordError(f"{out} is a training run. Name one of its evaluations, such as {example}.")
        summary = folder.read_summary(out)
        played, arms = summary["settings"]["battles"], [result["arm"] for result in summary["results"]]
        return cls(out, min(battles or played, played) // 2, arms)

    @property
    def battles(self) -> int:
        return 2 * self.draws * len(self.arms)


class ReviewFile(NamedTuple):
    name: str
    findings: str
    """The key under which each battle lists them."""

    def stored(self, out: Path) -> dict[str, Any]:
        """Without a file, it has no results and no battles."""
        return read_json(out / self.name) if (out / self.name).is_file() else {"results": [], "battles": []}

    def by_key(self, entries: Iterable[Mapping[str, Any]]) -> dict[Key, Findings]:
        return {Key(each["draw"], each["side"], each["arm"]): each[self.findings] for each in entries}


def key_of(episode: Episode) -> Key:
    return Key(episode.draw, episode.side, episode.arm)


class Underway:
    """Each battle is kept as it is reviewed. Those of the same `reviewer` are not reviewed again."""

    def __init__(self, held: HeldFolder, file: ReviewFile, scope: Scope, version: int, model: ValueModel) -> None:
        self._held, self._file, self._scope = held, file, scope
        self._unfinished = f"{Path(file.name).stem}-unfinished.jsonl"
        self.reviewer = sha256(f"{version} {model.model_dump_json()}".encode()).hexdigest()[:16]
        stored = file.stored(scope.out)
        self._stored_battles = max((result["battles"] for result in stored["results"]), default=0)
        finished = stored["battles"] if stored.get("reviewer") == self.reviewer else ()
        self._earlier = file.by_key([*finished, *self._resumed()])
        self.done = {key: own for key, own in self._earlier.items() if key.draw < scope.draws}

    def _resumed(self) -> list[dict[str, Any]]:
        entries, path = [], self._held.path / self._unfinished
        for line in path.read_bytes().splitlines() if self._held.has(self._unfinished) else ():
            with suppress(orjson.JSONDecodeError):
                entries.append(orjson.loads(line))
        return [entry for entry in entries if entry["reviewer"] == self.reviewer]

    def _entry(self, key: Key) -> dict[str, object]:
        return key._asdict() | {self._file.findings: self.done[key]}

    def remaining(self) -> Iterator[Episode]:
        episodes = read_episodes(self._scope.out)
        return (each for each in episodes if each.draw < self._scope.draws and key_of(each) not in self.done)

    def add(self, episode: Episode, findings: Findings) -> None:
        self.done[key := key_of(episode)] = findings
        # The line break comes first, to end a line that a kill has torn.
        self._held.append(self._unfinished, b"\n" + orjson.dumps(self._entry(key) | {"reviewer": self.reviewer}))

    def entries(self) -> list[dict[str, object]]:
        if len(self.done) != (scope := self._scope).battles:
            raise PokecoordError(f"{scope.out} lacks some of the battles that its summary counts. Resume the run.")
        return list(map(self._entry, sorted(self.done)))

    def write(self, review: Mapping[str, object]) -> None:
        if self._stored_battles > 2 * self._scope.draws:
            path = self._scope.out / self._file.name
            print(f"{path} stays as it is, since it covers {self._stored_battles:,} battles an arm.", file=sys.stderr)
            return
        self._held.write_json(self._file.name, review)
        if self._earlier.keys() <= self.done.keys():
            self._held.remove(self._unfinished)
