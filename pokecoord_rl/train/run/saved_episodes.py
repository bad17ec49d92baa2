"""The episodes that a run trained on, a file for each step, within a bound on disk."""

import re
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from pokecoord_rl.base.files import write_bytes
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.rollout.records import read_episodes, to_line
from pokecoord_rl.types import Episode


class SavedEpisodes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _file(self, step: int) -> Path:
        return self._folder / f"step-{step}.jsonl"

    def steps(self) -> list[int]:
        names = (re.fullmatch(r"step-(\d+)\.jsonl", path.name) for path in self._folder.glob("step-*"))
        return sorted(int(name[1]) for name in names if name)

    def read(self, step: int) -> list[Episode]:
        """Nothing if the step is not, or no longer, there."""
        return list(read_episodes(self._file(step))) if self._file(step).exists() else []

    def measure_again(self, step: int, metrics: OwnMetrics) -> list[Episode]:
        """Returns the step's episodes. Only whole battles were measured, and only they are again."""
        if episodes := self.read(step):
            for episode in episodes:
                episode.metrics = episode.metrics and metrics.measure(episode)
            write_bytes(self._file(step), b"".join(map(to_line, episodes)))
        return episodes

    def add(self, step: int, groups: Iterable[bytes], max_bytes: float) -> None:
        """The oldest steps make room. Of a step that is too large alone, the first groups are kept."""
        groups = list(groups)
        fitting = sum(total <= max_bytes for total in accumulate(map(len, groups)))
        if not (data := b"".join(groups[:fitting])):
            return
        self._folder.mkdir(exist_ok=True)
        write_bytes(self._file(step), data)
        room = max_bytes
        for older in reversed(self.steps()):
            room -= self._file(older).stat().st_size
            if room < 0:
                self._file(older).unlink()

    def drop_after(self, last_step: int) -> None:
        for step in self.steps():
            if step > last_step:
                self._file(step).unlink()
