"""Lets rows of unequal length go through Qwen3.5's recurrent layers together, each ending in its own true state."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import torch
from torch.nn import functional
from transformers.cache_utils import LinearAttentionLayer

MODEL_TYPE = "qwen3_5_text"
_GATES = (".in_proj_a", ".in_proj_b")
"""How much a token forgets and how much it writes, before a softplus and a sigmoid."""
_KERNELS = {"flash-linear-attention": "fla.ops.gated_delta_rule", "causal-conv1d": "causal_conv1d"}


def fallback_notice() -> str | None:
    """transformers passes over a package that is missing or broken without a word."""
    if not torch.cuda.is_available():
        return "On a CPU, linear attention runs in plain torch. The fast kernels are for GPUs."
    missing = []
    for package, module in _KERNELS.items():
        try:
            import_module(module)
        except Exception as error:  # one that was built for another torch raises all kinds
            missing.append(f"{package} ({type(error).__name__})")
    advice = "so linear attention falls back on plain torch, which is slower and needs more memory"
    return f"Cannot import {' or '.join(missing)}, {advice}. Run slurm/install.sh." if missing else None


class RecurrentLayer(LinearAttentionLayer):
    padding: torch.Tensor | None = None
    """For each row, how many of the tokens being fed come after its end."""

    def update_conv_state(self, conv_states: torch.Tensor, *arguments: Any, **others: Any) -> torch.Tensor:
        inputs = super().update_conv_state(conv_states, *arguments, **others)
        if self.padding is not None:
            kept = self.conv_states[0]
            reach = kept.shape[2]
            columns = inputs.shape[2] - self.padding[:, None] + torch.arange(reach, device=kept.device)
            kept.copy_(functional.pad(inputs, (reach, 0)).gather(2, columns[:, None].expand_as(kept)))
        return inputs


@contextmanager
def skipping(model: Any, layers: Sequence[RecurrentLayer], padded: torch.Tensor) -> Iterator[None]:
    """Within it the tokens that `padded` marks, at the end of their rows, leave no trace in `layers`."""

    def shut(_: Any, __: Any, gate: torch.Tensor) -> torch.Tensor:
        return gate.masked_fill(padded[..., None], -torch.inf)

    with ExitStack() as undo:
        for name, module in model.named_modules():
            if name.endswith(_GATES):
                undo.enter_context(module.register_forward_hook(shut))
        for layer in layers:
            layer.padding = padded.sum(1)
            undo.callback(setattr, layer, "padding", None)
        yield
