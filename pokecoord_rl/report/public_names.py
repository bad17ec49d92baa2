"""Names for what is published, which tell nothing of the machine that made it."""

import re
from collections.abc import Mapping
from pathlib import Path

from pokecoord_rl.evaluate.results import Identity

_IN_A_RUN = re.compile(r"checkpoint-\d+|base|warm-start|first|second")
_CACHED = re.compile(r"/models--([^/]+)/snapshots/([0-9a-f]{40})/?$")


def cached_model(path: str) -> tuple[str, str] | None:
    """The hub's id and revision, if the folder is in its cache."""
    found = _CACHED.search(path)
    return (found[1].replace("--", "/"), found[2]) if found else None


def without_folders(path: str) -> str:
    """The last name, and for a part of a training run the run's name too."""
    if cached := cached_model(path):
        return cached[0]
    parts = [part for part in Path(path).parts if part not in ("/", "~", "..")]
    kept = 1
    while kept < len(parts) and _IN_A_RUN.fullmatch(parts[-kept]):
        kept += 1
    return "/".join(parts[-kept:]) or "."


def is_a_path(text: str) -> bool:
    return text.startswith(("/", "~/", "./", "../"))


def public_spec(player: Identity) -> str:
    """A server too may name a model by its folder."""
    kind, _, name = player["spec"].partition(":")
    return f"{kind}:{without_folders(name)}" if player.get("weights") or is_a_path(name) else player["spec"]


def told_apart(labels: Mapping[str, str]) -> dict[str, str]:
    """Labels that are alike get a number."""
    numbered = {}
    for key, label in labels.items():
        alike = [other for other in labels if labels[other] == label]
        numbered[key] = f"{label} ({alike.index(key) + 1})" if len(alike) > 1 else label
    return numbered
