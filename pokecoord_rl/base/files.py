"""Files that ship with the package, and writes that a kill cannot tear."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import orjson

from pokecoord_rl.base.errors import PokecoordError

_PACKAGE = Path(__file__).parents[1]


def bundled(name: str) -> Path:
    """`env`, `recipes` or `checkpoints`: beside the package in a checkout, inside it in a wheel."""
    return (_PACKAGE.parent if (_PACKAGE.parent / "env" / "worker.js").exists() else _PACKAGE / "_bundled") / name


def or_shipped(path: Path, kind: str) -> Path:
    """Outside the checkout, `recipes/...` or `checkpoints/...` names one that ships, unless the user has their own."""
    shipped = bundled(kind).parent / path
    return shipped if path.parts[:1] == (kind,) and not path.exists() and shipped.exists() else path


def read_text(path: Path, limit_bytes: int = 5_000_000) -> str:
    """A file that a user wrote."""
    try:
        with path.expanduser().open(encoding="utf-8-sig") as file:
            text = file.read(limit_bytes + 1)  # a pipe or a device has no size to ask for
    except OSError as error:
        raise PokecoordError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PokecoordError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > limit_bytes:
        raise PokecoordError(f"{path} is over the limit of {limit_bytes / 1e6:g} MB.")
    return text


def bounded_lines(file: IO[bytes], limit_bytes: int) -> Iterator[tuple[int, bytes]]:
    """Each line with its number."""
    for number, line in enumerate(iter(lambda: file.readline(limit_bytes + 1), b""), 1):
        if len(line) > limit_bytes:
            raise PokecoordError(f"{file.name}, line {number}, is over the limit of {limit_bytes / 1e6:g} MB.")
        yield number, line


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise PokecoordError(f"{path} is not valid JSON: {error}.") from None


@contextmanager
def writing(path: Path, *others: type[Exception]) -> Iterator[None]:
    """A full disk's error names no file. `others` are what a library raises for it in place of OSError."""
    caught: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except caught as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise PokecoordError(
            f"Cannot write {path}: {cause}. Finished work is kept; once there is room, the same command resumes."
        ) from None


class HeldFolder:
    """A folder held open. What is written through it stays in it, even if it is renamed and another takes its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self._descriptor)

    @property
    def has_moved(self) -> bool:
        return not (self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(self._descriptor)))

    def has(self, name: str) -> bool:
        return os.access(name, os.F_OK, dir_fd=self._descriptor)

    def open(self, name: str, mode: str) -> IO[bytes]:
        return open(
            self.path / name, mode, opener=lambda _, flags: os.open(name, flags, 0o666, dir_fd=self._descriptor)
        )

    def remove(self, name: str) -> None:
        if self.has(name):
            os.unlink(name, dir_fd=self._descriptor)

    def append(self, name: str, data: bytes) -> None:
        with writing(self.path / name), self.open(name, "ab") as file:
            file.write(data)

    @contextmanager
    def replacing(self, name: str) -> Iterator[IO[bytes]]:
        """The old file stays until the new one is whole."""
        draft = f".{name}.{os.getpid()}"
        try:
            with writing(self.path / name):
                with self.open(draft, "wb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(draft, name, src_dir_fd=self._descriptor, dst_dir_fd=self._descriptor)
        finally:
            self.remove(draft)

    def write_json(self, name: str, value: Any) -> None:
        with self.replacing(name) as file:
            file.write(_json(value))


def _json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def write_bytes(path: Path, data: bytes) -> None:
    with closing(HeldFolder(path.parent)) as folder, folder.replacing(path.name) as file:
        file.write(data)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, _json(value))


def share_weights(folder: Path) -> None:
    """Gives them their folder's readers. safetensors writes for its owner alone, whatever the umask."""
    for weights in folder.rglob("*.safetensors"):
        with suppress(PermissionError):  # some mounts have no modes, which is no reason to end a run
            weights.chmod(folder.stat().st_mode & 0o666)
