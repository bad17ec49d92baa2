"""`battles.jsonl` while a run lasts: each battle is appended as it ends, and all are put in order at the end."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

import orjson

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.rollout.records import FORMAT_VERSION, from_record
from pokecoord_rl.types import Episode


class Ledger:
    """Remembers only where each battle lies. `count` sees each battle once, whether it was found or is new."""

    def __init__(self, path: Path, wanted: Iterable[Key], count: Callable[[Episode], None]) -> None:
        self._path, self._count, self._files = path, count, ExitStack()
        self._places: dict[Key, tuple[BinaryIO, int] | None] = dict.fromkeys(wanted)

    def __enter__(self) -> Self:
        with ExitStack() as files:
            self._own = files.enter_context(self._path.open("a+b"))
            self._own.truncate(self._scan(self._own))  # a kill may have torn the last line
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def adopt(self, path: Path) -> None:
        """Takes the battles of another file of the same study as played."""
        if path.is_file():
            self._scan(self._files.enter_context(path.open("rb")))

    def _scan(self, file: BinaryIO) -> int:
        """Returns where the last whole line ends."""
        offset = file.seek(0)
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                if line.strip():
                    self._note(line, file, offset)
            except (orjson.JSONDecodeError, LookupError, TypeError, ValueError):
                raise PokecoordError(
                    f"{file.name}, line {number}, is not a battle record. Delete that line and it is played again."
                ) from None
            offset += len(line)
        return offset

    def _note(self, line: bytes, file: BinaryIO, offset: int) -> None:
        record = orjson.loads(line)
        if record["format_version"] != FORMAT_VERSION:
            raise PokecoordError(f"{file.name} has format version {record['format_version']}, not {FORMAT_VERSION}.")
        key = Key(record["draw"], record["side"], record["arm"])
        if key not in self._places and file is self._own:
            raise PokecoordError(f"{file.name} holds a battle of another study: draw {key.draw} of {key.arm}.")
        if key in self._places and self._places[key] is None:
            self._places[key] = file, offset
            self._count(from_record(record))

    def append(self, line: bytes) -> None:
        offset = self._own.seek(0, os.SEEK_END)
        self._own.write(line)
        self._own.flush()
        self._note(line, self._own, offset)

    def missing(self) -> list[Key]:
        return [key for key, place in self._places.items() if place is None]

    def put_in_order(self) -> None:
        """Rewrites the file in the order of `wanted`, so that equal runs are equal byte for byte."""
        draft = self._path.with_name(f".{self._path.name}.draft")
        with draft.open("wb") as ordered:
            for file, offset in filter(None, self._places.values()):
                file.seek(offset)
                ordered.write(file.readline())
            ordered.flush()
            os.fsync(ordered.fileno())
        draft.replace(self._path)
