"""`pokecoord report` and `pokecoord replay`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError, nearest

app = typer.Typer()


@app.command()
def report(
    folders: Annotated[list[Path], Argument(help="The folders of evaluations or of training runs.")],
    out: Annotated[Path | None, Option(help="An .html file. Default: one in the first folder.")] = None,
    battles: Annotated[int, Option(min=1, help="The most that the viewer holds. Figures use them all.")] = 4000,
) -> None:
    """Write results, curves and a battle viewer of one or several runs, in one offline file."""
    from pokecoord_rl.report.page import write_joint_report, write_report

    if out and out.suffix != ".html":
        raise PokecoordError(f"--out must end in .html, and {out.name} does not.")
    written = write_joint_report(folders, battles, out) if folders[1:] else write_report(folders[0], battles, out)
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

    if out.exists():
        raise PokecoordError(f"{out} already exists. Choose another --out.")
    arms = {each.arm: each for each in read_episodes(folder) if (each.draw, each.side) == (draw, side)}
    if not arms:
        raise PokecoordError(f"{folder} has no battle of draw {draw}, side {side}.")
    if arm is None and len(arms) > 1:
        raise PokecoordError(f"{folder} has several arms. Give --arm, one of {', '.join(arms)}.")
    if arm is not None and arm not in arms:
        raise PokecoordError(f"{folder} has no arm {arm!r}. {nearest(arm, arms)}")
    out.write_text(showdown_replay(arms[arm or next(iter(arms))]), encoding="utf-8")
    typer.echo(f"Wrote {out}")
