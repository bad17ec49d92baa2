"""The model's head for constrained replies: log-probabilities among the tokens that the grammar allowed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.masks import unpacked

_FEW = 256
"""Places that allow no more tokens than this read only those rows of the head."""
_LOGITS = 1 << 24
"""How many logits are held at once."""


@dataclass(frozen=True)
class MaskedHead:
    """Takes the place of the kernel in TRL's fused head, which can hold a place to a short list of tokens only.

    TRL still finds the head, its temperature and its scale, and gathers its weight under ZeRO-3. A place is a
    position with a mask, and is scored once however many different tokens were sampled there.
    """

    masks: Tensor
    """[mask, byte]"""
    sizes: Tensor
    mask_of: Tensor
    """For each place."""
    place_of: Tensor
    """For each target."""

    def installed(self) -> AbstractContextManager[object]:
        return patch("trl.trainer.utils._ChunkedLogProbFunction", self)

    def apply(
        self,
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        targets: Tensor,
        temperature: float,
        _chunk: int,
        cap: float | None,
        scale: float,
        *_: object,
    ) -> tuple[Tensor | None, ...]:
        """`hidden` has a row for each target. A forced token has the log-probability 0, and needs no head."""
        order = torch.arange(len(targets), device=hidden.device)
        hidden = hidden[torch.zeros_like(self.mask_of).scatter_reduce(0, self.place_of, order, "amax")]
        weight, bias = _kept(weight), None if bias is None else _kept(bias)

        def scores(places: Tensor, tokens: Tensor | None, rows: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
            own = slice(None) if tokens is None else tokens
            logits = torch.nn.functional.linear(hidden[places], weight[own], None if bias is None else bias[own])
            logits = logits.float() * scale
            logits = logits if cap is None else cap * (logits / cap).tanh()
            barred = ~self._allowed(self.mask_of[places], len(weight), own)
            logprobs = (logits / temperature).masked_fill(barred, -torch.inf).log_softmax(-1)
            columns = chosen if tokens is None else torch.searchsorted(tokens, chosen)
            return logprobs[rows, columns], torch.special.entr(logprobs.detach().exp()).sum(-1)[rows]

        logprobs, entropies = (torch.zeros(len(targets), device=hidden.device) for _ in range(2))
        parts = list(self._parts(len(weight)))
        for n, (places, tokens) in enumerate(parts, 1):
            (here,) = torch.isin(self.place_of, places).nonzero(as_tuple=True)
            # The last part's backward pass comes first, so keeping its logits costs no more memory.
            recomputes = tokens is None and n < len(parts) and torch.is_grad_enabled()
            run = partial(checkpoint, scores, use_reentrant=False) if recomputes else scores
            own, entropies[here] = run(places, tokens, torch.searchsorted(places, self.place_of[here]), targets[here])
            logprobs = logprobs.index_put((here,), own)
        return logprobs, entropies, None, None, None, None

    def _allowed(self, masks: Tensor, width: int, tokens: Tensor | slice) -> Tensor:
        distinct, copies = masks.unique(return_inverse=True)
        allowed = torch.from_numpy(unpacked(self.masks[distinct].cpu().numpy(), width)).to(masks.device)
        return allowed[:, tokens][copies]

    def _parts(self, width: int) -> Iterator[tuple[Tensor, Tensor | None]]:
        """Places, and the tokens that any of them allows; None stands for all.

        The first part may be empty. It still ties the result to the model, so every rank has a backward pass.
        """
        sizes = self.sizes[self.mask_of]
        (narrow,), (wide,) = (each.nonzero(as_tuple=True) for each in ((sizes > 1) & (sizes <= _FEW), sizes > _FEW))
        yield narrow, self._allowed(self.mask_of[narrow].unique(), width, slice(None)).any(0).nonzero()[:, 0]
        for places in wide.split(max(1, _LOGITS // width)) if len(wide) else ():
            yield places, None


def _kept(parameter: Tensor) -> Tensor:
    """ZeRO-3 empties a parameter before the backward pass. A detached view keeps the gathered values."""
    if not parameter.requires_grad:
        return parameter.detach()
    if hasattr(parameter, "ds_id"):
        raise PokecoordError("Under ZeRO-3, sampling.constrained cannot train the model's head. Use ZeRO-2 or DDP.")
    return parameter
