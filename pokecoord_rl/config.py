"""Typed settings from YAML and dotted overrides, with errors that name the key."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError

from pokecoord_rl.errors import PokecoordError, nearest
from pokecoord_rl.files import bundled, read_text


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


S = TypeVar("S", bound=Settings)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlist, _BRIEF.maxdict = 200, 20, 20  # a setting may hold a whole prompt


def parse_yaml(text: str, source: object) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f", line {mark.line + 1}" if mark else ""
        raise PokecoordError(f"{source}{where} is not valid YAML: {' '.join(str(problem).split())}.") from None


def read_recipe(path: Path) -> dict[str, Any]:
    """A recipe's keys. `recipes/...` finds a shipped recipe outside the checkout too."""
    shipped = bundled("recipes").parent / path
    if not path.exists() and path.parts[:1] == ("recipes",) and shipped.exists():
        path = shipped
    values = parse_yaml(read_text(path), path)
    if not isinstance(values, dict):
        raise PokecoordError(f"{path} must hold `key: value` lines.")
    return values


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """`--KEY VALUE` and `--KEY=VALUE` pairs, the values read as YAML."""
    overrides, rest = {}, list(words)
    while rest:
        flag = rest.pop(0)
        key, equals, value = flag.removeprefix("--").partition("=")
        if not flag.startswith("--") or not (equals or (rest and not rest[0].startswith("--"))):
            raise PokecoordError(f"Overrides are `--KEY VALUE` pairs; {flag!r} is not part of one.")
        overrides[key.replace("-", "_")] = parse_yaml(value if equals else rest.pop(0), f"The value of --{key}")
    return overrides


def with_overrides(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for dotted, value in overrides.items():
        key, _, inner = dotted.partition(".")
        section = merged.get(key)
        merged[key] = with_overrides(section if isinstance(section, dict) else {}, {inner: value}) if inner else value
    return merged


def validate(kind: type[S], values: Mapping[str, Any]) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as failure:
        # A mistyped key also makes the right one missing; the typo is the news.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in error["loc"] if not isinstance(part, int))
    match error["type"]:
        case "extra_forbidden":
            raise PokecoordError(f"Unknown key {key!r}. {nearest(key, _keys(kind))}")
        case "literal_error":
            valid = str(error["ctx"]["expected"]).split("'")[1::2]
            raise PokecoordError(f"Unknown {key} {error['input']!r}. {nearest(error['input'], valid)}")
        case "missing":
            raise PokecoordError(f"{key} is required.")
        case "value_error":
            raise PokecoordError(f"{key}{key and ': '}{error['ctx']['error']}")
    raise PokecoordError(f"{key}: {error['msg']}, not {error['input']!r}.")


def _keys(kind: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        yield prefix + name
        for section in (field.annotation, *get_args(field.annotation)):
            if isinstance(section, type) and issubclass(section, BaseModel):
                yield from _keys(section, f"{prefix}{name}.")


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Each setting that differs, as `key: old, not new`."""
    if isinstance(old, dict) and isinstance(new, dict):
        names = dict.fromkeys([*old, *new])
        return [line for name in names for line in differences(old.get(name), new.get(name), f"{key}.{name}")]
    return [] if old == new else [f"{key[1:]} is {_BRIEF.repr(old)}, not {_BRIEF.repr(new)}"]
