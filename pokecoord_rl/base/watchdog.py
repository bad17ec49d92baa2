"""Runs a user's code so that it can neither hang a run nor end it as if all were well."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import count
from typing import Any, Generic, TypeVar

from pokecoord_rl.base.errors import PokecoordError

T = TypeVar("T")
_LIMIT = "POKECOORD_FUNCTION_TIMEOUT"
_SLOW_SECONDS = 30
_called_slow: set[str] = set()


class _Overdue(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


def whole_number(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise PokecoordError(f"{name} must be a whole number above zero, not {text!r}.")
    return int(text)


class Watchdog:
    """`name` is what errors call the code. It has `seconds` for each call, unless the environment says otherwise."""

    def __init__(self, name: str, seconds: int = 600) -> None:
        self._name, self._seconds = name, whole_number(_LIMIT, seconds)

    def call(self, work: Callable[[], T]) -> T:
        with self._naming():
            if threading.current_thread() is not threading.main_thread():
                return self._in_own_thread(work)
            with self._alarm():
                return work()

    async def wait(self, work: Awaitable[T]) -> T:
        slow = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._say_slow)
        with self._naming():
            try:
                async with asyncio.timeout(self._seconds) as limit:
                    return await _Stepped(work, self._alarm)
            except TimeoutError:
                if limit.expired():
                    raise _Overdue from None
                raise
            finally:
                slow.cancel()

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except _Overdue:
            raise PokecoordError(
                f"{self._name} did not finish in {self._seconds} seconds. If it is only slow, raise {_LIMIT}."
            ) from None
        except SystemExit as ending:
            raise PokecoordError(f"{self._name} called sys.exit({ending.code!r}) instead of returning.") from None

    def _say_slow(self) -> None:
        if self._name not in _called_slow:
            _called_slow.add(self._name)
            print(f"Still waiting for {self._name}, which has {self._seconds} seconds for a call.", file=sys.stderr)

    def _tick(self, second: int) -> None:
        """Seconds are counted and not read from a clock, so that a suspended job is not overdue when it wakes."""
        if second >= self._seconds:
            raise _Overdue
        if second == _SLOW_SECONDS:
            self._say_slow()

    @contextmanager
    def _alarm(self) -> Iterator[None]:
        """Only the main thread gets signals, and the program's own use of the alarm comes first."""
        if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
            yield
            return
        seconds = count(1)
        handler = signal.signal(signal.SIGALRM, lambda *_: self._tick(next(seconds)))
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)

    def _in_own_thread(self, work: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(work())
            except BaseException as error:  # it belongs to the caller
                result.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        for second in count(1):
            thread.join(1)
            if result.done():
                break
            self._tick(second)
        return result.result()


class _Stepped(Generic[T]):
    """Watches each stretch between two awaits, since a coroutine that never awaits cannot be cancelled."""

    def __init__(self, work: Awaitable[T], alarm: Callable[[], Any]) -> None:
        self._steps, self._alarm = work.__await__(), alarm

    def __await__(self) -> Generator[Any, Any, T]:
        thrown: BaseException | None = None
        while True:
            with self._alarm():
                try:
                    awaited = self._steps.throw(thrown) if thrown else next(self._steps)
                except StopIteration as finished:
                    return finished.value
            try:
                yield awaited
                thrown = None
            except BaseException as error:  # a cancellation, which the coroutine must see
                thrown = error
