"""Named sets of draws. A suite never changes; another set gets another version."""

from collections.abc import Mapping
from typing import Any

from pokecoord_rl.base.errors import PokecoordError, nearest

SUITES: dict[str, dict[str, Any]] = {
    "standard-v1": {"stream": "eval", "seed": 1001, "battles": 400, "teams": None},
    "quick-v1": {"stream": "eval", "seed": 1001, "battles": 100, "teams": None},
    "smoke-v1": {"stream": "eval", "seed": 1001, "battles": 4, "teams": None},
}


def suite_settings(name: str) -> dict[str, Any]:
    if name not in SUITES:
        raise PokecoordError(f"Unknown suite {name!r}. {nearest(name, SUITES)}")
    return SUITES[name]


def suite_of(settings: Mapping[str, Any]) -> str | None:
    return next((name for name, suite in SUITES.items() if suite.items() <= settings.items()), None)
