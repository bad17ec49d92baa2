"""One Node process, and the battles that live in it."""

import atexit
import contextlib
import itertools
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Self

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.sim.install import ENV, node_command

SEATS = ("p1", "p2", "p3", "p4")
Request = dict[str, Any]
_ATTEMPTS = 3


def available_cores() -> int:
    """The cores that this job was given, which on a cluster is fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK", cores)))


def opening_inputs(teams: Sequence[str], luck: str) -> list[str]:
    """The first lines of an input log, for four packed teams."""
    start = orjson.dumps({"formatid": "gen9multirandombattle", "seed": luck}).decode()
    players = (orjson.dumps({"name": f"Seat {n + 1}", "team": team}).decode() for n, team in enumerate(teams))
    return [f">start {start}", *(f">player {seat} {player}" for seat, player in zip(SEATS, players, strict=True))]


class Worker:
    """Calls block: a turn takes about a millisecond, and a fixed order of events keeps runs repeatable."""

    def __init__(self, fast: bool | None = None) -> None:
        self._command, self._environment = node_command(ENV / "worker.js")
        if fast is not None:
            self._environment["POKECOORD_FAST_SIM"] = str(int(fast))
        self._ids = itertools.count()
        self._start()

    def _start(self) -> None:
        # Its own session keeps Ctrl-C and Slurm's signals from it; it ends when its input closes.
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._live: set[int] = set()
        self._greeted = self._unanswered = False

    def _exchange(self, request: Mapping[str, Any]) -> Any:
        assert self.process.stdin and self.process.stdout
        if self._unanswered:  # Ctrl-C cut the last exchange short, and its answer would pass for this one's
            raise BrokenPipeError
        sent = orjson.dumps(request) + b"\n"
        self._unanswered = True
        self.process.stdin.write(sent)
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        if not line.endswith(b"\n"):
            raise BrokenPipeError
        self._unanswered = False
        answer = orjson.loads(line)
        if "error" in answer:
            raise PokecoordError(f"Showdown failed on `{request['command']}`: {answer['error']}")
        return answer["ok"]

    def call(self, command: str, battle: "SimBattle | None" = None, **arguments: Any) -> Any:
        """A dead process is replaced, and `battle` replayed on the new one."""
        for _ in range(_ATTEMPTS):
            try:
                if not self._greeted:
                    self._greeted = bool(self._exchange({"command": "hello"}))
                if battle is None:
                    return self._exchange({"command": command, **arguments})
                opening = {"command": "open", "id": battle.id, "inputs": battle.inputs}
                if battle.id not in self._live:
                    opened = self._exchange(opening)
                    self._live.add(battle.id)
                    if command == "open":
                        return opened
                return self._exchange({"command": command, "id": battle.id, **arguments})
            except BrokenPipeError:
                self.close()
                self._start()
        raise PokecoordError(f"The simulator died {_ATTEMPTS} times in a row on `{command}`.")

    def open(self, inputs: Sequence[str]) -> "SimBattle":
        """The battle that an input log leads to. This is how battles start, and how they are restored."""
        return SimBattle(self, next(self._ids), inputs)

    def release(self, battle: "SimBattle") -> None:
        if battle.id in self._live:
            self._live.remove(battle.id)
            if not battle.ended:
                self.call("close", id=battle.id)

    def close(self) -> None:
        self._live.clear()
        self.process.kill()
        with contextlib.suppress(BrokenPipeError), self.process:
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@cache
def _private_worker(process: int, thread: int) -> Worker:
    worker = Worker()
    atexit.register(lambda: worker.close() if os.getpid() == process else None)
    return worker


def private_worker() -> Worker:
    """For what a seat imagines: it holds no real battle. Each thread of each process gets one, at first use."""
    return _private_worker(os.getpid(), threading.get_ident())


class SimBattle:
    """A battle as Showdown reports it. `margin` is side 0's share of HP left, less side 1's."""

    def __init__(self, worker: Worker, id: int, inputs: Sequence[str]) -> None:
        self._worker, self.id = worker, id
        self.inputs = list(inputs)
        self.log: list[str] = []
        self._take(worker.call("open", self))

    def _take(self, report: Mapping[str, Any]) -> None:
        self.inputs += report.get("inputs", ())
        self.log += report["lines"]
        self.requests: dict[str, Request] = {
            seat: request for seat, request in zip(SEATS, report["requests"], strict=True) if request
        }
        self.ended: bool = report["ended"]
        self.winner: int | None = report["winner"]
        self.margin: float = report["margin"]
        if self.ended:
            self.close()

    def step(self, choices: Mapping[str, str]) -> None:
        """Plays the choices of all the seats that were asked."""
        self._take(self._worker.call("step", self, choices=dict(sorted(choices.items()))))

    def tie(self) -> None:
        self._take(self._worker.call("step", self, choices=None))

    def check(self, seat: str, choices: Sequence[str]) -> Request | None:
        """None if the last of a seat's attempts would be accepted, else its corrected request."""
        return self._worker.call("check", self, seat=seat, choices=choices)

    def close(self) -> None:
        self._worker.release(self)
