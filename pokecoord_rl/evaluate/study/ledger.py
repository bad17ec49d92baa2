"""A study's battles while it runs: each is appended as it ends, and all are put in order at the end."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple, Self

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, bounded_lines
from pokecoord_rl.evaluate.study.folder import BATTLES, EXTENSION, SUMMARY
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.rollout.records import FORMAT_VERSION, MAX_LINE_BYTES, from_record
from pokecoord_rl.types import Episode


class _Place(NamedTuple):
    file: IO[bytes]
    offset: int

    def line(self) -> bytes:
        self.file.seek(self.offset)
        return self.file.readline()


class Ledger:
    """Remembers only where each battle lies. `count` sees each wanted battle once, whether it was found or is new."""

    def __init__(self, folder: HeldFolder, wanted: Iterable[Key], count: Callable[[Episode], None]) -> None:
        self._folder, self._count, self._files = folder, count, ExitStack()
        self._places: dict[Key, _Place | None] = dict.fromkeys(wanted)
        self._arms = {key.arm for key in self._places}
        self._surplus: dict[Key, _Place] = {}
        """Battles that were played for a larger run than is asked for now."""
        # A finished run's records stay those of its summary until a new summary takes its place.
        self._growing = EXTENSION if folder.has(SUMMARY) else BATTLES
        self._own: dict[str, IO[bytes]] = {}

    def __enter__(self) -> Self:
        self._folder.append(BATTLES, b"")  # so that a reader finds it from the start
        with ExitStack() as files:
            for name in filter(self._folder.has, (BATTLES, EXTENSION)):
                file = self._own[name] = files.enter_context(self._folder.open(name, "r+b"))
                file.truncate(self._scan(file, own=True))  # a kill or a full disk may have torn the last line
            self._files = files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def adopt(self, path: Path) -> None:
        """Takes the battles of another file of the same study as played."""
        if path.is_file():
            self._scan(self._files.enter_context(path.open("rb")), own=False)

    def _scan(self, file: IO[bytes], own: bool) -> int:
        """Returns where the last whole line ends."""
        offset = 0
        for number, line in bounded_lines(file, MAX_LINE_BYTES):
            if not line.endswith(b"\n"):
                break
            try:
                if line.strip():
                    self._note(line, _Place(file, offset), own)
            except (orjson.JSONDecodeError, LookupError, TypeError, ValueError):
                raise PokecoordError(
                    f"{file.name}, line {number}, is not a battle record. Delete that line and it is played again."
                ) from None
            offset += len(line)
        return offset

    def _note(self, line: bytes, place: _Place, own: bool) -> None:
        record, name = orjson.loads(line), place.file.name
        if record["format_version"] != FORMAT_VERSION:
            raise PokecoordError(f"{name} has format version {record['format_version']}, not {FORMAT_VERSION}.")
        key = Key(record["draw"], record["side"], record["arm"])
        if key in self._places:
            if self._places[key] is None:
                self._places[key] = place
                self._count(from_record(record))
        elif own and self._arms and key.arm not in self._arms:
            raise PokecoordError(f"{name} holds a battle of another study: draw {key.draw} of {key.arm}.")
        elif own:
            self._surplus[key] = place

    def append(self, line: bytes) -> None:
        self._folder.append(self._growing, line)
        if self._growing not in self._own:
            self._own[self._growing] = self._files.enter_context(self._folder.open(self._growing, "rb"))
        file = self._own[self._growing]
        self._note(line, _Place(file, file.seek(0, 2) - len(line)), own=True)

    def missing(self) -> list[Key]:
        return [key for key, place in self._places.items() if place is None]

    def put_in_order(self) -> None:
        """In the order of `wanted`, so that equal runs are equal byte for byte. Each battle is in a file throughout."""
        for place in self._surplus.values():
            if place.file is self._own.get(BATTLES):
                self._folder.append(EXTENSION, place.line())
        with self._folder.replacing(BATTLES) as ordered:
            ordered.writelines(place.line() for place in self._places.values() if place)
        if not self._surplus:
            self._folder.remove(EXTENSION)
