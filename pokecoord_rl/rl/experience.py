"""What play hands to the trainer."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from pokecoord_rl.rl.rows import Sample


@dataclass
class Experience:
    """What one rank has for one optimiser step. The trainer reads the samples, and passes the rest on to the logs."""

    samples: list[Sample] = field(default_factory=list)
    spare: list[Sample] = field(default_factory=list)
    """Of the first comparison that was skipped. With no samples, the trainer holds these against the sampler."""
    draws: list[int] = field(default_factory=list)
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    collaboration: Counter[str] = field(default_factory=Counter)
    episodes: list[bytes] = field(default_factory=list)
    """For each draw, its episodes as lines of records."""

    def add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.sums[name] += amount

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole.samples += part.samples
            whole.spare = whole.spare or part.spare
            whole.draws += part.draws
            whole.add(**part.sums)
            whole.collaboration.update(part.collaboration)
            whole.episodes += part.episodes
        return whole
