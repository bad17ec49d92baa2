"""The rows about the collector, with the game and the credit of the Qwen recipes, on a server that answers at once."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from transformers import AutoTokenizer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.bench.instant_server import instant_server
from pokecoord_rl.bench.timing import Line, line
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.inference.vllm.client import VllmModel, VllmServer
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.processes import CollectorProcesses, processes_for
from pokecoord_rl.rl.settings import GameSettings, GroupSettings
from pokecoord_rl.sim.worker import available_cores

_GAME = GameSettings(sampling=Sampling(thinking=False, max_tokens=256))
_GROUPS = GroupSettings(num_generations=6, draws_per_step=8)
_CONCURRENCY = 128


class _Batch(NamedTuple):
    played: list[Experience]
    cpu_seconds: float
    """Of this process alone."""
    seconds: float


def _batch(play: Callable[[Sequence[Model], range], list[Experience]], model: Model, step: int) -> _Batch:
    cpu, clock = time.process_time(), time.perf_counter()
    played = play([model], range(step, step + 1))
    return _Batch(played, time.process_time() - cpu, time.perf_counter() - clock)


def collector(tokenizer_name: str, repeats: int) -> Iterator[Line]:
    tokenizer, cpu, clock = AutoTokenizer.from_pretrained(tokenizer_name), [], []
    with (
        instant_server(tokenizer.backend_tokenizer) as (url, calls_so_far),
        closing(VllmServer(url, _CONCURRENCY, key="none")) as server,
        RolloutCollector(_GAME, _GROUPS, available_cores()) as own,
        CollectorProcesses(own, [server], max(1, processes_for(own, [server]))) as spread,
    ):
        own.load_players()
        model = VllmModel(server, "policy", Chat(tokenizer, thinking=False))
        for step in range(1 + repeats):
            before, plain = calls_so_far(), _batch(own.play, model, step)
            calls, ours = calls_so_far() - before, _batch(spread.play, model, step)
            if ours.played != plain.played:
                raise PokecoordError("Other processes collected other samples than the trainer's own.")
            cpu.append((1000 * plain.cpu_seconds / calls, 1000 * ours.cpu_seconds / calls))
            clock.append((1000 * plain.seconds / calls, 1000 * ours.seconds / calls))
    # The first round starts the processes, and warms up the JavaScript compiler.
    yield line("The trainer's CPU for a collected call, against playing in its process", "CPU ms", cpu[1:], 4)
    setting = f"cores: {own.cores}, collector processes: {len(spread.children)}"
    yield line(f"A call by the clock, against the same ({setting})", "ms", clock[1:], 1)
