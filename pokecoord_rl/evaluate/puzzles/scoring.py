"""Coordination puzzles: positions where the best pair of choices beats what the seats would pick alone."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, TypedDict

import numpy as np
import orjson

from pokecoord_rl.base.config import Settings, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_text
from pokecoord_rl.base.progress import progress_bar, working
from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.evaluate import stats
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.specs import Roster, Spec
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Dictated, Lineup, commands_at, play
from pokecoord_rl.sim.forks import Fork, Playout, score
from pokecoord_rl.sim.install import SHOWDOWN_VERSION
from pokecoord_rl.sim.value import FIRST, NEWEST, read_value_model
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types.rules import Mode, TeamRules

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.jsonl"))}
TURNS = 2
Worth = Literal["hp-margin", "win-chance"]
"""Of a pair of choices: the HP margin after `TURNS` turns, or the value model's chance of winning after one."""
_JUDGING_LUCKS = 8
Choices = dict[str, str]


class Puzzle(Settings):
    format_version: Literal[1] = 1
    showdown_version: str = SHOWDOWN_VERSION
    stream: Literal["puzzle", "train-puzzle"]
    seed: int
    draw: int
    side: int
    inputs: list[str]
    """The choices that lead from the draw's opening to the position."""
    foes: Choices
    best: Choices
    alone: Choices
    worth: Worth = "hp-margin"
    value_model: str = FIRST
    """The one that it was mined by also scores it. Puzzles from before there was a second do not name it."""

    def input_log(self, worker: Worker) -> list[str]:
        return Draw(self.stream, self.seed, self.draw).inputs(worker, self.side) + self.inputs


def values(
    worker: Worker,
    inputs: Sequence[str],
    side: int,
    versions: Sequence[Mapping[str, str]],
    luck: str,
    lucks: int,
    turns: int | None = TURNS,
    worth: Worth = "hp-margin",
    value_model: str = NEWEST,
) -> np.ndarray:
    """[version, luck]. `luck` names the stream, so that each stage can have fresh luck."""
    seeds = [showdown_seed(inputs[0], len(inputs), luck, n) for n in range(lucks)]
    playout = Playout(turns) if worth == "hp-margin" else Playout(1, "all-round", read_value_model(value_model))
    (standings,) = score(worker, inputs, [Fork(len(inputs), versions, seeds, playout)])
    endings = ([standing.seen_from(side) for standing in version] for version in standings)
    return np.array([[each.hp_margin if worth == "hp-margin" else each.win_chance for each in own] for own in endings])


def read_puzzles(path: Path) -> list[Puzzle]:
    try:
        lines = [orjson.loads(line) for line in read_text(path, 100_000_000).splitlines() if line.strip()]
    except orjson.JSONDecodeError:
        raise PokecoordError(f"{path} is not a file of puzzles, one JSON object a line.") from None
    puzzles = [validate(Puzzle, line) for line in lines]
    if len(puzzles) < 2:
        raise PokecoordError(f"{path} holds fewer than two puzzles.")
    if others := {puzzle.showdown_version for puzzle in puzzles} - {SHOWDOWN_VERSION}:
        raise PokecoordError(f"{path} was mined on Showdown {min(others)}, not {SHOWDOWN_VERSION}.")
    if len({puzzle.worth for puzzle in puzzles}) > 1:
        raise PokecoordError(f"{path} mixes puzzles scored by HP margin with ones scored by the chance of winning.")
    if len({puzzle.value_model for puzzle in puzzles if puzzle.worth == "win-chance"}) > 1:
        raise PokecoordError(f"{path} mixes puzzles that were mined by different value models.")
    return puzzles


def read_training_puzzles(path: Path) -> list[Puzzle]:
    puzzles = read_puzzles(path)
    if any(puzzle.stream != "train-puzzle" for puzzle in puzzles):
        raise PokecoordError(f"{path} holds evaluation puzzles. Mine others with `pokecoord puzzles mine`.")
    return puzzles


class ModeRegret(TypedDict):
    mode: str
    puzzles: int
    regret: float
    ci95: list[float]
    invalid_reply_rate: float | None


def score_team(
    puzzles: Sequence[Puzzle], team: Spec, partner: Spec, modes: Sequence[Mode], concurrency: int = 32
) -> list[ModeRegret]:
    """Regret by mode: the best pair's value less that of the team's pair, on luck that mining never saw."""
    roster = Roster(concurrency)
    with working("Starting the players"):
        lineups = [Lineup(roster.player(team), roster.player(partner), TeamRules(mode)) for mode in modes]
    regrets = np.zeros((len(puzzles), 1 + len(modes)))
    invalid: list[list[bool]] = [[] for _ in modes]

    async def solve(number: int) -> None:
        puzzle = puzzles[number]
        inputs, pairs = puzzle.input_log(worker), [puzzle.best, puzzle.alone]
        seed, foes = Draw(puzzle.stream, puzzle.seed, puzzle.draw).derive("calls"), Dictated(lambda _: puzzle.foes)
        for lineup, errors in zip(lineups, invalid, strict=True):
            episode = await play(
                Battle(worker, inputs),
                puzzle.side,
                lineup,
                foes,
                seed,
                until=lambda now: len(now.sim.inputs) > len(inputs),
            )
            pairs.append(commands_at(episode.input_log, len(inputs)))
            errors += [call.error is not None for call in episode.calls]
        versions = [pair | puzzle.foes for pair in pairs]
        worth = values(
            worker, inputs, puzzle.side, versions, "judge", _JUDGING_LUCKS, TURNS, puzzle.worth, puzzle.value_model
        )
        regrets[number] = (worth[0] - worth[1:]).mean(axis=1)
        advance()

    with Worker() as worker, progress_bar(len(puzzles), 0, lambda: "puzzles") as advance:
        asyncio.run(collect(range(len(puzzles)), solve, concurrency))
    estimates = [stats.mean_estimate(column, bound=2.0) for column in regrets.T]
    rates = [None, *map(fmean, invalid)]
    return [
        {"mode": mode, "puzzles": len(puzzles), "regret": each.mean, "ci95": each.ci95, "invalid_reply_rate": rate}
        for mode, each, rate in zip(["each alone", *modes], estimates, rates, strict=True)
    ]
