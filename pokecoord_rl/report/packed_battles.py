"""The battles that a page holds. Each is compressed alone, so that the browser unpacks only the one on show."""

import zlib
from base64 import b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from pokecoord_rl.report.story import story
from pokecoord_rl.rollout.records import Record, read_records


@dataclass
class PackedBattles:
    catalogue: list[dict[str, Any]] = field(default_factory=list)
    """For each evaluation, its label and its battles by arm. A battle's `id` is its place in `packed`."""
    packed: list[str] = field(default_factory=list)

    def _pack(self, record: Record) -> dict[str, Any]:
        self.packed.append(b64encode(zlib.compress(orjson.dumps(story(record)))).decode())
        return {"id": len(self.packed) - 1} | {key: record[key] for key in ("draw", "side", "result", "turns")}

    def add_battle(self, record: Record) -> None:
        self.catalogue.append({"label": "", "arms": {record["arm"]: {"played": 1, "battles": [self._pack(record)]}}})

    def add_evaluation(self, label: str, folder: Path, room: int) -> None:
        """Arms share the room equally. Each keeps its first draws, whatever their result, and at least one battle."""
        played = defaultdict(list)
        for record in read_records(folder):
            played[record["arm"]].append((record["draw"], record["side"]))
        share = max(1, room // max(1, len(played)))
        kept: dict[str, dict[tuple[int, int], Any]] = {
            arm: dict.fromkeys(sorted(played[arm])[:share]) for arm in sorted(played)
        }
        for record in read_records(folder):
            if (key := (record["draw"], record["side"])) in kept.get(record["arm"], ()):
                kept[record["arm"]][key] = self._pack(record)
        arms = {arm: {"played": len(played[arm]), "battles": list(kept[arm].values())} for arm in kept}
        self.catalogue.append({"label": label, "arms": arms})
