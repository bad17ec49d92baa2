"""`pokecoord train`, as a function."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pokecoord_rl.base.gpus import kept_for_training
from pokecoord_rl.base.progress import working
from pokecoord_rl.inference.vllm.process import find_vllm
from pokecoord_rl.report.training import Progress
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import open_run


def run_training(recipe: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Path:
    """Trains or resumes, and returns the run's folder. `recipe` is a file or its keys; `overrides` has dotted keys."""
    checked, folder, kept = open_run(recipe, overrides)
    folder.check(checked)
    first_rank = os.environ.get("RANK", "0") == "0"
    with check_inputs(checked) as collector, kept_for_training() as cards:
        if kept and first_rank:
            print(f"{folder.path} goes on with its own settings: its {'; '.join(kept)}.", file=sys.stderr)
        if checked.trainer.vllm.starts_own:
            find_vllm()
        with working("loading torch", first_rank):  # bad input has been refused by now
            from pokecoord_rl.train.run.stages import train

        with Progress(folder) as progress:
            train(checked, collector, cards, progress.update)
    return folder.path
