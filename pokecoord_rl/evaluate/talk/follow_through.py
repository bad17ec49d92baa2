"""Holds a team's choices against its messages, as some reader understood them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pokecoord_rl.evaluate.talk.acts import Act, Reader, Reading, Scene, due
from pokecoord_rl.types import Call
from pokecoord_rl.types.position import PARTNER, SIDES, side_of


class _Standing(NamedTuple):
    """What a seat is held to, since the call at `place`."""

    acts: Sequence[Act]
    place: int


def scene_of(call: Call, calls: Sequence[Call], field: Mapping[str, str]) -> Scene:
    """`field` has the species by seat. A partner that was never asked could not have followed a request."""
    partner, (left, right) = PARTNER[call.seat], SIDES[1 - side_of(call.seat)]
    partners = next((other.moves for other in calls if other.seat == partner and other.moves), ())
    names = [field.get(seat, "") for seat in (call.seat, partner, left, right)]
    return Scene(names[0], call.moves, names[1], partners, *names[2:])


def talk_events(calls: Sequence[Call], field: Mapping[str, str], read: Reader) -> Iterator[str]:
    """A seat is held to its last plan and the last request to it, unless a message that was not read came after."""
    plans: dict[str, _Standing] = {}
    requests: dict[str, _Standing] = {}
    for place, call in enumerate(calls):
        if not call.message:
            continue
        scene, seat, partner = scene_of(call, calls, field), call.seat, PARTNER[call.seat]
        said = read(call.message, scene)
        heard: Reading = [] if call.delivered is None else read(call.delivered, scene)
        yield "messages_in_moves"
        yield from ["messages_read"] * (said is not None)
        if any(act.kind == "correction" for act in heard or ()):
            # The partner's proposals are what is corrected: its own plan, and its request to the speaker.
            proposed = {
                whom: held for whom, held in ((partner, plans.get(partner)), (seat, requests.get(seat))) if held
            }
            met = [_is_met(held._replace(place=place), whom, calls) for whom, held in proposed.items()]
            if any(each is not None for each in met):
                yield "corrections"
                yield from ["corrections_heeded"] * (False in met)
        for standing, whom, reading, acts in (
            (plans, seat, said, due(said, "plan")[-1:]),
            (requests, partner, heard, due(heard, "request")),
        ):
            if acts:
                standing[whom] = _Standing(acts, place)
            elif reading is None:
                standing.pop(whom, None)
    for standing, occasion, success in ((plans, "plans", "plans_kept"), (requests, "requests", "requests_followed")):
        for seat, held in standing.items():
            if (is_met := _is_met(held, seat, calls)) is not None:
                yield from [occasion] + [success] * is_met


def _is_met(held: _Standing, seat: str, calls: Sequence[Call]) -> bool | None:
    """None if the seat made no choice. One that the simulator refused still counts."""
    tried = [call for call in calls[held.place :] if call.seat == seat and call.option and not call.fallback]
    return any(all(act.is_met_by(call) for act in held.acts) for call in tried) if tried else None
