"""`pokecoord review` and `pokecoord ceiling`: the yardsticks that a team is held against."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def review(
    folder: Annotated[Path, Argument(help="A finished study.")],
    battles: Annotated[int | None, Option(help="Only each arm's first battles.")] = None,
    value_model: Annotated[str, Option(help="builtin, or a file from `pokecoord value fit`.")] = "builtin",
) -> None:
    """Find the best plan at each of a run's decisions, and what the team lost by its own. No model is asked."""
    from pokecoord_rl.evaluate.review.run import review_study
    from pokecoord_rl.report.yardsticks import print_review

    print_review(review_study(folder, battles, value_model))


@app.command()
def ceiling(
    out: Annotated[Path, Option(help="For ceiling.json and the runs that are played.")],
    sight: Annotated[list[str] | None, Option(help="Default: full, field, blind and split. Repeatable.")] = None,
    battles: Annotated[int, Option(help="For each sight and condition.")] = 400,
    seed: int = 0,
) -> None:
    """Measure what talk gives bot:search: heard, muted, announced only, and central."""
    from typing import get_args

    from pokecoord_rl.base.config import validate
    from pokecoord_rl.evaluate.ceiling import measure_ceiling
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.game.settings import Sight
    from pokecoord_rl.report.yardsticks import print_ceiling

    keys = {"team": "bot:search", "battles": battles, "seed": seed}
    studies = [validate(Study, keys | {"sight": name}) for name in sight or get_args(Sight)]
    print_ceiling(measure_ceiling(out, [study.sight for study in studies if study.sight], battles, seed))
