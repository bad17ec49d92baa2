"""Import paths and names of earlier releases, which go on working."""

import sys
from abc import ABC
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pokecoord_rl.types import Episode

_PACKAGE = "pokecoord_rl"
_MOVED = {
    "evaluate.metrics": {
        "count": "released:count",
        "rates": "analysis.metrics:rates",
        "METRICS": "analysis.metrics:METRICS",
    },
    "train.credit": {name: f"rl.credit:{name}" for name in ("battle", "turn", "message", "centred")},
    "train.group": {"Group": "rl.group:Group", "Credit": "types:Credit", "Version": "types:Branch"},
    "train.rewards": {"Outcome": "released:Outcome"},
}


@dataclass(frozen=True)
class Outcome(ABC):
    """What a reward function was given. An `Episode` has all of it, and counts as one."""

    result: int
    hp_margin: float
    invalid_replies: int
    completion_tokens: int
    messages: tuple[str, ...]


Outcome.register(Episode)


def count(record: dict[str, Any]) -> Counter[str]:
    from pokecoord_rl.evaluate import metrics
    from pokecoord_rl.rollout.records import from_record

    return metrics.count(from_record(record))


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        moved = name.startswith(f"{_PACKAGE}.") and name.partition(".")[2] in _MOVED
        return ModuleSpec(name, self) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        for name, home in _MOVED[module.__name__.partition(".")[2]].items():
            setattr(module, name, resolve_name(f"{_PACKAGE}.{home}"))


sys.meta_path.append(MovedModules())
