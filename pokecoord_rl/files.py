"""Files that ship with the package, and writes that a kill cannot tear."""

import os
from pathlib import Path
from typing import Any

import orjson

from pokecoord_rl.errors import PokecoordError

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """`env` or `recipes`: beside the package in a checkout, inside it in a wheel."""
    return (_PACKAGE.parent if (_PACKAGE.parent / "env" / "worker.js").exists() else _PACKAGE / "_bundled") / name


def read_text(path: Path, limit_bytes: int = 5_000_000) -> str:
    """A file that a user wrote."""
    try:
        if path.stat().st_size > limit_bytes:
            raise PokecoordError(f"{path} is over the limit of {limit_bytes // 1_000_000} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise PokecoordError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PokecoordError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise PokecoordError(f"{path} is not valid JSON: {error}.") from None


def write_json(path: Path, value: Any) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY) + b"\n")
    draft.replace(path)
