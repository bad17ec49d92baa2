"""Guards against what a launcher does unasked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import psutil
import torch
from transformers.integrations import deepspeed

from pokecoord_rl.base.config import read_recipe
from pokecoord_rl.base.errors import PokecoordError


def _is_accelerate(launcher: list[str]) -> bool:
    return any(Path(word).name.startswith("accelerate") for word in launcher)


def requested_processes(launcher: list[str]) -> int | None:
    """What an `accelerate launch` command line asks for, directly or through its config file."""
    if not _is_accelerate(launcher):
        return None
    words = [
        part.replace("-", "_") if part.startswith("--") else part for word in launcher for part in word.split("=", 1)
    ]
    flags = dict(pairwise(words))
    if "__num_processes" in flags:
        return int(flags["__num_processes"])
    return read_recipe(Path(flags["__config_file"])).get("num_processes") if "__config_file" in flags else None


def check_processes(running: int) -> None:
    """`accelerate launch --cpu --num_processes 2` starts one process and says nothing."""
    asked = requested_processes(psutil.Process(os.getppid()).cmdline()) or int(os.environ.get("WORLD_SIZE", 1))
    if asked > running:
        raise PokecoordError(
            f"The launch asked for {asked} processes but {running} joined. Use a config from "
            "recipes/accelerate_configs/, without --cpu; they work on CPU too."
        )


def restore_threads(cores: int) -> None:
    """`accelerate launch` gives even a lone process one thread. A number that the user chose is left alone."""
    launcher = psutil.Process(os.getppid())
    words = launcher.cmdline()
    by_flag = any("num_cpu_threads_per_process" in word.replace("-", "_") for word in words)
    if _is_accelerate(words) and not by_flag and "OMP_NUM_THREADS" not in launcher.environ():
        torch.set_num_threads(cores)


@contextmanager
def unsharded() -> Iterator[None]:
    """Under ZeRO-3 transformers shards every model that it loads, but only the one that trains is ever gathered."""
    config = deepspeed._hf_deepspeed_config_weak_ref
    deepspeed.unset_hf_deepspeed_config()
    try:
        yield
    finally:
        deepspeed._hf_deepspeed_config_weak_ref = config
