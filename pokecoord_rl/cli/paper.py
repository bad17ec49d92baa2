"""`pokecoord table`, `pokecoord plot` and `pokecoord export`."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError, nearest

app = typer.Typer()

Folders = Annotated[list[Path], Argument(help="Finished studies, or training runs.")]


@app.command()
def table(folders: Folders, format: Literal["markdown", "latex", "csv"] = "markdown") -> None:
    """Print the wins of each mode against the max-damage bot, and of each team against other teams."""
    from pokecoord_rl.report.paper.runs import require_evaluations
    from pokecoord_rl.report.paper.tables import tables

    typer.echo(tables(require_evaluations(folders), format))


@app.command()
def plot(
    folders: Folders,
    out: Annotated[Path, Option(help="A .pdf, .svg or .png file.")],
    kind: Annotated[
        list[str] | None, Option(help="wins, tokens, learning or reward. Repeatable. Default: all that apply.")
    ] = None,
) -> None:
    """Draw wins by mode, wins against tokens, and learning curves over seeds."""
    from pokecoord_rl.report.paper import figures

    kinds: Any = kind or []
    if unknown := [each for each in kinds if each not in get_args(figures.Kind)]:
        raise PokecoordError(f"Unknown --kind {unknown[0]!r}. {nearest(unknown[0], get_args(figures.Kind))}")
    figures.plot(folders, out, kinds)
    typer.echo(f"Wrote {out}")


@app.command()
def export(
    folder: Annotated[Path, Argument(help="A study, or a training run, whose evaluations are taken.")],
    out: Annotated[Path | None, Option(help="Default: `export` in the run's folder.")] = None,
    format: Literal["csv", "parquet"] = "csv",
    only_wins: Annotated[bool, Option("--only-wins", help="Make the chat data from won battles alone.")] = False,
) -> None:
    """Write battles, calls and messages as tidy tables, and chat data for TRL's SFTTrainer."""
    from pokecoord_rl.report.paper import export

    home = folder if folder.is_dir() else folder.parent
    for path in export.export(folder, out or home / "export", format, only_wins):
        typer.echo(f"Wrote {path}")
