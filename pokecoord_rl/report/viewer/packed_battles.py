"""The battles that a page holds. Each is compressed alone, so that the browser unpacks only the one on show."""

import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import orjson

from pokecoord_rl.evaluate.review.decisions import Reviewed
from pokecoord_rl.evaluate.review.messages import MessageWorth, read_worths
from pokecoord_rl.evaluate.review.run import read_reviews
from pokecoord_rl.evaluate.review.stored import key_of
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.report.viewer.story import search_text, story
from pokecoord_rl.rollout.records import read_episodes, read_records, result_name
from pokecoord_rl.train.run.folder import Evaluated
from pokecoord_rl.types import Episode

VIEWER_BATTLES, MEGABYTES = 4000, 40.0
"""The most that a report's viewer holds by default."""


def evaluation_label(each: Evaluated) -> str:
    return f"step {each.step} {each.matchup}"


class Room(NamedTuple):
    battles: int
    megabytes: float

    def shared_by(self, evaluations: int) -> "Room":
        return Room(self.battles // evaluations, self.megabytes / evaluations)


class _Packed(NamedTuple):
    text: str
    facts: dict[str, Any]

    @classmethod
    def of(cls, episode: Episode, review: Sequence[Reviewed] = (), worths: Sequence[MessageWorth] = ()) -> "_Packed":
        facts = {"draw": episode.draw, "side": episode.side, "result": result_name(episode), "turns": episode.turns}
        text = b64encode(zlib.compress(orjson.dumps(story(episode, review, worths)))).decode()
        return cls(text, {"text": search_text(episode)} | facts)

    @property
    def megabytes(self) -> float:
        return (len(self.text) + len(orjson.dumps(self.facts))) / 1e6


@dataclass
class PackedBattles:
    catalogue: list[dict[str, Any]] = field(default_factory=list)
    """For each evaluation, its label, a name for its draws, and its battles by arm.

    A battle's `id` is its place in `packed`.
    """
    packed: list[str] = field(default_factory=list)
    _held: set[tuple[str, Key]] = field(default_factory=set)

    def address(self, label: str, episode: Episode, turn: int) -> str:
        """Of a turn in the page. It is empty if the battle is not held."""
        place = {"evaluation": label, "arm": episode.arm, "battle": f"{episode.draw}-{episode.side}", "turn": turn}
        return f"#{urlencode(place)}" if (label, key_of(episode)) in self._held else ""

    def _add(self, battle: _Packed) -> dict[str, Any]:
        self.packed.append(battle.text)
        return {"id": len(self.packed) - 1} | battle.facts

    def add_battle(self, episode: Episode) -> None:
        self.catalogue.append(
            {
                "label": "",
                "draws": "",
                "arms": {episode.arm: {"played": 1, "battles": [self._add(_Packed.of(episode))]}},
            }
        )

    def add_evaluation(self, label: str, folder: Path, room: Room, draws: str = "") -> None:
        """All arms keep the same first draws, whatever their result, and at least one battle."""
        keys = [Key(record["draw"], record["side"], record["arm"]) for record in read_records(folder)]
        played = Counter(key.arm for key in keys)
        places = sorted({key[:2] for key in keys})[: max(1, room.battles // max(1, len(played)))]
        kept: dict[tuple[int, int], dict[str, _Packed]] = {place: {} for place in places}
        reviews, worths, megabytes = read_reviews(folder), read_worths(folder), 0.0
        for episode in read_episodes(folder):
            if (place := (episode.draw, episode.side)) in kept:
                key = key_of(episode)
                battle = kept[place][episode.arm] = _Packed.of(episode, reviews.get(key, ()), worths.get(key, ()))
                megabytes += battle.megabytes
                while megabytes > room.megabytes and len(kept) > 1:
                    megabytes -= sum(each.megabytes for each in kept.popitem()[1].values())
        arms = {
            arm: {"played": played[arm], "battles": [self._add(own[arm]) for own in kept.values() if arm in own]}
            for arm in sorted(played)
        }
        self._held |= {(label, Key(*place, arm)) for place, own in kept.items() for arm in own}
        self.catalogue.append({"label": label, "draws": draws, "arms": arms})
