"""YAML as people write it, within limits that keep a hostile file from hanging the reader."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

from ruamel.yaml import YAML, AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent, YAMLError
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from pokecoord_rl.base.errors import PokecoordError

MAX_DEPTH = 20
MAX_VALUES = 5_000
_TAG = "tag:yaml.org,2002:"
_ODD_SPACE = r"\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff"
_PASTED = re.compile(rf"^[ -]*(?:[\w.]+ ?:? *)?([{_ODD_SPACE}])|^[ -]*(?:[\w.]+: *)?([“”‘’])|^ *[\w.]+(：)")
_OPENS_BLOCK = re.compile(r"( *)[^#]*: *[|>][-+]? *(?:#.*)?")


class _Constructor(SafeConstructor):
    """No setting is a date, so what looks like one stays text."""


_Constructor.add_constructor(f"{_TAG}timestamp", SafeConstructor.construct_yaml_str)


def parse_yaml(text: str, source: object, text_keys: Collection[str] = ()) -> Any:
    """The values of the dotted `text_keys` stay as they were written, though they look like numbers."""
    _require_plain_layout(text, source)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        _require_limits(text, source)
        root = yaml.compose(text)
        _keep_text(root, text_keys)
        return root and yaml.constructor.construct_document(root)
    except (YAMLError, ValueError, TypeError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f", line {mark.line + 1}" if mark else ""
        raise PokecoordError(f"{source}{where} is not valid YAML: {' '.join(str(problem).split())[:200]}.") from None


def _require_plain_layout(text: str, source: object) -> None:
    """A page or a word processor swaps in look-alikes, which YAML reads as part of a key or a value."""
    block_indent = None
    for number, line in enumerate(text.split("\n"), 1):
        if block_indent is not None and not line[: block_indent + 1].strip(" "):
            continue
        block_indent = len(block[1]) if (block := _OPENS_BLOCK.fullmatch(line)) else None
        if found := _PASTED.match(line):
            character = found[found.lastindex or 0]
            raise PokecoordError(
                f"{source}, line {number}, has a {unicodedata.name(character).lower()} (U+{ord(character):04X}), "
                "as text pasted from a web page may. Type a plain character in its place."
            )


def _require_limits(text: str, source: object) -> None:
    """An alias counts as all that it stands for."""
    values, sizes = 0, dict[str | None, int | None]()
    open_collections: list[tuple[str | None, int]] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        where = f"{source}, line {event.start_mark.line + 1}:"
        if isinstance(event, CollectionStartEvent):
            open_collections.append((event.anchor, values))
            values, sizes[event.anchor] = values + 1, None
        elif isinstance(event, CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = values - before
        elif isinstance(event, ScalarEvent):
            values, sizes[event.anchor] = values + 1, 1
        elif isinstance(event, AliasEvent):
            if (size := sizes.get(event.anchor, 1)) is None:
                raise PokecoordError(f"{where} the alias *{event.anchor} stands inside its own anchor.")
            values += size
        if len(open_collections) > MAX_DEPTH:
            raise PokecoordError(f"{where} it is nested deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_VALUES:
            raise PokecoordError(f"{where} it has more than the limit of {MAX_VALUES:,} values.")


def _keep_text(node: Node | None, text_keys: Collection[str], prefix: str = "") -> None:
    for key, value in node.value if isinstance(node, MappingNode) else ():
        name = f"{prefix}{key.value}"
        if name in text_keys and isinstance(value, ScalarNode) and value.tag != f"{_TAG}null":
            value.tag = f"{_TAG}str"
        _keep_text(value, text_keys, f"{name}.")
