"""The checks that take seconds: Node, the models' files, the driver, the kernels and the servers."""

import subprocess
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.gpus import installed_cards
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.inference.vllm.process import find_vllm
from pokecoord_rl.inference.vllm.room import recurrent_layers
from pokecoord_rl.sim.install import SHOWDOWN_VERSION, find_node, install
from pokecoord_rl.train.check.findings import Finding, attempt

_LEAST_DRIVERS = {12: 525, 13: 580}
"""By CUDA's major version."""
_HOPPER, _REFUSED_TRITON = 9, ("3.4", "3.7.1")
"""From the first of these and below the second, flash-linear-attention raises in the backward pass."""
_TELL_CUDA = "import torch; print(torch.version.cuda or '')"


def simulator() -> Finding:
    return attempt("Node", lambda: f"{find_node()}, with Showdown {SHOWDOWN_VERSION} in {install()}")


def weights(model: str) -> Finding:
    def found() -> str:
        return f"{model} {'is on this machine' if checkpoints.require_weights(model) else 'will be downloaded'}"

    return attempt("Model", found)


def _driver_for(program: str, cuda: str | None) -> str:
    if not (cards := installed_cards()):
        return f"There is no GPU, so {program} runs on the CPU"
    if not cuda:
        raise PokecoordError(
            f"There is an {cards[0].name}, but {program} is built for the CPU. Install its CUDA build."
        )
    least = _LEAST_DRIVERS.get(int(cuda.partition(".")[0]), 0)
    if int(cards[0].driver.partition(".")[0]) < least:
        raise PokecoordError(
            f"{program} is built for CUDA {cuda}, which needs driver {least} or newer, and this node has "
            f"{cards[0].driver}. Ask for nodes with a newer driver, or install a build for an older CUDA."
        )
    return f"{len(cards)} × {cards[0].name}, driver {cards[0].driver}, {program} for CUDA {cuda}"


def torch_driver() -> Finding:
    import torch

    return attempt("Driver", lambda: _driver_for("torch", torch.version.cuda))


def vllm_program() -> Finding:
    def found() -> str:
        python = Path(program := find_vllm()).with_name("python")
        if not (installed_cards() and python.exists()):
            return program
        told = subprocess.run([python, "-c", _TELL_CUDA], capture_output=True, text=True)
        if told.returncode:
            raise PokecoordError(f"{python} cannot import torch: {told.stderr.strip()[-200:]}. Install vLLM again.")
        return _driver_for("vLLM", told.stdout.strip())

    return attempt("vLLM", found)


def kernels(model: str) -> Iterator[Finding]:
    from pokecoord_rl.inference.local.recurrent import fallback_notice

    if recurrent_layers(model):
        notice = fallback_notice()
        yield Finding("Kernels", notice, "warning") if notice else Finding("Kernels", "The fast ones are installed")


def triton(model: str) -> Iterator[Finding]:
    """Only training is refused, and tilelang takes Triton's place if it is there."""
    import torch
    from torch.torch_version import TorchVersion

    on_hopper = torch.cuda.is_available() and torch.cuda.get_device_capability()[0] == _HOPPER
    if on_hopper and recurrent_layers(model) and find_spec("fla") and find_spec("triton") and not find_spec("tilelang"):
        (first, mended), found = _REFUSED_TRITON, TorchVersion(import_module("triton").__version__)
        if found >= first and found < mended:
            remedy = f"Install triton>={mended} and the torch that goes with it, as slurm/install.sh does."
            yield Finding(
                "Triton", f"flash-linear-attention cannot train on this card with {found}. {remedy}", "failed"
            )


def training_server(url: str, base: str) -> Finding:
    def found() -> str:
        served = VllmServer(url, 1).models()[0]
        return f"{url} serves {served}" + f", which must be the same model as {base}" * (served != base)

    return attempt("Server", found)
