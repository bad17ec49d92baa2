"""`pokecoord leaderboard`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli.study import (
    Concurrency,
    Constrained,
    Extra,
    Hints,
    MaxTokens,
    Temperature,
    Thinking,
    Workers,
    given,
    sampling_flags,
)

app = typer.Typer()


@app.command()
def leaderboard(
    runs: Annotated[list[Path] | None, Argument(help="Folders of finished runs to read, or folders of those.")] = None,
    player: Annotated[list[str] | None, Option(help="Enters the round robin. Repeatable.")] = None,
    ladder: Annotated[bool, Option("--ladder", help="Enters the built-in bots, from random to search.")] = False,
    out: Annotated[Path | None, Option(help="For leaderboard.json and the runs that are played.")] = None,
    suite: Annotated[str | None, Option(help="standard-v1 (400 battles a pairing; default) or quick-v1 (100).")] = None,
    mode: Annotated[str | None, Option(help="Of both teams. Default free-chat, or that of the runs.")] = None,
    cross_play: Annotated[bool, Option(help="Also play every two players as partners.")] = True,
    hints: Hints = None,
    temperature: Temperature = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    constrained: Constrained = None,
    extra: Extra = None,
    concurrency: Concurrency = None,
    workers: Workers = None,
) -> None:
    """Play or read a round robin: ratings, and who plays well with whom."""
    from pokecoord_rl.base.config import with_overrides
    from pokecoord_rl.base.files import write_json
    from pokecoord_rl.evaluate.leaderboard.board import LEADERBOARD, read_leaderboard
    from pokecoord_rl.evaluate.leaderboard.ladder import LADDER, ladder_board
    from pokecoord_rl.evaluate.leaderboard.round_robin import play_round_robin
    from pokecoord_rl.report.tables import print_leaderboard
    from pokecoord_rl.report.yardsticks import print_ladder

    player = [*(player or ()), *(LADDER if ladder else ())]
    flags = given(concurrency=concurrency, workers=workers, **{"style.hints": hints})
    flags |= sampling_flags(temperature, max_tokens, thinking, extra, constrained)
    if bool(runs) == bool(player):
        raise PokecoordError("Give either folders of runs to read, or --player for each player of a round robin.")
    if player:
        if out is None:
            raise PokecoordError("A round robin needs --out.")
        settings = with_overrides({"modes": [mode or "free-chat"]}, flags)
        runs = play_round_robin(player, out, suite or "standard-v1", settings, cross_play=cross_play)
    elif flags:
        raise PokecoordError("Finished runs keep their settings. When reading, give only --mode, --suite and --out.")
    board = read_leaderboard(runs or [], mode)
    if suite not in (None, board["suite"]):
        raise PokecoordError(f"These runs are on {board['suite'] or 'draws of their own'}, not on {suite}.")
    if out:
        out.mkdir(parents=True, exist_ok=True)
        write_json(out / LEADERBOARD, board)
    print_leaderboard(board)
    if not set(LADDER) <= board["players"].keys():
        print_ladder(ladder_board())
