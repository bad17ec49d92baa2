"""`pokecoord train`, as a function."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pokecoord_rl.pipeline.checks import checked_run
from pokecoord_rl.pipeline.recipe import load_recipe
from pokecoord_rl.report.training import Progress


def run_training(recipe: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Path:
    """Trains or resumes, and returns the run's folder. `recipe` is a file or its keys; `overrides` has dotted keys."""
    checked, folder, collector = checked_run(load_recipe(recipe, overrides))
    from pokecoord_rl.pipeline.run import train  # bad input has been refused before torch loads

    with collector, Progress(folder) as progress:
        train(checked, collector, progress.update)
    return folder.path
