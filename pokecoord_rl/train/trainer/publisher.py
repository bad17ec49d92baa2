"""Hands each version of the adapter to the vLLM servers, and makes sure that it takes effect there."""

import shutil
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.checkpoints import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from pokecoord_rl.inference.vllm.client import VllmServer

_LOUD_EFFECT = 0.05


class Publisher:
    """Runs on the first rank. The servers read `folder`, so they must share its file system."""

    def __init__(self, servers: Sequence[VllmServer], folder: Path, wrapped: bool, probe: Sequence[int]) -> None:
        """`wrapped`: the servers load the model through its multimodal class, whose modules have other names."""
        self._servers, self._folder, self._wrapped, self._probe = servers, folder, wrapped, probe
        # A server's prefix cache goes by name, so even a resumed run never uses one again.
        self._prefix = f"pokecoord-{uuid.uuid4().hex[:8]}"
        self._plain = [server.score(server.models()[0], probe) for server in servers]
        self._loaded: list[str] = []
        self._modules_checked = False
        shutil.rmtree(folder, ignore_errors=True)

    def publish(self, saved: Path, step: int, seat: str = "") -> str:
        """`seat` is the one whose own adapter this is. Returns its name on the servers."""
        name = "-".join(filter(None, (self._prefix, seat, str(step))))
        if name in self._loaded:
            return name
        weights = load_file(saved / ADAPTER_WEIGHTS)
        if self._wrapped:
            weights = {k.replace(".model.layers.", ".model.language_model.layers."): w for k, w in weights.items()}
        if not self._modules_checked:
            self._check_modules(saved, weights)
        effect = self._load(name, saved, weights)
        if effect == 0 and any(weight.any() for key, weight in weights.items() if "lora_B" in key):
            raise PokecoordError(f"The adapter of step {step} does not change what a vLLM server computes.")
        return name

    def _check_modules(self, saved: Path, weights: dict[str, torch.Tensor]) -> None:
        """A real update can hide in a server's rounding, so each kind of module is tried once with a loud one."""
        noise = torch.Generator().manual_seed(0)
        for module in sorted({key.split(".")[-3] for key in weights}):
            loud = {
                key: (torch.randn(weight.shape, generator=noise) * (key.split(".")[-3] == module)).to(weight.dtype)
                for key, weight in weights.items()
            }
            effect = self._load(f"{self._prefix}-{module}", saved, loud)
            self.keep_only(())
            if effect < _LOUD_EFFECT:
                raise PokecoordError(
                    f"A vLLM server loads the adapter but ignores its {module} modules. "
                    "Check that it serves this run's base model, or leave them out of lora.target_modules."
                )
        self._modules_checked = True

    def _load(self, name: str, saved: Path, weights: dict[str, torch.Tensor]) -> float:
        """Returns the largest change in a log-probability, on the server where that is smallest."""
        folder = self._folder / name
        folder.mkdir(parents=True)
        shutil.copy(saved / ADAPTER_CONFIG, folder)
        save_file(weights, folder / ADAPTER_WEIGHTS)
        for server in self._servers:
            server.load(name, folder)
        self._loaded.append(name)
        return min(
            max(abs(new - old) for new, old in zip(server.score(name, self._probe), plain, strict=True))
            for server, plain in zip(self._servers, self._plain, strict=True)
        )

    def keep_only(self, names: Collection[str]) -> None:
        for name in [name for name in self._loaded if name not in names]:
            for server in self._servers:
                server.unload(name)
            shutil.rmtree(self._folder / name)
            self._loaded.remove(name)
