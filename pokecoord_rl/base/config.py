"""Typed settings from YAML and dotted overrides, with errors that name the key."""

import json
import os
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.base.files import or_shipped, read_text
from pokecoord_rl.base.yaml_text import parse_yaml

MAX_RECIPE_BYTES = 200_000
UserPath = Annotated[str, AfterValidator(os.path.expanduser)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    foreign_keys: ClassVar[Mapping[str, str]] = {}
    """Other libraries' names for settings, each with a sentence that gives ours."""


S = TypeVar("S", bound=Settings)
_BRIEF = reprlib.Repr()
_BRIEF.maxstring, _BRIEF.maxlist, _BRIEF.maxdict = 200, 20, 20  # a setting may hold a whole prompt


def read_recipe(path: Path, kind: type[Settings] = Settings) -> dict[str, Any]:
    """A recipe's keys. `recipes/...` finds a shipped recipe outside the checkout too."""
    path = or_shipped(path, "recipes")
    values = parse_yaml(read_text(path, MAX_RECIPE_BYTES), path, _text_keys(kind))
    if not isinstance(values, dict):
        raise PokecoordError(f"{path} must hold `key: value` lines.")
    return undotted(values)


def parse_overrides(words: Sequence[str], kind: type[Settings] = Settings) -> dict[str, Any]:
    """`--KEY VALUE` and `--KEY=VALUE` pairs. A value is read as YAML, unless `kind` says that it is text."""
    overrides, rest, text_keys = {}, list(words), _text_keys(kind)
    while rest:
        flag = rest.pop(0)
        key, equals, value = flag.removeprefix("--").partition("=")
        if not flag.startswith("--") or not (equals or (rest and not rest[0].startswith("--"))):
            raise PokecoordError(f"Overrides are `--KEY VALUE` pairs; {flag!r} is not part of one.")
        name, colon, player = key.partition(":")  # as in `opponents.bot:max-damage`
        key, value = name.replace("-", "_") + colon + player, value if equals else rest.pop(0)
        as_typed = key in text_keys and value != "null" and not value.startswith(("'", '"'))
        overrides[key] = value if as_typed else parse_yaml(value, f"The value of --{key}")
    return overrides


def undotted(values: Mapping[Any, Any]) -> dict[str, Any]:
    """`lora.r: 8` is `r` in the section `lora`."""
    dotted = {key: value for key, value in values.items() if "." in str(key)}
    plain = {str(key): value for key, value in values.items() if key not in dotted}
    for key in map(str, dotted):
        section, _, inner = key.partition(".")
        if isinstance(plain.get(section), dict) and inner in plain[section]:
            raise PokecoordError(f"{key} is set twice: by that name, and in the section {section}.")
    return with_overrides(plain, {str(key): value for key, value in dotted.items()})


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
            raise PokecoordError(
                f"Unknown key {key!r}. {kind.foreign_keys.get(key) or nearest(key, dict(_fields(kind)))}"
            )
        case "literal_error":
            expected = str(error["ctx"]["expected"])
            if not (valid := expected.split("'")[1::2]):
                raise PokecoordError(f"{key} must be {expected}, not {_BRIEF.repr(error['input'])}.")
            raise PokecoordError(f"Unknown {key} {error['input']!r}. {nearest(error['input'], valid)}")
        case "missing":
            raise PokecoordError(f"{key} is required.")
        case "value_error":
            raise PokecoordError(f"{key}{key and ': '}{error['ctx']['error']}")
    raise PokecoordError(f"{key}: {error['msg']}, not {_BRIEF.repr(error['input'])}.")


def _fields(kind: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key, with its type."""
    for name, field in kind.model_fields.items():
        yield prefix + name, field.annotation
        for section in (field.annotation, *get_args(field.annotation)):
            if isinstance(section, type) and issubclass(section, BaseModel):
                yield from _fields(section, f"{prefix}{name}.")


def section_keys(kind: type[BaseModel]) -> set[str]:
    return {key.rpartition(".")[0] for key, _ in _fields(kind) if "." in key}


def _text_keys(kind: type[BaseModel]) -> set[str]:
    texts = (str, str | None, Path | None, UserPath | None)
    return {key for key, annotation in _fields(kind) if annotation in texts}


def varying(every: Sequence[Any], key: str = "") -> list[dict[str, str]]:
    """For each of several trees of settings, its values under the dotted keys in which they differ."""
    found: list[dict[str, str]] = [{} for _ in every]
    if all(each == every[0] for each in every):
        return found
    sections = [n for n, each in enumerate(every) if isinstance(each, dict)]
    if len(sections) < len(every):
        for own, value in zip(found, every, strict=True):
            own[key[1:]] = "set" if isinstance(value, dict) else _as_typed(value)
    for name in dict.fromkeys(name for n in sections for name in every[n]):
        for n, inner in zip(sections, varying([every[n].get(name) for n in sections], f"{key}.{name}"), strict=True):
            found[n] |= inner
    return found


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Each setting that differs, as `key: old, not new`."""
    if isinstance(old, dict) and isinstance(new, dict):
        names = dict.fromkeys([*old, *new])
        return [line for name in names for line in differences(old.get(name), new.get(name), f"{key}.{name}")]
    return [] if old == new else [f"{key[1:]} is {_BRIEF.repr(old)}, not {_BRIEF.repr(new)}"]
