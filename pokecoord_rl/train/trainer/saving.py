"""Writes a model under training: of one with adapters only those, and with an error that names what failed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from peft import PeftModel

from pokecoord_rl.base.files import share_weights, writing
from pokecoord_rl.inference.checkpoints import SEATS
from pokecoord_rl.train.trainer.adapter import trained_adapters


@contextmanager
def _gathered(model: Any) -> Iterator[None]:
    """Only ZeRO-3 shards weights. Under every other stage each rank has them whole."""
    if sharded := [weight for weight in model.parameters() if weight.requires_grad and hasattr(weight, "ds_id")]:
        from deepspeed import zero

        with zero.GatheredParameters(sharded):
            yield
    else:
        yield


def adapter_folders(model: Any, folder: Path) -> list[Path]:
    """Where each trained adapter is saved."""
    return [folder / seat for seat in SEATS] if len(trained_adapters(model)) > 1 else [folder]


class Saving:
    """For a subclass of transformers' Trainer. On a full disk torch raises RuntimeError, and tokenizers Exception.

    To save an adapter, the Trainer would copy the base model to main memory under ZeRO-2, and gather it under ZeRO-3.
    """

    def write_adapters(self: Any, folder: Path) -> None:
        """Every rank calls it, and the first writes."""
        with _gathered(self.model), writing(folder, Exception):
            if self.args.should_save:
                whole = {name: weight for name, weight in self.model.state_dict().items() if weight.numel()}
                homes = adapter_folders(self.model, folder)[0], folder  # peft puts a named one in its own subfolder
                for adapter, home in zip(trained_adapters(self.model), homes, strict=False):
                    self.model.save_pretrained(home, selected_adapters=[adapter], state_dict=whole)

    def save_model(self: Any, output_dir: str, _internal_call: bool = False) -> None:
        folder = Path(output_dir)
        if isinstance(self.model, PeftModel):
            self.write_adapters(folder)
            with writing(folder, Exception):
                for home in adapter_folders(self.model, folder) if self.args.should_save else ():
                    self.processing_class.save_pretrained(home)
        else:
            with writing(folder, Exception):
                super().save_model(output_dir, _internal_call)  # type: ignore[misc]
        if self.args.should_save:
            share_weights(folder)

    def _save_checkpoint(self: Any, *arguments: Any, **options: Any) -> None:
        with writing(Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}", RuntimeError):
            super()._save_checkpoint(*arguments, **options)  # type: ignore[misc]
