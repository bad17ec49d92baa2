"""Checks that the processes which were asked for are the ones that run."""

import os
from pathlib import Path

import psutil

from pokecoord_rl.config import read_recipe
from pokecoord_rl.errors import PokecoordError


def requested_processes(launcher: list[str]) -> int | None:
    """What an `accelerate launch` command line asks for, directly or through its config file."""
    if not any(Path(word).name.startswith("accelerate") for word in launcher):
        return None
    words = [part.replace("-", "_") if part.startswith("--") else part for word in launcher for part in word.split("=", 1)]
    flags = dict(zip(words, words[1:], strict=False))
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
