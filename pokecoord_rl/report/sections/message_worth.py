"""What `pokecoord review --messages` found: each arm's mean, and the messages that helped and misled most."""

from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.evaluate.review.messages import ArmWorth, read_arm_worths, read_worths
from pokecoord_rl.evaluate.review.stored import key_of
from pokecoord_rl.report.viewer.packed_battles import PackedBattles
from pokecoord_rl.report.viewer.story import choice_text
from pokecoord_rl.report.viewer.terms import explanations
from pokecoord_rl.rollout.records import read_episodes

_LISTED = 5


class Difference(NamedTuple):
    seat: str
    heard: str
    unheard: str


class Listed(NamedTuple):
    worth: float
    seat: str
    arrived: str
    place: str
    address: str
    differences: list[Difference]


class MessageSection(NamedTuple):
    label: str
    """Of the evaluation, as the viewer has it."""
    results: list[ArmWorth]
    helped: list[Listed]
    misled: list[Listed]
    whole: bool
    """Whether the lists were drawn from every reviewed battle. They keep to those that the viewer holds."""

    @property
    def terms(self) -> list[str]:
        listed = [*self.helped, *self.misled]
        choices = (choice for each in listed for _, *both in each.differences for choice in both)
        return explanations([*(each.arrived for each in listed), *choices])


def message_section(label: str, folder: Path, viewer: PackedBattles) -> MessageSection | None:
    if not (worths := read_worths(folder)):
        return None
    listed, whole = [], True
    for episode in (each for each in read_episodes(folder) if key_of(each) in worths):
        if not viewer.address(label, episode, 1):
            whole = False
            continue
        calls = episode.calls
        for place, worth, unheard in (each for each in worths[key_of(episode)] if each.worth):
            call = calls[place]
            chosen = {each.seat: choice_text(each) for each in calls if each.at == call.at and each.option}
            differences = [Difference(seat, chosen.get(seat, ""), other) for seat, other in unheard.items()]
            where = f"{episode.arm}, draw {episode.draw}, side {episode.side}, turn {call.turn}"
            address = viewer.address(label, episode, call.turn)
            listed.append(Listed(worth, call.seat, call.delivered or "", where, address, differences))
    listed.sort(key=lambda each: each.worth)
    helped, misled = [each for each in listed[::-1] if each.worth > 0], [each for each in listed if each.worth < 0]
    return MessageSection(label, read_arm_worths(folder), helped[:_LISTED], misled[:_LISTED], whole)
