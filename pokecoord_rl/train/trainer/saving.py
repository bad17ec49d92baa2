"""Turns a checkpoint that cannot be written into an error that names it."""

from pathlib import Path
from typing import Any

from pokecoord_rl.base.files import writing


class NamesFailedWrites:
    """For a subclass of transformers' Trainer. On a full disk torch raises RuntimeError, and tokenizers Exception."""

    def save_model(self: Any, output_dir: str, _internal_call: bool = False) -> None:
        with writing(Path(output_dir), Exception):
            super().save_model(output_dir, _internal_call)  # type: ignore[misc]

    def _save_checkpoint(self: Any, *arguments: Any, **options: Any) -> None:
        with writing(Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}", RuntimeError):
            super()._save_checkpoint(*arguments, **options)  # type: ignore[misc]
