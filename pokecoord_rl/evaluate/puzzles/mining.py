"""Finds coordination puzzles in battles between bots."""

import asyncio
import itertools
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.stats import sem

from pokecoord_rl.evaluate.puzzles.scoring import Choices, Puzzle, Worth, values
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.players.bots import hardest_hit, hardest_hit_with_tera
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Dictated, play
from pokecoord_rl.sim.value import BUILTIN, NEWEST
from pokecoord_rl.sim.worker import Worker

CLEAR_GAPS: dict[Worth, float] = {"hp-margin": 0.04, "win-chance": 0.05}
"""The first is about a quarter of one Pokémon."""
_SHORTLIST = 4
_SEARCH_LUCKS = 2
_CONFIRMING_LUCKS = 12


class Position(NamedTuple):
    inputs: list[str]
    side: int
    options: dict[str, list[str]]
    """By seat, the commands that the simulator accepts."""
    habits: Choices
    """What the bot chooses in each of the four seats."""


def positions(worker: Worker, draw: Draw, after_tera: bool = False) -> list[Position]:
    """The turns of one battle at which both seats of the team have a choice."""
    side, found, habit = draw.number % 2, [], hardest_hit_with_tera if after_tera else hardest_hit
    battle = Battle(worker, draw.inputs(worker, side))

    def habits(state: TalkState) -> Choices:
        return {seat: habit(battle.accepted(view)).command for seat, view in state.views.items()}

    async def note(ours: TalkState, theirs: TalkState) -> TalkState:
        views = [battle.accepted(view) for view in ours.views.values()]
        ours.dictate(habits(ours))
        too_early = after_tera and any(option.tera for view in views for option in view.options)
        if not too_early and sum("active" in view.request and len(view.options) > 1 for view in views) == 2:
            options = {view.seat: [option.command for option in view.options] for view in views}
            found.append(Position(list(battle.sim.inputs), side, options, ours.commands | theirs.commands))
        return ours

    asyncio.run(play(battle, side, Dictated(habits), Dictated(habits), 0, brancher=note))
    return found


def _best_and_alone(worker: Worker, position: Position, measure: Worth, model: str) -> tuple[Choices, Choices] | None:
    """Alone, a seat looks ahead just as far, but expects its partner to play by script."""
    gap, habits = CLEAR_GAPS[measure], position.habits
    if measure == "win-chance":  # its script also uses Tera, support moves and switches
        habits = {seat: command for seat, command in habits.items() if seat not in position.options}

    def worth(pairs: list[Choices], luck: str, lucks: int) -> np.ndarray:
        versions = [habits | pair for pair in pairs]
        return values(worker, position.inputs, position.side, versions, luck, lucks, worth=measure, value_model=model)

    singles = [{seat: command} for seat, commands in position.options.items() for command in commands]
    ranked = [singles[n] for n in (-worth(singles, "alone", _SEARCH_LUCKS).mean(axis=1)).argsort(kind="stable")]
    shortlists = [[single for single in ranked if seat in single][:_SHORTLIST] for seat in position.options]
    # The search for a pair shares the luck of the search alone, so a pair cannot win just by being better informed.
    pairs = [first | second for first, second in itertools.product(*shortlists)]
    found = worth(pairs, "alone", _SEARCH_LUCKS).mean(axis=1)
    best, alone = pairs[found.argmax()], pairs[0]
    if found.max() - found[0] < gap:
        return None
    confirmed = worth([best, alone], "confirm", _CONFIRMING_LUCKS)
    gaps = confirmed[0] - confirmed[1]
    return (best, alone) if gaps.mean() >= gap and gaps.mean() > 2.2 * sem(gaps) else None


def mine(
    worker: Worker,
    stream: Literal["puzzle", "train-puzzle"],
    seed: int,
    worth: Worth = "hp-margin",
    model: str = NEWEST,
) -> Iterator[Puzzle]:
    """At most one from a draw, so that puzzles are independent."""
    model = NEWEST if model == BUILTIN else model  # a puzzle outlasts what `builtin` stands for
    for number in itertools.count():
        draw = Draw(stream, seed, number)
        opening = len(draw.inputs(worker, number % 2))
        # Tera so often pays that a team that merely used it would seem to solve the puzzle.
        for position in positions(worker, draw, after_tera=worth == "win-chance"):
            if pairs := _best_and_alone(worker, position, worth, model):
                foes = {seat: command for seat, command in position.habits.items() if seat not in position.options}
                where: dict[str, Any] = {"stream": stream, "seed": seed, "draw": number, "side": position.side}
                where |= {"value_model": model} if worth == "win-chance" else {}
                yield Puzzle(
                    **where, inputs=position.inputs[opening:], foes=foes, best=pairs[0], alone=pairs[1], worth=worth
                )
                break
