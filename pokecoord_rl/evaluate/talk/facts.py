"""Whether what a message states is so, by the simulator, which knows the hidden sets."""

from collections.abc import Iterator, Sequence

from pokecoord_rl.evaluate.talk.acts import Act
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types.position import PARTNER, SIDES, side_of


def verdicts(worker: Worker, inputs: Sequence[str], seat: str, acts: Sequence[Act]) -> Iterator[bool]:
    """For each stated fact that can be checked in the position that `inputs` lead to."""
    left, right = SIDES[1 - side_of(seat)]
    seats = {"speaker": seat, "partner": PARTNER[seat], "left": left, "right": right}
    for act in acts:
        if act.fact == "faster" and act.subject and act.target and act.subject != act.target:
            lead = worker.call("speedLead", inputs=inputs, one=seats[act.subject], other=seats[act.target])
            yield from [] if lead is None else [lead > 0]
        elif act.fact and act.fact != "faster" and act.move and act.target:
            found = worker.call("matchup", inputs=inputs, seat=seat, attack=act.move, target=seats[act.target])
            yield from [] if found is None else [act.fact in found]
