"""Ratios of a baseline's cost to ours, with their spread."""

import resource
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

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


def wall_seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def child_cpu_seconds(work: Callable[[], object]) -> float:
    """Of the processes that `work` starts and waits for, and of theirs."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
