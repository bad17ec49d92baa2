"""The stretches of tokens that a model has lately read, kept so that it need not read them again."""

from bisect import bisect_left, insort
from collections import OrderedDict, defaultdict
from typing import NamedTuple

from pokecoord_rl.inference.chat import shared_length
from pokecoord_rl.inference.local.kv_cache import Segment
from pokecoord_rl.inference.local.other_weights import OtherWeights

TOKEN_BYTES = 4


class Key(NamedTuple):
    weights: OtherWeights | None
    start: int
    ids: bytes
    """All tokens up to the segment's end, packed."""


class SegmentCache:
    """Forgets first what was used least lately."""

    def __init__(self) -> None:
        self._segments: OrderedDict[Key, Segment] = OrderedDict()
        self._sorted: dict[OtherWeights | None, list[Key]] = defaultdict(list)
        self._bytes = self._limit = 0

    def limit_to(self, limit: int) -> None:
        self._limit = limit
        while self._bytes > limit:
            key, segment = self._segments.popitem(last=False)
            keys = self._sorted[key.weights]
            del keys[bisect_left(keys, key)]
            self._bytes -= segment.bytes

    def keep(self, key: Key, segment: Segment) -> None:
        if key not in self._segments:
            self._segments[key] = segment
            insort(self._sorted[key.weights], key)
            self._bytes += segment.bytes
        self.limit_to(self._limit)

    def get(self, key: Key) -> Segment | None:
        if key in self._segments:
            self._segments.move_to_end(key)
        return self._segments.get(key)

    def beginning_of(self, key: Key) -> Segment | None:
        """As much of a missing segment as a kept one shares. The last token is left to read, for its logits."""
        keys = self._sorted[key.weights]
        place = bisect_left(keys, key)
        neighbours = keys[max(0, place - 1) : place + 1]
        usable = (other for other in neighbours if other.start == key.start and not self._segments[other].recurrent)
        shared, nearest = max(((shared_length(key.ids[:-1], other.ids), other) for other in usable), default=(0, key))
        length = shared // TOKEN_BYTES - key.start
        return self._segments[nearest].as_past(length) if length > 0 else None
