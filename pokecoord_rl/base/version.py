"""Which pokecoord-rl this is, for a run's folder and for `--version`."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TypedDict

_ROOT = Path(__file__).parents[2]


class Software(TypedDict):
    version: str
    commit: str | None
    """It ends in `-dirty` if the checkout has changes. None if the package did not come from git."""


@cache
def software() -> Software:
    installed = distribution("pokecoord-rl")
    commit = json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
    if (_ROOT / ".git").exists():
        describe = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError):  # a compute node may have no git
            commit = subprocess.run(describe, cwd=_ROOT, capture_output=True, text=True).stdout.strip() or None
    return Software(version=installed.version, commit=commit)


def with_this_software(earlier: Sequence[Software]) -> list[Software]:
    """A run that is resumed after an upgrade was played by both."""
    return [*earlier, *([] if software() in earlier else [software()])]
