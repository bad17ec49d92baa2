"""The machine's NVIDIA cards, found without torch so that they can be shared out before it starts."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

_VISIBLE = "CUDA_VISIBLE_DEVICES"


class Card(NamedTuple):
    number: str
    name: str
    driver: str


def installed_cards() -> list[Card]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,name,driver_version", "--format=csv,noheader"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [Card(*fields) for line in lines if len(fields := line.split(", ")) == len(Card._fields)]


class Shares(NamedTuple):
    """Of the visible cards."""

    training: list[str]
    sampling: list[str]

    @property
    def shared(self) -> bool:
        return bool(self.training) and self.training == self.sampling


def share_out(ranks: int) -> Shares:
    """Each rank takes a card. A sampler gets those that are left, or else shares theirs."""
    listed = os.environ.get(_VISIBLE)
    cards = [card.number for card in installed_cards()] if listed is None else list(filter(None, listed.split(",")))
    training, left = cards[:ranks], cards[ranks:] or cards
    return Shares(training, left[: 1 << len(left).bit_length() >> 1])  # attention heads are split by a power of two


@contextmanager
def kept_for_training() -> Iterator[Shares]:
    """Hides the other cards from this process: transformers would spread one rank over all that it sees."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get("WORLD_SIZE") or 1)
    shares, before = share_out(ranks), os.environ.get(_VISIBLE)
    if shares.training:
        os.environ[_VISIBLE] = ",".join(shares.training)
    try:
        yield shares
    finally:
        os.environ.pop(_VISIBLE, None)
        os.environ.update({} if before is None else {_VISIBLE: before})
