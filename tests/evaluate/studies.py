"""Ways to run a study in a test."""

import subprocess
import sys
import time

from pokecoord_rl.base.config import validate
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study

COMMAND = [sys.executable, "-m", "pokecoord_rl.cli"]


def play(out, shard=None, models=None, options=None, **keys):
    study = validate(Study, {"team": "bot:max-power", "battles": 4, **keys})
    return run_study(study, out, shard=shard, models=models or {}, progress=False, **options or {})


def results(out):
    return {name: (out / name).read_bytes() for name in ("battles.jsonl", "summary.json")}


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
