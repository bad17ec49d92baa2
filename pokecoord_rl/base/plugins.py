"""A user's own functions and texts: how a setting names them, and how a run tells that they have changed."""

import pickle
import sys
import sysconfig
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType, SimpleNamespace
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, model_validator

from pokecoord_rl.base.config import Settings
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_text

MAX_TEXT_BYTES = 1_000_000
_INSTALLED = (*(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))
Named = str | Callable[..., Any]


def name_of(function: Named) -> str:
    """As `module:name`."""
    if isinstance(function, str):
        return function
    if isinstance(function, partial):
        return name_of(function.func)
    owner = function if hasattr(function, "__qualname__") else type(function)
    return f"{owner.__module__}:{owner.__qualname__}"


def _text_or_function(value: object) -> object:
    if not isinstance(value, str) and not callable(value):
        raise ValueError(f"give a name, or in Python a function, not {value!r}.")
    return value


def _as_player(player: Named) -> str:
    return player if isinstance(player, str) else f"py:{name_of(player)}"


Function = Annotated[Named, PlainValidator(_text_or_function), PlainSerializer(name_of, when_used="json")]
"""`module:name`, or in Python the function itself."""
PlayerName = Annotated[Named, PlainValidator(_text_or_function), PlainSerializer(_as_player, when_used="json")]


def import_function(function: Named, key: str) -> Callable[..., Any]:
    """Modules in the working folder are found. `key` is the setting, for the error."""
    if not isinstance(function, str):
        return function
    if "" not in sys.path:
        sys.path.append("")
    try:
        found = resolve_name(function.strip())
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise PokecoordError(f"{key}: cannot import {function!r} ({error}). Write it as module:function.") from None
    except SystemExit as ending:
        raise PokecoordError(f"{key}: importing {function!r} called sys.exit({ending.code!r}).") from None
    if not callable(found):
        raise PokecoordError(f"{key}: {function!r} is not a function.")
    return found


class TextFile(Settings):
    """Given as a path and kept as its text, so that a run's folder and its checkpoints do not need the file."""

    text: str

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: object) -> object:
        if not isinstance(given, str | Path):
            return given
        if not (text := read_text(Path(given).expanduser(), MAX_TEXT_BYTES).strip()):
            raise PokecoordError(f"{given} is empty.")
        return {"text": text}


class _CodePickler(pickle.Pickler):
    """Writes a user's functions and classes as their source, where pickle writes a name. Nothing reads it back."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, FunctionType | type):
            return NotImplemented
        module = sys.modules.get(value.__module__)
        file = getattr(module, "__file__", None) or ""
        if file.startswith(_INSTALLED) or value.__module__ in sys.builtin_module_names:
            return NotImplemented
        source = Path(file).read_bytes() if Path(file).is_file() else b""
        if isinstance(value, type):
            held: object = [member for member in vars(value).values() if isinstance(member, FunctionType)]
        else:
            code = value.__code__
            constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            held = code.co_code, code.co_names, constants, value.__defaults__, value.__kwdefaults__, closure
        return list, ((value.__qualname__, source),), held


def fingerprint(part: object) -> str | None:
    """Of a function's or an object's source file and of the values that it holds, or else its own `identity`.

    A part that can be neither read nor pickled gets a new one each time, so its run is never resumed by mistake.
    """
    if hasattr(part, "identity"):
        return None if part.identity is None else str(part.identity)
    digest = sha256()
    with suppress(pickle.PicklingError, TypeError, AttributeError, ValueError, RecursionError):
        _CodePickler(SimpleNamespace(write=digest.update), protocol=4).dump(part)
        return digest.hexdigest()[:16]
    return f"unreadable (give it an `identity` attribute) {uuid.uuid4().hex[:8]}"


def function_identity(function: Named, key: str) -> str:
    return f"{name_of(function)} {fingerprint(import_function(function, key))}"
