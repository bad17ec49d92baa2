"""Plays a rank's draws in other processes while servers sample, which leaves the interpreter to the trainer.

A draw's experience follows from its number alone, so it does not matter which process plays it.
"""

import io
import operator
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from pokecoord_rl.base.child import Child, connect_to_parent
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import shared_length
from pokecoord_rl.inference.model import Model
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.rows import Sample

_FEWEST_CORES = 3
_MOST_PROCESSES = 4
"""Each loads a tokenizer, and so torch. This many ask for more than a card can sample."""
_WATCH_SECONDS = 0.5


def processes_for(collector: RolloutCollector, servers: Sequence[VllmServer]) -> int:
    """One for every two cores, since each keeps a simulator busy too. With none, the trainer's process plays."""
    if not servers or not collector.only_built_ins or collector.cores < _FEWEST_CORES:
        return 0
    return min(collector.cores // 2, _MOST_PROCESSES, *(server.concurrency for server in servers))


class _Packed(NamedTuple):
    """Prompts repeat each other. Sent whole, each would get its own copy of every id, and five times the memory."""

    experience: Experience
    """Its samples lack the start of their prompts."""
    kept: list[int]
    """How many ids each has in common with the last of its seat."""


def _packed(experience: Experience) -> _Packed:
    last: dict[int, tuple[int, ...]] = {}
    samples, kept = [], []
    for sample in experience.samples:
        prompt = sample.tokens.prompt
        kept.append(shared_length(last.get(sample.place, ()), prompt))
        samples.append(_with_prompt(sample, prompt[kept[-1] :]))
        last[sample.place] = prompt
    return _Packed(replace(experience, samples=samples), kept)


def _unpacked(experience: Experience, kept: Sequence[int]) -> Experience:
    last: dict[int, tuple[int, ...]] = {}
    samples = []
    for sample, length in zip(experience.samples, kept, strict=True):
        last[sample.place] = last.get(sample.place, ())[:length] + sample.tokens.prompt
        samples.append(_with_prompt(sample, last[sample.place]))
    return replace(experience, samples=samples)


def _with_prompt(sample: Sample, prompt: tuple[int, ...]) -> Sample:
    return sample._replace(tokens=sample.tokens._replace(prompt=prompt))


class _Sender(pickle.Pickler):
    """It remembers what it has sent, so a tokenizer or a client crosses once, and keeps its caches over there."""

    def __init__(self, child: Connection, processes: int) -> None:
        self._child, self._processes, self._pickled = child, processes, io.BytesIO()
        super().__init__(self._pickled)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, VllmServer | RolloutCollector):
            return operator.call, (value.shared_among(self._processes),)
        return NotImplemented

    def send(self, message: object) -> None:
        self.dump(message)
        with suppress(ConnectionError):  # reading from it will tell
            self._child.send_bytes(self._pickled.getvalue())
        self._pickled.seek(0)
        self._pickled.truncate()


def _received(parent: Connection) -> Iterator[Any]:
    pickled = io.BytesIO()
    reader = pickle.Unpickler(pickled)
    while True:
        message = parent.recv_bytes()
        pickled.seek(0)
        pickled.truncate()
        pickled.write(message)
        pickled.seek(0)
        yield reader.load()


class CollectorProcesses(ExitStack):
    """`play` is the collector's own, for models on `servers`."""

    def __init__(self, collector: RolloutCollector, servers: Sequence[VllmServer], processes: int) -> None:
        super().__init__()
        self._collector, self._servers, self._failure = collector, servers, ""
        self.children = [self.enter_context(Child(__name__)) for _ in range(processes)]
        self._senders = [_Sender(child.connection, processes) for child in self.children]

    def play(self, models: Sequence[Model], steps: range, rank: int = 0, ranks: int = 1) -> list[Experience]:
        if self._failure:  # answers to the batch that failed would pass for this one's
            raise PokecoordError(self._failure)
        self._failure = "An earlier batch was not played to its end."
        batch = self._collector.play_through(partial(self._play_draws, models), steps, rank, ranks)
        self._failure = ""
        return batch

    def _play_draws(self, models: Sequence[Model], numbers: Sequence[int]) -> list[Experience]:
        # Neighbours go to different servers, so with a run of them a process uses its part of each.
        ends = [len(numbers) * n // len(self.children) for n in range(len(self.children) + 1)]
        for sender, start, end in zip(self._senders, ends, ends[1:], strict=False):
            sender.send((self._collector, tuple(models), numbers[start:end]))
        played: dict[Connection, list[Experience]] = {}
        while waiting := [child.connection for child in self.children if child.connection not in played]:
            ready = wait(waiting, _WATCH_SECONDS)
            for server in self._servers:
                server.require_running()
            played |= {child: _answer(child) for child in waiting if child in ready}
        return [experience for child in self.children for experience in played[child.connection]]


def _answer(child: Connection) -> list[Experience]:
    try:
        answer = child.recv()
    except (EOFError, OSError):
        raise PokecoordError(
            "A process that played battles has died. If no error stands above, it ran out of memory. "
            "The same command resumes the run."
        ) from None
    if isinstance(answer, PokecoordError):
        raise answer
    return [_unpacked(*each) for each in answer]


@contextmanager
def playing(collector: RolloutCollector, servers: Sequence[VllmServer]) -> Iterator[Callable[..., list[Experience]]]:
    """The collector's `play`, in other processes if that is possible and there are cores for them."""
    if not (processes := processes_for(collector, servers)):
        yield collector.play
        return
    with CollectorProcesses(collector, servers, processes) as spread:
        yield spread.play


def _serve(parent: Connection) -> None:
    try:
        for collector, models, numbers in _received(parent):
            collector.load_players()
            parent.send([tuple(_packed(each)) for each in collector.play_draws(models, numbers)])
    except PokecoordError as error:
        parent.send(error)


if __name__ == "__main__":
    with connect_to_parent() as connection:
        _serve(connection)
