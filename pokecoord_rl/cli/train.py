"""`pokecoord train`, and the commands that work on its folders."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()

Config = Annotated[Path, Option(help="A YAML recipe. Any of its keys can follow as `--KEY VALUE`.")]
WITH_OVERRIDES = {"allow_extra_args": True, "ignore_unknown_options": True}


@app.command(context_settings=WITH_OVERRIDES)
def train(
    context: typer.Context,
    config: Config,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the recipe, show a prompt and estimate costs.")] = False,
    gpus: Annotated[int, Option(min=1, help="For --dry-run: the training GPUs in all.")] = 1,
    zero: Annotated[int, Option(min=0, max=3, help="For --dry-run: the ZeRO stage.")] = 0,
) -> None:
    """Train a team by GRPO with LoRA, and re-evaluate its checkpoints. The same command resumes."""
    from pokecoord_rl.config import parse_overrides
    from pokecoord_rl.pipeline.checks import check_inputs
    from pokecoord_rl.pipeline.folder import RunFolder
    from pokecoord_rl.pipeline.recipe import load_recipe
    from pokecoord_rl.report.training import Progress, print_outcome

    recipe = load_recipe(config, parse_overrides(context.args))
    folder = RunFolder(recipe.output_dir)
    recipe = folder.continued(recipe)
    folder.check(recipe)
    with check_inputs(recipe) as collector:
        if dry_run:
            from pokecoord_rl.pipeline.dry_run import estimate
            from pokecoord_rl.report.training import print_dry_run

            print_dry_run(estimate(recipe, collector, gpus, zero))
            return
        from pokecoord_rl.pipeline import run

        with Progress(folder) as progress:
            run.train(recipe, collector, progress.update)
    if os.environ.get("RANK", "0") == "0":
        print_outcome(folder)


@app.command("eval-checkpoints")
def evaluate_checkpoints(
    run: Annotated[Path, Argument(help="A training run's folder.")],
    watch: Annotated[bool, Option("--watch", help="Wait for new checkpoints until the run's last.")] = False,
) -> None:
    """Evaluate the checkpoints of a run that have no result yet."""
    from pokecoord_rl.pipeline import reevaluation
    from pokecoord_rl.pipeline.folder import RunFolder
    from pokecoord_rl.report.training import Progress, print_outcome

    folder = RunFolder(run)
    reevaluation.evaluate_checkpoints(folder, watch)
    with Progress(folder) as progress:
        progress.catch_up()
    print_outcome(folder)
