"""`pokecoord report` and `pokecoord replay`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.errors import PokecoordError, nearest

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[Path, Argument(help="The folder of an evaluation or of a training run.")],
    battles: Annotated[int, Option(min=1, help="The most that the viewer holds. Figures use them all.")] = 4000,
) -> None:
    """Write report.html in a run's folder: results, curves and a battle viewer, in one offline file."""
    from pokecoord_rl.report.page import write_report

    typer.echo(f"Wrote {write_report(folder, battles)}")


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
