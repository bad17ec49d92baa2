"""The battles that a value model is fitted on: users' records, or scripted ones that are changed at random."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.evaluate.study.folder import training_run_of
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.records import read_records
from pokecoord_rl.sim.value import RecordedBattle
from pokecoord_rl.sim.worker import Worker

CHANGE_RATE = 0.4
"""The share of turns before which a random change of `env/changes.js` is tried."""
_RANDOM_SHARE = 0.05
_BATTLES_A_DRAW = 4
_TEAM_LINES = slice(1, 5)


class Positions(NamedTuple):
    """Of one battle, a row for each turn, for side 0."""

    teams: int
    """The same for battles between the same four teams."""
    names: Sequence[str]
    features: np.ndarray
    """An early and a late column for each name."""
    unchanged: np.ndarray
    """The features as the turn before left them, ahead of any random change."""
    margins: np.ndarray
    winner: int | None


def randomised_battles(worker: Worker, battles: int, seed: int) -> Iterator[Positions]:
    """Both sides play one script, and chance hands out statuses, boosts and the rest, so that none stands for skill."""
    for number, done in enumerate(range(0, battles, _BATTLES_A_DRAW)):
        draw = Draw("value", seed, number)
        inputs = draw.inputs(worker, 0)
        seeds = [showdown_seed(draw.derive("play", n)) for n in range(min(_BATTLES_A_DRAW, battles - done))]
        played = worker.call("randomised", inputs=inputs, seeds=seeds, rate=CHANGE_RATE, noise=_RANDOM_SHARE)
        yield from _positions(inputs, played)


def recorded_battles(worker: Worker, folders: Sequence[Path]) -> Iterator[Positions]:
    for folder in folders:
        if run := training_run_of(folder) or ((folder / "recipe.json").is_file() and folder):
            raise PokecoordError(
                f"The evaluations of {run} are on the draws that judge training, so no reward may be fitted on them. "
                "Record other battles with `pokecoord eval --team hf:CHECKPOINT --stream train`."
            )
    for folder in folders:
        for record in read_records(folder):
            yield from _positions(record["input_log"], worker.call("positions", inputs=record["input_log"]))


def first_battles(folders: Sequence[Path]) -> list[RecordedBattle]:
    return [min(battles) for folder in folders if (battles := list(battles_in(folder)))]


def battles_in(records: str | Path) -> Iterator[RecordedBattle]:
    return (RecordedBattle(each["draw"], each["side"], each["seed"]) for each in read_records(records))


def _positions(inputs: Sequence[str], played: Mapping[str, Any]) -> Iterator[Positions]:
    teams, names = derive(*inputs[_TEAM_LINES]), played["names"]
    for battle in played["battles"]:
        rows = np.array(battle["rows"], np.float32)
        unchanged = rows.copy()
        for turn, row in battle["unchanged"].items():
            unchanged[int(turn)] = row
        yield Positions(teams, names, _by_stage(rows), _by_stage(unchanged), rows[:, 0].copy(), battle["winner"])


def _by_stage(rows: np.ndarray) -> np.ndarray:
    early, leads = rows[:, 1:2], rows[:, 2:]
    return np.stack([leads * early, leads * (1 - early)], axis=2).reshape(len(rows), -1)
