"""`pokecoord train`, as a function."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pokecoord_rl.base.gpus import kept_for_training
from pokecoord_rl.inference.vllm.process import find_vllm
from pokecoord_rl.report.training import Progress
from pokecoord_rl.train.run.checks import checked_run
from pokecoord_rl.train.run.recipe import load_recipe


def run_training(recipe: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Path:
    """Trains or resumes, and returns the run's folder. `recipe` is a file or its keys; `overrides` has dotted keys."""
    checked, folder, collector = checked_run(load_recipe(recipe, overrides))
    with collector, kept_for_training() as cards:
        if checked.vllm.starts_own:
            find_vllm()
        from pokecoord_rl.train.run.stages import train  # bad input has been refused before torch loads

        with Progress(folder) as progress:
            train(checked, collector, cards, progress.update)
    return folder.path
