"""What play hands to the trainer."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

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
