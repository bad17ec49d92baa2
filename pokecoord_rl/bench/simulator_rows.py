"""The rows about the simulator, whole bot battles, forks and workers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pokecoord_rl.bench import poke_env_baseline
from pokecoord_rl.bench.timing import Line, child_cpu_seconds, line, wall_seconds
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.evaluate.puzzle_mining import Position, positions
from pokecoord_rl.evaluate.puzzles import values
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.sim.replay import log_digest, replay
from pokecoord_rl.sim.worker import Worker, available_cores

_FORK_LUCKS = 4


def _evaluate(out: Path, battles: int, workers: int) -> None:
    """The whole command, start-up included."""
    command = [sys.executable, "-m", "pokecoord_rl.cli", "eval", "--team", "bot:max-damage", "--mode", "no-chat"]
    flags = ["--battles", str(battles), "--workers", str(workers), "--out", str(out)]
    subprocess.run(command + flags, check=True, capture_output=True)


def battles(count: int, repeats: int) -> Iterator[Line]:
    stock, fast, whole, one, two = [], [], [], [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            alone, paired = Path(scratch) / "one", Path(scratch) / "two"
            whole.append(child_cpu_seconds(lambda: one.append(wall_seconds(partial(_evaluate, alone, count, 1)))))  # noqa: B023
            if available_cores() > 1:
                two.append(wall_seconds(partial(_evaluate, paired, count, 2)))
            inputs, logs = zip(*((r["input_log"], log_digest(r["log"])) for r in read_records(alone)), strict=True)
        for seconds, replayed in ((stock, replay(inputs)), (fast, replay(inputs, fast=True))):
            if tuple(replayed.digests) != logs:
                raise PokecoordError("A battle replayed to another log.")
            seconds.append(replayed.cpu_seconds)

    def each(baseline: list[float], ours: list[float]) -> list[tuple[float, float]]:
        return [(1000 * b / count, 1000 * o / count) for b, o in zip(baseline, ours, strict=True)]

    yield line(f"Simulator alone, against stock ({count:,} identical logs)", "CPU ms", each(stock, fast), 2.5)
    yield line("A bot battle through eval, against stock replaying it", "CPU ms", each(stock, whole), 1)
    if served := poke_env_baseline.cpu_seconds_a_battle(count // 4):
        yield line(
            "The same, against poke-env on a local server", "CPU ms", each([served * count] * repeats, whole), 2.5
        )
    if two:
        yield line("Two workers, against one", "ms", each(one, two), 1.8)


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
