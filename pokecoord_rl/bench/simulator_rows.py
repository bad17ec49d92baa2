"""The rows about the simulator, whole bot battles, forks and workers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.bench import poke_env_baseline
from pokecoord_rl.bench.timing import Line, children_cpu_seconds, line, timed
from pokecoord_rl.evaluate.puzzles.mining import Position, positions
from pokecoord_rl.evaluate.puzzles.scoring import values
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.sim.replay import log_digest, replay
from pokecoord_rl.sim.worker import Worker, available_cores

_FORK_LUCKS = 4


class _Round(NamedTuple):
    """Milliseconds a battle."""

    stock_cpu: float
    fast_cpu: float
    eval_cpu: float
    one_worker: float
    two_workers: float


def _evaluate(out: Path, battles: int, workers: int) -> tuple[float, float]:
    """CPU and wall seconds of the whole command, start-up included."""
    command = [sys.executable, "-m", "pokecoord_rl.cli", "eval", "--team", "bot:max-damage", "--mode", "no-chat"]
    flags = ["--battles", str(battles), "--workers", str(workers), "--out", str(out)]
    before = children_cpu_seconds()
    _, wall = timed(lambda: subprocess.run(command + flags, check=True, capture_output=True))
    return children_cpu_seconds() - before, wall


def _round(count: int) -> _Round:
    with tempfile.TemporaryDirectory() as scratch:
        alone = _evaluate(Path(scratch, "one"), count, 1)
        _, paired = _evaluate(Path(scratch, "two"), count, 2)
        records = read_records(Path(scratch, "one"))
        inputs, logs = zip(*((record["input_log"], log_digest(record["log"])) for record in records), strict=True)
    stock, fast = replay(inputs), replay(inputs, fast=True)
    if not stock.digests == fast.digests == list(logs):
        raise PokecoordError("A battle replayed to another log.")
    return _Round(*(1000 * seconds / count for seconds in (stock.cpu_seconds, fast.cpu_seconds, *alone, paired)))


def battles(count: int, repeats: int) -> Iterator[Line]:
    rounds = [_round(count) for _ in range(repeats)]
    alone, whole = [(r.stock_cpu, r.fast_cpu) for r in rounds], [(r.stock_cpu, r.eval_cpu) for r in rounds]
    yield line(f"Simulator alone, against stock ({count:,} identical logs)", "CPU ms", alone, 2.5)
    yield line("A bot battle through eval, against stock replaying it", "CPU ms", whole, 1)
    if served := poke_env_baseline.cpu_seconds_a_battle(max(1, count // 4)):
        pairs = [(1000 * served, r.eval_cpu) for r in rounds]
        yield line("The same, against poke-env on a local server", "CPU ms", pairs, 2.5)
    if available_cores() > 1:
        yield line("Two workers, against one", "ms", [(r.one_worker, r.two_workers) for r in rounds], 1.8)


def _score(worker: Worker, found: list[Position]) -> tuple[list[object], float]:
    """Each option of one seat for two turns, as `turn` credit plays them."""
    before, outcomes = worker.call("usage")["cpu_seconds"], []
    for position in found:
        seat, commands = next(iter(position.options.items()))
        versions = [position.habits | {seat: command} for command in commands]
        outcomes += values(worker, position.inputs, position.side, versions, "bench", _FORK_LUCKS).flatten().tolist()
    return outcomes, 1000 * (worker.call("usage")["cpu_seconds"] - before) / len(outcomes)


def forks(count: int, repeats: int) -> Iterator[Line]:
    with Worker(fast=True) as fast, Worker(fast=False) as stock:
        found = [position for n in range(max(1, count // 150)) for position in positions(fast, Draw("eval", 0, n))]
        costs = []
        for _ in range(1 + repeats):
            (plain, plain_cost), (ours, our_cost) = _score(stock, found), _score(fast, found)
            if plain != ours:
                raise PokecoordError("A fork ended otherwise than on stock Showdown.")
            costs.append((plain_cost, our_cost))
    # The first round warms up the JavaScript compiler.
    yield line("A two-turn fork, against stock snapshot, restore and play", "CPU ms", costs[1:], 3)
