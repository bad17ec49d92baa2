"""`pokecoord train`, and the commands that work on its folders."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pokecoord_rl.cli.flags import WITH_OVERRIDES, Metrics, System, Template, given

app = typer.Typer()

Config = Annotated[Path, Option(help="A YAML recipe. Any of its keys can follow as `--KEY VALUE`.")]


def _print_for_job(config: Path, overrides: dict[str, Any]) -> None:
    from pokecoord_rl.inference.checkpoints import CARD
    from pokecoord_rl.train.nano.settings import NANO
    from pokecoord_rl.train.run.folder import open_run
    from pokecoord_rl.train.run.serving import serving

    recipe, folder, _ = open_run(config, overrides)
    folder.check(recipe)
    base, flags = (NANO, []) if recipe.model == NANO else serving(recipe.model, recipe.game, recipe.trainer)
    typer.echo(f"stop_file={folder.stop_file}")
    typer.echo(f"last_card={folder.checkpoint(recipe.max_steps) / CARD}")
    typer.echo(f"base_model={base}")
    typer.echo(f"starts_vllm={'yes' * recipe.trainer.vllm.starts_own}")
    typer.echo(f"vllm_flags={' '.join(flags)}")


@app.command(context_settings=WITH_OVERRIDES)
def train(
    context: typer.Context,
    config: Config,
    system: System = None,
    template: Template = None,
    metric: Metrics = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the recipe, show a prompt and estimate costs.")] = False,
    gpus: Annotated[int, Option(min=1, help="For --dry-run: the training GPUs in all.")] = 1,
    nodes: Annotated[int, Option(min=1, help="For --dry-run: the nodes that they are on.")] = 1,
    card_gb: Annotated[float, Option(min=0.001, help="For --dry-run: a card's memory. A 40 GB A100 has 42.")] = 42,
    zero: Annotated[int, Option(min=0, max=3, help="For --dry-run: the ZeRO stage.")] = 0,
    for_job: Annotated[
        bool, Option("--for-job", help="Check the recipe, and print what a batch script needs as NAME=VALUE lines.")
    ] = False,
) -> None:
    """Train a team by GRPO with LoRA. Its checkpoints are evaluated, and the same command resumes."""
    from pokecoord_rl.base.config import parse_overrides
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.base.trial import trial_overrides
    from pokecoord_rl.cli.training import run_training
    from pokecoord_rl.report.training import print_dry_run, print_outcome
    from pokecoord_rl.train.run.checks import check_inputs
    from pokecoord_rl.train.run.folder import RunFolder, open_run
    from pokecoord_rl.train.run.recipe import RecipeKeys

    overrides = given(system=system, template=template, metrics=metric) | parse_overrides(context.args, RecipeKeys)
    overrides = trial_overrides(config, overrides, RecipeKeys)
    if for_job:
        _print_for_job(config, overrides)
        return
    if dry_run:
        recipe, run, _ = open_run(config, overrides)
        run.check(recipe)
        collector = check_inputs(recipe)
        with collector, working("playing scripted battles"):
            from pokecoord_rl.train.check.dry_run import estimate
            from pokecoord_rl.train.check.footprint import Hardware

            estimated = estimate(recipe, collector, Hardware(gpus, zero, nodes, card_gb * 1e9))
        print_dry_run(estimated)
        return
    folder = run_training(config, overrides)
    if os.environ.get("RANK", "0") == "0":
        print_outcome(RunFolder(folder))


@app.command(context_settings=WITH_OVERRIDES)
def check(context: typer.Context, config: Config) -> None:
    """Try a training recipe or a study where it will run. Exits with 0 only if it can run."""
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.report.tables import say
    from pokecoord_rl.train.check.run import check_recipe

    failed, first_rank = False, os.environ.get("RANK", "0") == "0"
    findings = check_recipe(config, context.args)
    while True:
        with working("checking", first_rank):  # it ends before each line, which a live display would send to stderr
            finding = next(findings, None)
        if finding is None:
            break
        failed |= finding.verdict == "failed"
        if first_rank or finding.verdict == "failed":
            say(f"{finding.verdict:8}{finding.subject}: {finding.text}")
    if failed:
        raise typer.Exit(1)


@app.command("eval-checkpoints")
def evaluate_checkpoints(
    run: Annotated[Path, Argument(help="A training run's folder.")],
    watch: Annotated[bool, Option("--watch", help="Wait for new checkpoints until the run's last.")] = False,
    step: Annotated[list[int] | None, Option(help="Only this checkpoint. Repeatable. Default: all of them.")] = None,
) -> None:
    """Evaluate the checkpoints of a run that have no result yet."""
    from pokecoord_rl.report.training import Progress, print_outcome
    from pokecoord_rl.train.run import reevaluation
    from pokecoord_rl.train.run.folder import RunFolder

    folder = RunFolder(run)
    reevaluation.evaluate_checkpoints(folder, watch, step or ())
    with Progress(folder) as progress:
        progress.catch_up()
    print_outcome(folder)
