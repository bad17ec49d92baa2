"""A progress bar for a trainer, in place of the dictionaries that transformers prints."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from transformers import PrinterCallback, TrainerCallback

from pokecoord_rl.base.progress import progress_bar


class StepBar(TrainerCallback, ExitStack):
    """It gives way at each checkpoint, since an evaluation has a bar of its own."""

    def __init__(self, trainer: Any, title: str) -> None:
        ExitStack.__init__(self)
        self._title = title
        self._began: float | None = None
        self._advance: Callable[[], None] | None = None
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(self)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._advance is None:
            self._began = self._began or time.monotonic()
            show = state.is_world_process_zero
            bar = progress_bar(state.max_steps, state.global_step, lambda: self._title, show, self._began)
            self._advance = self.enter_context(bar)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        assert self._advance
        self._advance()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._advance = None
        self.close()
