"""Runs jobs in children of one process that has imported the libraries, which takes longer than a tiny run does."""

import json
import multiprocessing
import os
import socket
import sys
import time
from functools import cache
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.base.files import bundled
from pokecoord_rl.train.run.folder import RunFolder

CONFIGS = bundled("recipes") / "accelerate_configs"
_PATIENCE = 900
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pokecoord_rl.train.run.stages", "pokecoord_rl.report.training", "deepspeed", "wandb"])


class Ended(NamedTuple):
    code: int
    output: str


def _child(job, arguments, environment, log):
    os.environ.clear()
    os.environ.update(environment)
    with open(log, "ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    if "ACCELERATE_USE_DEEPSPEED" in environment:
        # Only inference uses this extension, and it takes a minute to compile.
        import_module("deepspeed.comm.torch").build_shm_op = lambda: None
    job(*arguments)


def run(job, *arguments, home, ranks=({},)):
    """One child for each environment in `ranks`. When one fails the others are ended, as a launcher would."""
    log = Path(home) / "output.log"
    log.write_text("")
    children = [_context.Process(target=_child, args=(job, arguments, os.environ | rank, log)) for rank in ranks]
    for child in children:
        child.start()
    try:
        while (running := [c for c in children if c.exitcode is None]) and not any(c.exitcode for c in children):
            assert wait([child.sentinel for child in running], _PATIENCE), f"It hangs:\n{log.read_text()}"
        return Ended(next((child.exitcode for child in children if child.exitcode), 0), log.read_text())
    finally:
        for child in children:
            child.kill()
            child.join()


def succeed(job, *arguments, **options):
    code, output = run(job, *arguments, **options)
    assert code == 0, output[-6000:]
    return output


def pokecoord(*words):
    from pokecoord_rl.cli import main

    sys.argv = ["pokecoord", *map(str, words)]
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise


def accelerate_launch(*words):
    from accelerate.commands.launch import launch_command, launch_command_parser

    launch_command(launch_command_parser().parse_args(list(map(str, words))))


def launched_ranks(config, home):
    """The environments that `accelerate launch` gives its ranks under a shipped config."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    script = Path(home) / "environment.py"
    script.write_text("import json, os\njson.dump(dict(os.environ), open(f'{__file__}.{os.getpid()}', 'w'))")
    words = "--config_file", CONFIGS / f"{config}.yaml", "--main_process_port", port, script
    succeed(accelerate_launch, *words, home=home)
    ranks = []
    for path in Path(home).glob("environment.py.*"):
        # The launcher's own store has gone with it, so the first rank must open one.
        ranks.append({key: text for key, text in json.loads(path.read_text()).items() if "TORCHELASTIC" not in key})
        path.unlink()
    return ranks


def write_recipe(keys):
    path = Path(f"{keys['output_dir']}.yaml")
    path.write_text(json.dumps(keys))
    return path


def train(keys, **options):
    """`pokecoord train`, to its end or its stop."""
    recipe = write_recipe(keys)
    succeed(pokecoord, "train", "--config", recipe, home=recipe.parent, **options)
    return RunFolder(keys["output_dir"])


def adapter(checkpoint):
    from safetensors.torch import load_file

    return load_file(Path(checkpoint) / "adapter_model.safetensors")


def _timed_training(recipe):
    pokecoord("train", "--config", recipe)
    print(time.process_time())


class Unbroken(NamedTuple):
    keys: dict
    folder: RunFolder
    cpu_seconds: float

    def again(self, folder, **keys):
        return self.keys | {"output_dir": str(folder)} | keys


def unbroken_run(tmp_path_factory):
    """On one rank, once for each session. Other runs are held against it."""
    return _unbroken_run(tmp_path_factory.getbasetemp() / "unbroken")


@cache
def _unbroken_run(home):
    from tests.tiny import save_tiny, tiny_recipe

    settings = {"max_steps": 3, "beta": 0.01, "lr_scheduler_type": "linear", "skip_equal_groups": False}
    settings |= {"metrics": ["tests.tiny:turns"], "evaluation": {"battles": 4}}
    keys = tiny_recipe(save_tiny(home / "model"), home / "run", **settings)
    output = succeed(_timed_training, write_recipe(keys), home=home)
    return Unbroken(keys, RunFolder(home / "run"), float(output.split()[-1]))
