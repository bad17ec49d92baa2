"""The machine's NVIDIA cards, found without torch so that they can be shared out before it starts."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_VISIBLE = "CUDA_VISIBLE_DEVICES"


class Card(NamedTuple):
    number: str
    name: str
    driver: str


def _query(*names: str) -> list[list[str]]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={','.join(names)}", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [fields for line in lines if len(fields := line.split(", ")) == len(names)]


def installed_cards() -> list[Card]:
    return [Card(*fields) for fields in _query("index", "name", "driver_version")]


def visible_cards() -> list[str]:
    listed = os.environ.get(_VISIBLE)
    return [card.number for card in installed_cards()] if listed is None else list(filter(None, listed.split(",")))


def card_bytes(cards: Sequence[str]) -> int | None:
    """The memory of the smallest of them, if the driver tells it. For a slice of a card, it does not."""
    sizes = {
        name: int(mebibytes) << 20
        for *names, mebibytes in _query("index", "uuid", "memory.total")
        for name in names
        if mebibytes.isdigit()
    }
    return min((sizes.get(card, 0) for card in cards), default=0) or None


class Shares(NamedTuple):
    """Of the visible cards."""

    training: list[str]
    sampling: list[str]

    @property
    def shared(self) -> bool:
        return bool(self.training) and self.training == self.sampling


def share_out(ranks: int) -> Shares:
    """Each rank takes a card. A sampler gets those that are left, or else shares theirs."""
    cards = visible_cards()
    training, left = cards[:ranks], cards[ranks:] or cards
    return Shares(training, left[: 1 << len(left).bit_length() >> 1])  # attention heads are split by a power of two


_kept = ContextVar[Shares | None]("kept", default=None)


def sampling_cards() -> list[str]:
    """Those that the run under way has left to its server. Outside a run, a server has the whole machine."""
    return shares.sampling if (shares := _kept.get()) else visible_cards()


@contextmanager
def kept_for_training() -> Iterator[Shares]:
    """Hides the other cards from this process: transformers would spread one rank over all that it sees."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get("WORLD_SIZE") or 1)
    shares, before = share_out(ranks), os.environ.get(_VISIBLE)
    if shares.training:
        os.environ[_VISIBLE] = ",".join(shares.training)
    kept = _kept.set(shares)
    try:
        yield shares
    finally:
        _kept.reset(kept)
        os.environ.pop(_VISIBLE, None)
        os.environ.update({} if before is None else {_VISIBLE: before})
