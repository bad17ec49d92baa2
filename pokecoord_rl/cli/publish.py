"""The command that makes a checkpoint ready to be shared."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def publish(
    checkpoint: Annotated[Path, Argument(help="A checkpoint, or a training run for its last.")],
    out: Annotated[Path, Option(help="A new folder.")],
    merge: Annotated[bool, Option("--merge", help="Fold the adapter into its base model, in float32.")] = False,
    hub: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="Also upload it to the Hugging Face Hub, as private if new.")
    ] = None,
    study: Annotated[
        list[Path] | None, Option(help="A finished study of this checkpoint, for its results. Repeatable.")
    ] = None,
) -> None:
    """Write a checkpoint that stands alone, with a card.

    The folder holds no optimiser and no path of this machine. Its model card has the recipe, the prompt, the results
    and how to play it.
    """
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.report.publish import folder
    from pokecoord_rl.report.publish.hub import require_access, upload

    if hub is not None:
        require_access(hub)
    with working("Merging the adapter" if merge else "Copying the checkpoint"):
        origin = folder.publish(checkpoint, out, merge, hub, study or ())
    typer.echo(f"Wrote {out}. Its model card is README.md.")
    if not origin.measurements:
        typer.echo("The card has no results. `pokecoord eval` measures the checkpoint, and --study adds that run.")
    if hub:
        typer.echo(f"Uploaded to {upload(out, hub)}. A new repository stays private until you change its settings.")
