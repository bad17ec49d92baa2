"""`pokecoord value`: the model that gives an unfinished fork its chance of winning."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.flags import (
    Seed,
    ValueModel,
    require_new,
)

app = typer.Typer()
value = typer.Typer(help="Fit or judge the value model, which scores forks.", no_args_is_help=True)
app.add_typer(value, name="value")

T = TypeVar("T")


def _counted(items: Iterable[T], advance: Callable[[], None]) -> Iterator[T]:
    for item in items:
        yield item
        advance()


@value.command()
def fit(
    out: Annotated[Path, Option(help="A new JSON file, for a recipe's `reward.value_model`.")],
    records: Annotated[list[Path] | None, Option(help="A study to fit on, in place of scripts. Repeatable.")] = None,
    battles: Annotated[int, Option(min=120, max=1_000_000, help="How many the script plays.")] = 30_000,
    seed: Seed = 0,
) -> None:
    """Fit a value model on the results of battles.

    It is checked on a held-out fifth of them.
    """
    from pokecoord_rl.base.files import write_json
    from pokecoord_rl.base.progress import progress_bar
    from pokecoord_rl.report.tables import print_rows, say
    from pokecoord_rl.rl.value.battles import first_battles, randomised_battles, recorded_battles
    from pokecoord_rl.rl.value.fit import fit_value_model
    from pokecoord_rl.sim.worker import Worker

    require_new(out)
    with Worker() as worker, progress_bar(None if records else battles, 0, lambda: "battles") as advance:
        played = recorded_battles(worker, records) if records else randomised_battles(worker, battles, seed)
        fitted = fit_value_model(
            _counted(played, advance), "recorded battles" if records else f"randomised battles, seed {seed}"
        )
    write_json(out, fitted.model.model_copy(update={"first_battles": first_battles(records or ())}).model_dump())
    say(f"Fitted on {fitted.model.fitted_on}. On {fitted.held_out_battles} others:")
    print_rows([row._asdict() for row in fitted.losses])
    print_rows([row._asdict() for row in fitted.calibration])


@value.command()
def judge(
    value_model: ValueModel = "builtin",
    battles: Annotated[int, Option(min=0, max=1_000_000, help="For each score, two per draw. 0 skips them.")] = 200,
    lucks: Annotated[int, Option(min=1, max=1000)] = 2,
    positions: Annotated[int, Option(min=0, max=1_000_000, help="To try each change in. 0 skips them.")] = 1000,
    beside: Annotated[str | None, Option(help="Another model, whose predicted effects are shown too.")] = None,
    seed: Seed = 0,
) -> None:
    """Judge a value model by intervention and by play.

    Predicted effects are set beside played ones, and teams play that greedily follow each fork score.
    """
    from pokecoord_rl.base.progress import progress_bar
    from pokecoord_rl.report.tables import print_rows, say
    from pokecoord_rl.rl.value.greedy import judge_by_play, usual_playouts
    from pokecoord_rl.rl.value.interventions import effects, trials
    from pokecoord_rl.sim.value import read_value_model
    from pokecoord_rl.sim.worker import Worker

    if battles % 2:
        raise PokecoordError(f"Each draw is played from both sides, so give an even number, such as {battles + 1}.")
    if not battles and not positions:
        raise PokecoordError("With --battles 0 and --positions 0 there is nothing to judge. Raise one of them.")
    names = [value_model, beside] if beside else [value_model]
    models = [read_value_model(name) for name in names]
    playouts = usual_playouts(models[0])
    with Worker() as worker:
        if positions:
            with progress_bar(positions, 0, lambda: "positions") as advance:
                found = trials(worker, models, positions, seed, advance=advance)
            for place, name in enumerate(names):
                say(f"What a change adds to the chance of winning, as {name} predicts and as played to the end:")
                print_rows([row._asdict() | {"sign": row.sign} for row in effects(found, place)])
        if battles:
            with progress_bar(battles * len(playouts), 0, lambda: "battles") as advance:
                judged = judge_by_play(worker, playouts, battles, lucks, seed, advance)
            say("Wins against bot:max-damage of a team that always takes the option that a score rates highest:")
            print_rows([row._asdict() for row in judged])
