"""`pokecoord puzzles`: one-turn tests of coordination."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.study import (
    PLAYERS,
    Concurrency,
    Constrained,
    Extra,
    Hints,
    MaxTokens,
    Temperature,
    Thinking,
    given,
    sampling_flags,
)

app = typer.Typer()
puzzles = typer.Typer(help="Score a team on coordination puzzles, or mine new ones.", no_args_is_help=True)
app.add_typer(puzzles, name="puzzles")


def require_new(path: Path | None) -> None:
    if path and path.exists():
        raise PokecoordError(f"{path} exists already. Choose another --out.")
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)


@puzzles.command()
def score(
    team: Annotated[str, Option(help=PLAYERS)],
    partner: Annotated[str | None, Option(help="Another player for the second seat.")] = None,
    mode: Annotated[list[str] | None, Option(help="Default free-chat. Repeatable.")] = None,
    suite: Annotated[str, Option(help="coordination-v1, coordination-v2, or a file of puzzles.")] = "coordination-v1",
    count: Annotated[int | None, Option(min=2, help="Only the first puzzles.")] = None,
    out: Annotated[Path | None, Option(help="Also write the result to this JSON file.")] = None,
    hints: Hints = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    constrained: Constrained = None,
    extra: Extra = None,
    concurrency: Concurrency = None,
) -> None:
    """Give a team's regret by mode, at one turn a puzzle."""
    from pokecoord_rl.base.config import validate, with_overrides
    from pokecoord_rl.base.files import write_json
    from pokecoord_rl.evaluate.puzzles.scoring import SUITES, read_puzzles, score_team
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.players.specs import parse_spec
    from pokecoord_rl.report.tables import print_rows

    require_new(out)
    flags = given(
        team=team, partner=partner, modes=mode or ["free-chat"], concurrency=concurrency, **{"style.hints": hints}
    )
    study = validate(
        Study, with_overrides({}, flags | sampling_flags(temperature, max_tokens, thinking, extra, constrained))
    )
    first, second = (parse_spec(spec, study.style, study.sampling) for spec in (team, partner or team))
    chosen = read_puzzles(SUITES.get(suite, Path(suite)))[:count]
    results = score_team(chosen, first, second, study.modes, study.concurrency)
    print_rows(results)
    if out:
        write_json(out, {"suite": suite, "team": first.identity(), "partner": second.identity(), "results": results})


@puzzles.command()
def mine(
    out: Annotated[Path, Option(help="A new file. Each puzzle is written as it is found.")],
    count: Annotated[int, Option(min=2)] = 500,
    seed: int = 0,
    held_out: Annotated[bool, Option("--held-out", help="For evaluation; training refuses these.")] = False,
    win_chance: Annotated[bool, Option("--win-chance", help="Score by the value model, not by HP margin.")] = False,
    value_model: Annotated[str, Option(help="With --win-chance: builtin-v2, builtin-v1 or a file.")] = "builtin-v2",
) -> None:
    """Find puzzles, by default for a training recipe's `starts`."""
    from itertools import islice

    from rich.progress import track

    from pokecoord_rl.evaluate.puzzles import mining as puzzle_mining
    from pokecoord_rl.sim.worker import Worker

    require_new(out)
    with Worker() as worker, out.open("w", encoding="utf-8", buffering=1) as lines:
        found = puzzle_mining.mine(
            worker,
            "puzzle" if held_out else "train-puzzle",
            seed,
            "win-chance" if win_chance else "hp-margin",
            value_model,
        )
        for puzzle in track(islice(found, count), "Mining", count):
            print(puzzle.model_dump_json(), file=lines)


@puzzles.command()
def horizons(positions: Annotated[int, Option(min=2)] = 100, seed: int = 0) -> None:
    """Check how well forks of each length rank options, against long playouts."""
    from pokecoord_rl.evaluate.puzzles.horizons import check_horizons
    from pokecoord_rl.report.tables import print_rows
    from pokecoord_rl.sim.worker import Worker

    with Worker() as worker:
        print_rows(check_horizons(worker, positions, seed))
