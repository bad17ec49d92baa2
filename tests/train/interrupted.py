"""Ways for `pokecoord train` to be cut short. Each runs in the trainer's own process, so that load moves no moment."""

import os
import signal
import sys

from tests.train.forked import pokecoord


def after_cpu_seconds(recipe, seconds):
    signal.setitimer(signal.ITIMER_PROF, seconds)  # like SIGKILL, its signal ends a process on the spot
    pokecoord("train", "--config", recipe)


def at_file(recipe, part, count, number=signal.SIGKILL):
    """Sends the signal as the trainer opens a file for the `count`-th time whose path holds `part`."""
    left = [count]

    def watch(event, arguments):
        if event == "open" and part in str(arguments[0]) and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            left[0] -= 1
            if left[0] == 0:
                os.kill(os.getpid(), number)

    sys.addaudithook(watch)
    pokecoord("train", "--config", recipe)
