"""A battle in the simulator, with the views of its seats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

from pokecoord_rl.game.settings import MAX_TURNS
from pokecoord_rl.game.state.options import list_options
from pokecoord_rl.game.state.tracker import Tracker
from pokecoord_rl.game.state.view import Viewer
from pokecoord_rl.sim.forks import Ending, Standing
from pokecoord_rl.sim.worker import SEATS, Worker
from pokecoord_rl.types.position import SIDES, View
from pokecoord_rl.types.rules import Sight

Result = Literal["win", "loss", "tie"]
_OPENING_LINES = 1 + len(SEATS)
_DOUBTS = {"maybeTrapped", "maybeDisabled", "maybeLocked"}


class Battle:
    """The inputs so far decide everything else, so they are an exact snapshot that any worker can restore."""

    def __init__(self, worker: Worker, inputs: Sequence[str], max_turns: int = MAX_TURNS) -> None:
        self._max_turns = max_turns
        self.sim = worker.open(inputs[:_OPENING_LINES])
        self.tracker = Tracker()
        self._viewer = Viewer(self.tracker, self.sim.requests)
        if len(inputs) > _OPENING_LINES:
            self.sim.close()
            self.sim = worker.open(inputs)
        self._catch_up(0)

    def _catch_up(self, position: int) -> None:
        self.tracker.read(self.sim.log[position:])
        self._viewer.move_on(self.sim.requests)

    @property
    def turn(self) -> int:
        return min(self.tracker.turn, self._max_turns)

    @property
    def ended(self) -> bool:
        return self.sim.ended

    @property
    def capped(self) -> bool:
        """Whether the turn cap ended it."""
        return self.sim.inputs[-1] == ">forcetie"

    def result(self, side: int) -> Result:
        return "tie" if self.sim.winner is None else "win" if self.sim.winner == side else "loss"

    def margin(self, side: int) -> float:
        """The side's share of its HP left, less the foes' share: from -1 to 1."""
        return -self.sim.margin if side else self.sim.margin

    def ending(self, side: int) -> Ending:
        winner = self.sim.winner
        chance = None if not self.ended else 0.5 if winner is None else 1 - winner
        return Standing(winner, self.sim.margin, chance, self.ended).seen_from(side)

    def views(self, side: int, sight: Sight) -> list[View]:
        """Of the side's seats that have to choose now."""
        asked = (seat for seat in SIDES[side] if "wait" not in self.sim.requests[seat])
        return [self._viewer.view(seat, sight) for seat in asked]

    def refusal(self, view: View, commands: Sequence[str]) -> View | None:
        """The corrected view if a hidden effect forbids the last of a seat's attempts."""
        active = self.sim.requests[view.seat].get("active")
        if not active or _DOUBTS.isdisjoint(active[0]):
            return None
        request = self.sim.check(view.seat, commands)
        return (
            replace(view, request=request, options=list_options(view.seat, request, view.present)) if request else None
        )

    def accepted(self, view: View) -> View:
        """The view without the options that a hidden effect forbids. It is for forks: a seat finds out by trying."""
        tried: list[str] = []
        for option in view.options:
            if option in view.options and (corrected := self.refusal(view, [*tried, option.command])):
                view, tried = corrected, [*tried, option.command]
        return view

    def step(self, commands: Mapping[str, str]) -> None:
        position = len(self.sim.log)
        self.sim.step(commands)
        if self.tracker.turn == self._max_turns and f"|turn|{self._max_turns + 1}" in self.sim.log[position:]:
            self.sim.tie()
        self._catch_up(position)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sim.close()
