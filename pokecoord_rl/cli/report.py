"""The commands that show results: the report, a paper's tables and figures, exports and W&B."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.cli.flags import (
    Folders,
    require_new,
)

app = typer.Typer()


@app.command()
def report(
    folders: Folders,
    out: Annotated[Path | None, Option(help="An .html file. Default: one in the first folder.")] = None,
    battles: Annotated[int, Option(min=1, help="The most that the viewer holds. Figures use them all.")] = 4000,
    megabytes: Annotated[float, Option(min=0, help="The most that the viewer's battles may weigh.")] = 40,
) -> None:
    """Write one offline page: results, curves and battles.

    Several folders share one page.
    """
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.report.page import write_joint_report, write_report

    if out and out.suffix != ".html":
        raise PokecoordError(f"--out must end in .html, and {out.name} does not.")
    with working("Writing the report"):
        limits = battles, out, megabytes
        written = write_joint_report(folders, *limits) if folders[1:] else write_report(folders[0], *limits)
    typer.echo(f"Wrote {written}")


@app.command()
def replay(
    folder: Annotated[Path, Argument(help="An evaluation's folder, or a battles.jsonl.")],
    out: Annotated[Path, Option(help="A new .html file.")],
    draw: int = 0,
    side: Annotated[int, Option(min=0, max=1)] = 0,
    arm: Annotated[str | None, Option(help="Needed when the run has several.")] = None,
) -> None:
    """Export one battle as a Showdown replay."""
    from pokecoord_rl.report.showdown import showdown_replay
    from pokecoord_rl.rollout.records import read_episodes

    arms = {each.arm: each for each in read_episodes(folder) if (each.draw, each.side) == (draw, side)}
    if not arms:
        raise PokecoordError(f"{folder} has no battle of draw {draw}, side {side}.")
    if arm is None and len(arms) > 1:
        raise PokecoordError(f"{folder} has several arms. Give --arm, one of {', '.join(arms)}.")
    if arm is not None and arm not in arms:
        raise PokecoordError(f"{folder} has no arm {arm!r}. {nearest(arm, arms)}")
    require_new(out)
    out.write_text(showdown_replay(arms[arm or next(iter(arms))]), encoding="utf-8")
    typer.echo(f"Wrote {out}")


@app.command()
def table(folders: Folders, format: Literal["markdown", "latex", "csv"] = "markdown") -> None:
    """Print a paper's tables of wins, in Markdown, LaTeX or CSV.

    They have each mode against the max-damage bot, each team against other teams, and the paired differences. Runs
    that differ only in their seed share a row.
    """
    from pokecoord_rl.report.paper.tables import tables
    from pokecoord_rl.report.runs import require_evaluations

    typer.echo(tables(require_evaluations(folders), format))


@app.command()
def plot(
    folders: Folders,
    out: Annotated[Path, Option(help="A .pdf, .svg or .png file.")],
    kind: Annotated[
        list[str] | None,
        Option(help="wins, tokens, learning, reward, talk or talk-value. Repeatable. Default: all that apply."),
    ] = None,
) -> None:
    """Draw a paper's figures: wins, tokens, learning and talk.

    Runs that differ only in their seed share a curve, which is named by the settings in which the others differ.
    """
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.report.paper import figures

    with working("Drawing"):
        figures.plot(folders, out, kind or ())
    typer.echo(f"Wrote {out}")


@app.command()
def export(
    folder: Annotated[Path, Argument(help="A study, or a training run, whose evaluations are taken.")],
    out: Annotated[Path | None, Option(help="Default: `export` in the run's folder.")] = None,
    format: Literal["csv", "parquet"] = "csv",
    only_wins: Annotated[bool, Option("--only-wins", help="Make the chat data from won battles alone.")] = False,
) -> None:
    """Write battles, calls and messages as tidy tables.

    A study's calls are also written as chat data for TRL's SFTTrainer.
    """
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.report.paper import export

    home = folder if folder.is_dir() else folder.parent
    with working("Exporting"):
        written = export.export(folder, out or home / "export", format, only_wins)
    for path in written.files:
        typer.echo(f"Wrote {path}")
    for note in written.notes:
        typer.echo(note)


@app.command()
def dashboard(
    run: Annotated[Path, Argument(help="A training run's folder, which names the project and the opponents.")],
    entity: Annotated[str | None, Option(envvar="WANDB_ENTITY", help="Default: your account's.")] = None,
) -> None:
    """Create the W&B dashboard for a run's project.

    It needs internet and `wandb login`.
    """
    import wandb

    from pokecoord_rl.report.wandb import dashboard as wandb_dashboard
    from pokecoord_rl.report.wandb.mirror import has_account, place_of
    from pokecoord_rl.train.run.folder import RunFolder

    folder = RunFolder(run)
    place = place_of(folder)
    try:
        if not has_account():
            raise PokecoordError(f"Run `wandb login` first. `pokecoord report {run}` needs no account.")
        entity = entity or place.get("entity") or wandb.Api().default_entity
        typer.echo(wandb_dashboard.dashboard(folder, entity).save().url)
    except wandb.Error as error:
        raise PokecoordError(f"W&B did not take the dashboard: {error}") from None
