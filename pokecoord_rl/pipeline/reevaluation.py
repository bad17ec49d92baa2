"""Plays a run's checkpoints on its fixed, held-out draws."""

import time
from pathlib import Path

from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.pipeline.folder import RunFolder
from pokecoord_rl.pipeline.recipe import Recipe

_POLL_SECONDS = 5


def pending_studies(folder: RunFolder, recipe: Recipe, step: int) -> dict[Path, Study]:
    settings = recipe.evaluation
    studies = {
        folder.evaluation(step, opponent): Study(
            team=f"hf:{folder.checkpoint(step).resolve()}",
            opponent=opponent,
            modes=[recipe.mode],
            announce=recipe.announce,
            teams=Path(recipe.teams) if recipe.teams else None,
            battles=settings.battles,
            seed=settings.seed,
            sampling={} if settings.temperature is None else {"temperature": settings.temperature},
            concurrency=settings.concurrency,
        )
        for opponent in (settings.opponents if settings.battles else ())
    }
    return {out: study for out, study in studies.items() if not (out / "summary.json").exists()}


def evaluate_checkpoints(folder: RunFolder, watch: bool) -> None:
    """From disk. With `watch`, goes on with new checkpoints until the run's last."""
    while watch and not folder.steps():
        time.sleep(_POLL_SECONDS)
    while True:
        finished, recipe = folder.finished, folder.recipe()
        for step in folder.steps():
            for out, study in pending_studies(folder, recipe, step).items():
                run_study(study, out)
        if finished or not watch:
            return
        time.sleep(_POLL_SECONDS)
