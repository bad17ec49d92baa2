"""Runs one of our modules in a process that cannot outlive its parent, even a killed one."""

import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Self


class Child:
    """multiprocessing would run the caller's script again in the child."""

    def __init__(self, module: str) -> None:
        self.connection, theirs = Pipe()
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        with theirs:  # a session of its own keeps Ctrl-C from it
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=theirs.fileno(),
                env=os.environ | own,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


@contextmanager
def connect_to_parent() -> Iterator[Connection]:
    """In the child. It ends as soon as the parent's end closes, whatever it is doing."""
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # to a whole job, it asks the parent to save and leave
    parent = Connection(os.dup(sys.stdin.fileno()))
    threading.Thread(target=_end_on_hang_up, args=(parent.fileno(),), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        yield parent


def _end_on_hang_up(descriptor: int) -> None:
    hang_up = select.poll()
    hang_up.register(descriptor, select.POLLHUP)
    hang_up.poll()
    os._exit(0)
