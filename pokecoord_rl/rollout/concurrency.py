"""Runs many battles at once. A slow one holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def together(work: Iterable[Awaitable[R]]) -> list[R]:
    """Like `asyncio.gather`, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(job) for job in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def collect(jobs: Iterable[T], play: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Keeps `concurrency` jobs going until none is left."""
    queue = iter(jobs)

    async def lane() -> None:
        for job in queue:
            await play(job)
            await asyncio.sleep(0)  # bots never wait, and Ctrl-C arrives as a cancellation

    await together(lane() for _ in range(concurrency))
