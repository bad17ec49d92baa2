"""Replays input logs through Showdown's own BattleStream, to check records against it."""

import subprocess
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson

from pokecoord_rl.sim.install import ENV, node_command


class Replayed(NamedTuple):
    digests: list[str]
    cpu_seconds: float


def log_digest(log: Sequence[str]) -> str:
    return sha256("\n".join(log).encode()).hexdigest()


def replay(input_logs: Iterable[Sequence[str]], fast: bool = False) -> Replayed:
    command, environment = node_command(ENV / "replay.js")
    lines = b"\n".join(map(orjson.dumps, input_logs))
    return Replayed(**orjson.loads(subprocess.check_output(command + ["--fast"] * fast, env=environment, input=lines)))
