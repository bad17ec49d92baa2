"""Shows that work is going on, and how far it has come: a bar on a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from threading import Event, Thread

from rich.console import Console
from rich.progress import Progress, ProgressColumn, SpinnerColumn, Task
from rich.progress_bar import ProgressBar
from rich.text import Text

_FIRST_LINE_SECONDS, _LONGEST_GAP_SECONDS = 3, 60


def _line(task: Task) -> str:
    parts = [f"{task.completed:.0f}/{task.total:.0f}"] if task.total else []
    parts.append(f"{timedelta(seconds=round(task.elapsed or 0))} so far")
    if task.time_remaining:
        parts.append(f"{timedelta(seconds=task.time_remaining)} left")
    return f"{', '.join(parts)}  {task.fields['status']()}".rstrip()


class _Bar(ProgressColumn):
    def render(self, task: Task) -> ProgressBar | Text:
        return ProgressBar(task.total, task.completed, width=20) if task.total else Text()


class _Line(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_line(task))


@contextmanager
def _logged(console: Console, task: Task) -> Iterator[None]:
    """From a thread, since a model that loads holds up its own. The gaps double, so that a long log stays short."""
    ended = Event()

    def log() -> None:
        gap = _FIRST_LINE_SECONDS
        while not ended.wait(gap):
            console.print(_line(task), soft_wrap=True)
            gap = min(2 * gap, _LONGEST_GAP_SECONDS)

    (thread := Thread(target=log, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def progress_bar(
    total: int | None, done: int, status: Callable[[], str], show: bool = True, began: float | None = None
) -> Iterator[Callable[[], None]]:
    """Yields the function to call as each piece of work ends. `status` is called from another thread.

    Work that has had a bar before gives the `time.monotonic()` at which it `began`.
    """
    if not show:
        yield lambda: None
        return
    console = Console(stderr=True, markup=False, highlight=False)
    # A model may finish one battle in minutes, so the estimate looks far back.
    bar = Progress(
        SpinnerColumn(),
        _Bar(),
        _Line(),
        console=console,
        refresh_per_second=4,
        speed_estimate_period=3600,
        transient=True,
    )
    task = bar.add_task("", total=total, completed=done, status=status)
    if began is not None:
        bar.tasks[0].start_time = began
    with bar if console.is_interactive else _logged(console, bar.tasks[0]):
        yield lambda: bar.advance(task)


def working(task: str, show: bool = True) -> AbstractContextManager[object]:
    """For work that has no pieces to count, such as loading a model."""
    return progress_bar(None, 0, lambda: task, show)
