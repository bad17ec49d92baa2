"""Ratios of a baseline's cost to ours, with their spread."""

import resource
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any, TypeVar

T = TypeVar("T")
Line = dict[str, Any]


def line(what: str, unit: str, pairs: Sequence[tuple[float, float]], target: float) -> Line:
    """`pairs` are (baseline, ours) costs, one for each repeat."""
    ratios = [baseline / ours for baseline, ours in pairs]
    baseline, ours = (f"{median(costs):,.{0 if min(costs) > 100 else 2}f} {unit}" for costs in zip(*pairs, strict=True))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return {
        "what": what,
        "baseline": baseline,
        "ours": ours,
        "ratio": median(ratios),
        "range": spread,
        "target": target,
    }


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result and the wall seconds. Work on a GPU must end by copying its result to the CPU."""
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def children_cpu_seconds() -> float:
    """Of the processes that have been waited for, and of theirs."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
