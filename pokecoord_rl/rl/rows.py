"""From sampled calls to training rows. Calls that share a prefix share a row, in which it is computed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pokecoord_rl.inference.chat import shared_length
from pokecoord_rl.types import Tokens


class Sample(NamedTuple):
    tokens: Tokens
    advantage: float
    place: int = 0
    """0 if the team's first seat sampled it, and 1 if the second did."""


@dataclass
class Row:
    """A tree of tokens, depth first: token j is in the past of token i if j <= i < ends[j]."""

    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    # One entry for each sampled token. Nothing else has a loss.
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    advantages: list[float] = field(default_factory=list)
    # One entry for each sample, in the order of its tokens above.
    lengths: list[int] = field(default_factory=list)
    grammars: list[str | None] = field(default_factory=list)

    @property
    def branches(self) -> bool:
        return self.positions[-1] != len(self.ids) - 1


class Merging(NamedTuple):
    max_tokens: int
    width: int | None
    """The model's, if its layers can keep the branches of a row apart."""

    def pays(self, row: int, shared: int, previous: int, length: int) -> bool:
        new = length - shared
        if shared == previous and row == previous:
            return True
        if self.width is None or (new and row + new > self.max_tokens):
            return False
        # A token costs about as much as attending to six times the model's width in other tokens.
        token = 6 * self.width
        return new * (token + 2 * row + new) < length * (token + length)


_OPEN = 1 << 30


def build_rows(samples: Iterable[Sample], merging: Merging) -> list[Row]:
    rows: list[Row] = []
    previous: tuple[int, ...] = ()
    path: list[int] = []
    # Sorted sequences are the leaves of their prefix tree, depth first.
    for ids, sample in sorted(((s.tokens.prompt + s.tokens.completion[:-1], s) for s in samples), key=lambda p: p[0]):
        shared = shared_length(previous, ids)
        if not rows or not merging.pays(len(rows[-1].ids), shared, len(previous), len(ids)):
            rows.append(Row())
            shared, path = 0, []
        row, start = rows[-1], len(rows[-1].ids)
        for left_behind in path[shared:]:
            row.ends[left_behind] = start
        path[shared:] = range(start, start + len(ids) - shared)
        row.ids += ids[shared:]
        row.positions += range(shared, len(ids))
        row.ends += [_OPEN] * (len(ids) - shared)
        row.sources += path[len(sample.tokens.prompt) - 1 :]
        row.targets += sample.tokens.completion
        row.logprobs += sample.tokens.logprobs
        row.advantages += [sample.advantage] * len(sample.tokens.completion)
        row.lengths.append(len(sample.tokens.completion))
        row.grammars.append(sample.tokens.grammar)
        previous = ids
    return rows


def bucket(rows: Sequence[Row], max_tokens: int) -> list[list[Row]]:
    """Rows of like length together, at most `max_tokens` with padding. A longer row goes alone."""
    buckets: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: -len(row.ids)):
        if not buckets or (len(buckets[-1]) + 1) * len(buckets[-1][0].ids) > max_tokens:
            buckets.append([])
        buckets[-1].append(row)
    return buckets
