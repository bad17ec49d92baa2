"""The commands that give a result its scale: ratings, the ceiling of talk, and puzzles."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.flags import (
    MODES,
    PLAYERS,
    SIGHTS,
    Concurrency,
    Constrained,
    Extra,
    Hints,
    MaxTokens,
    Partner,
    Seed,
    Temperature,
    Thinking,
    ValueModel,
    Workers,
    given,
    require_new,
    sampling_flags,
)

app = typer.Typer()
puzzles = typer.Typer(help="Score a team on one-turn puzzles, or mine new ones.", no_args_is_help=True)
app.add_typer(puzzles, name="puzzles")


@app.command()
def leaderboard(
    runs: Annotated[list[Path] | None, Argument(help="Folders of finished runs to read, or folders of those.")] = None,
    config: Annotated[
        Path | None, Option(help="A board file, where each player has its own settings. Flags override it.")
    ] = None,
    player: Annotated[list[str] | None, Option(help="Enters the round robin. Repeatable.")] = None,
    ladder: Annotated[bool, Option("--ladder", help="Enters the built-in bots, from random to search.")] = False,
    out: Annotated[
        Path | None, Option(help="For the page, the figures and the runs. Default with --config: runs/FILE'S NAME.")
    ] = None,
    suite: Annotated[str | None, Option(help="standard-v1 (default; 400 battles each), quick-v1 or smoke-v1.")] = None,
    mode: Annotated[str | None, Option(help=f"Of both teams: {MODES} Default free-chat, or that of the runs.")] = None,
    sight: Annotated[str | None, Option(help=f"Of both teams: {SIGHTS} Default full.")] = None,
    cross_play: Annotated[
        bool | None, Option(help="Also play every two players as partners, in both seatings. Default on.")
    ] = None,
    talk_value: Annotated[bool | None, Option(help="Also play each player muted. Default on.")] = None,
    hints: Hints = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    constrained: Constrained = None,
    extra: Extra = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
) -> None:
    """Rate players in a round robin, and as partners.

    It plays the pairings of a board file or of each --player, or reads finished runs.
    """
    from pokecoord_rl.base.config import read_recipe, validate, with_overrides
    from pokecoord_rl.base.files import write_json
    from pokecoord_rl.base.progress import working
    from pokecoord_rl.evaluate.leaderboard.board import read_leaderboard
    from pokecoord_rl.evaluate.leaderboard.ladder import LADDER, ladder_board
    from pokecoord_rl.evaluate.leaderboard.pairings import LEADERBOARD, PAGE
    from pokecoord_rl.evaluate.leaderboard.round_robin import play_round_robin
    from pokecoord_rl.evaluate.leaderboard.settings import Entry, Tournament
    from pokecoord_rl.report.leaderboard.page import leaderboard_page
    from pokecoord_rl.report.leaderboard.terminal import print_ladder, print_leaderboard
    from pokecoord_rl.report.rendering import write_page

    entries = [Entry(player=name) for name in [*(player or ()), *(LADDER if ladder else ())]]
    flags = given(sight=sight, concurrency=concurrency, workers=workers, **{"style.hints": hints})
    flags |= sampling_flags(temperature, max_tokens, thinking, extra, constrained)
    if bool(runs) == bool(entries or config):
        raise PokecoordError("Give either folders of runs to read, or the players, by --config or --player.")
    if not runs:
        flags |= given(suite=suite, mode=mode, cross_play=cross_play, talk_value=talk_value)
        tournament = validate(Tournament, with_overrides(read_recipe(config, Tournament) if config else {}, flags))
        out = out or (config and Path("runs", config.stem))
        if out is None:
            raise PokecoordError("A round robin needs --out.")
        runs = play_round_robin(tournament.model_copy(update={"players": tournament.players + entries}), out)
    elif flags:
        raise PokecoordError("Finished runs keep their settings. When reading, give only --mode, --suite and --out.")
    with working("Rating the players"):
        board = read_leaderboard(runs, mode)
    if suite not in (None, board["suite"]):
        raise PokecoordError(f"These runs are on {board['suite'] or 'draws of their own'}, not on {suite}.")
    print_leaderboard(board)
    on_board = {each["spec"] for each in board["players"].values()}
    if board["settings"]["sight"] == "full" and not set(LADDER) <= on_board:
        print_ladder(ladder_board())
    if out:
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / LEADERBOARD, board)
        write_page(leaderboard_page(board), out / PAGE)
        typer.echo(f"Wrote {out / PAGE}")


@app.command()
def ceiling(
    out: Annotated[Path, Option(help="For ceiling.json and the runs that are played.")],
    sight: Annotated[list[str] | None, Option(help=f"{SIGHTS} Repeatable. Default: all.")] = None,
    battles: Annotated[int, Option(help="For each sight and condition.")] = 400,
    seed: Seed = 0,
) -> None:
    """Measure the most that talk gives a strong team.

    bot:search plays heard, muted, with its choices announced only, and in central.
    """
    from typing import get_args

    from pokecoord_rl.base.config import validate
    from pokecoord_rl.evaluate.ceiling import measure_ceiling
    from pokecoord_rl.evaluate.study.settings import Study
    from pokecoord_rl.report.yardsticks import print_ceiling
    from pokecoord_rl.types import rules

    keys = {"team": "bot:search", "battles": battles, "seed": seed}
    studies = [validate(Study, keys | {"sight": name}) for name in sight or get_args(rules.Sight)]
    print_ceiling(measure_ceiling(out, [study.sight for study in studies if study.sight], battles, seed))


@puzzles.command()
def score(
    team: Annotated[str, Option(help=PLAYERS)],
    partner: Partner = None,
    mode: Annotated[list[str] | None, Option(help=f"{MODES} Repeatable. Default free-chat.")] = None,
    suite: Annotated[str, Option(help="coordination-v2, coordination-v1, or a file of puzzles.")] = "coordination-v2",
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
    seed: Seed = 0,
    held_out: Annotated[bool, Option("--held-out", help="For evaluation; training refuses these.")] = False,
    win_chance: Annotated[bool, Option("--win-chance", help="Score by --value-model, not by HP margin.")] = False,
    value_model: ValueModel = "builtin-v2",
) -> None:
    """Find puzzles, by default for a training recipe's `starts`."""
    from itertools import islice

    from pokecoord_rl.base.progress import progress_bar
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
        with progress_bar(count, 0, lambda: "puzzles") as advance:
            for puzzle in islice(found, count):
                print(puzzle.model_dump_json(), file=lines)
                advance()
    typer.echo(f"Wrote {out}")


@puzzles.command()
def horizons(positions: Annotated[int, Option(min=2)] = 100, seed: Seed = 0) -> None:
    """Check how well forks of each length rank options.

    They are held against long playouts.
    """
    from pokecoord_rl.base.progress import progress_bar
    from pokecoord_rl.evaluate.puzzles.horizons import check_horizons
    from pokecoord_rl.report.tables import print_rows
    from pokecoord_rl.sim.worker import Worker

    with Worker() as worker, progress_bar(positions, 0, lambda: "positions") as advance:
        rows = check_horizons(worker, positions, seed, advance)
    print_rows(rows)
