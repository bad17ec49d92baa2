"""`pokecoord dashboard`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError

app = typer.Typer()


@app.command()
def dashboard(
    run: Annotated[Path, Argument(help="A training run's folder, which names the project and the opponents.")],
    entity: Annotated[str | None, Option(envvar="WANDB_ENTITY", help="Default: your account's.")] = None,
) -> None:
    """Create the W&B dashboard for a run's project. Needs internet and `wandb login`."""
    import wandb

    from pokecoord_rl.report.wandb import dashboard as wandb_dashboard
    from pokecoord_rl.report.wandb.mirror import has_account
    from pokecoord_rl.train.run.folder import RunFolder

    folder = RunFolder(run)
    folder.recipe()
    try:
        if not has_account():
            raise PokecoordError(f"Run `wandb login` first. `pokecoord report {run}` needs no account.")
        typer.echo(wandb_dashboard.dashboard(folder, entity or wandb.Api().default_entity).save().url)
    except wandb.Error as error:
        raise PokecoordError(f"W&B did not take the dashboard: {error}") from None
