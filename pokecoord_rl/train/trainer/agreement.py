"""The sampler is the trainer: on samples of the present weights, the two may differ only by rounding."""

from typing import Any

import torch

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.train.trainer.settings import TrainerSettings

_CERTAIN = -0.01
"""A token above this log-probability on both sides was forced, or nearly so, and would only dilute the gap."""
_HALF, _FULL_ON_GPU, _FULL = 0.15, 0.01, 0.001
"""The largest mean gaps. Even in fp32, some of a GPU's kernels multiply with ten bits."""
_NOISE = ("dropout", "dropout_p", "layerdrop", "jitter_noise")


def without_noise(model: Any) -> None:
    """The sampler runs in eval mode. TRL's `disable_dropout` misses rates that are attributes, as attention's is."""
    for module in model.modules():
        for name, value in vars(module).items():
            if isinstance(value, float) and name.endswith(_NOISE):
                setattr(module, name, 0.0)


def gap_and_count(sampled: torch.Tensor, scored: torch.Tensor) -> torch.Tensor:
    """The summed difference in log-probability over the tokens that were in doubt, and their number."""
    in_doubt = ~(torch.minimum(sampled, scored) > _CERTAIN)  # a NaN counts
    return torch.stack([((scored - sampled).abs() * in_doubt).sum(), in_doubt.sum()])


def rounding(settings: TrainerSettings, mixed_precision: bool) -> float:
    """A server does not tell its precision, and is mostly in bf16. A low temperature magnifies rounding."""
    half = settings.bf16 or mixed_precision or settings.vllm.in_use
    largest = _HALF if half else _FULL_ON_GPU if torch.cuda.is_available() else _FULL
    return largest / min(1, settings.sampling.temperature)


def require_agreement(gap: float, tokens: float, largest: float, served: bool) -> None:
    """`gap` is the mean over `tokens`. A few tokens get more room, since one may round badly."""
    if tokens and not gap <= largest * (1 + tokens**-0.5):
        remedy = (
            "Check that the server has this recipe's base model, unquantised, and the flags of docs/cluster.md."
            if served
            else "This model or adapter computes otherwise in training than in sampling, so train another."
        )
        raise PokecoordError(
            f"The sampler and the trainer disagree by {gap:.2g} in a token's log-probability, where rounding explains "
            f"up to {largest:.2g}. The run has stopped before this step's update. {remedy}"
        )
