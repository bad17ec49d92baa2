"""Shows how far a run has come: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_SECONDS = 30


@contextmanager
def progress_bar(total: int, done: int, status: Callable[[], str], show: bool) -> Iterator[Callable[[], None]]:
    """Yields the function to call as each piece of work ends."""
    console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
    columns = BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left  {task.description}")
    # A model may finish one battle in minutes, so the estimate looks far back.
    bar = Progress(*columns, console=console, refresh_per_second=2, speed_estimate_period=3600, transient=True)
    task, logged = bar.add_task(status(), total=total, completed=done), time.monotonic()

    def advance() -> None:
        nonlocal logged
        bar.advance(task)
        bar.update(task, description=status())
        if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
            logged, state = time.monotonic(), bar.tasks[0]
            left = "" if state.time_remaining is None else f", {timedelta(seconds=state.time_remaining)} left"
            console.print(f"{state.completed:.0f}/{total}{left}  {status()}", soft_wrap=True)

    if show and console.is_terminal:
        with bar:
            yield advance
    else:
        yield advance
