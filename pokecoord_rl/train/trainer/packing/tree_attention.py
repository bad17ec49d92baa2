"""Attention in rows that branch: block-sparse on a GPU, where a dense mask would rule out the flash kernels."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.flex_attention import BlockMask, flex_attention
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from pokecoord_rl.inference.local.kv_cache import Layout
from pokecoord_rl.inference.local.recurrent import MODEL_TYPE

_BLOCK = 128
_ROUNDING = 0.03
"""How far apart two kernels may be in bf16, relative to the size of the result."""


def dense_mask(ends: Tensor) -> Tensor:
    index = torch.arange(ends.shape[1], device=ends.device)
    return ((index <= index[:, None]) & (index[:, None] < ends[:, None, :]))[:, None]


def block_mask(ends: Tensor) -> BlockMask:
    """For all rows end to end, in two or more whole blocks, so that one compiled kernel serves every batch."""
    (rows, width), device = ends.shape, ends.device
    blocks = max(2, -(-ends.numel() // _BLOCK))
    line = torch.arange(1, blocks * _BLOCK + 1, device=device)  # a token that fills the last block sees only itself
    line[: rows * width] = (ends.clamp(max=width) + width * torch.arange(rows, device=device)[:, None]).flatten()

    def sees(_row: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (query < line[key])

    def listed(chosen: Tensor) -> tuple[Tensor, Tensor]:
        order = chosen.int().argsort(dim=1, descending=True, stable=True)
        return chosen.sum(1).int()[None, None], order.int()[None, None]

    starts = torch.arange(blocks, device=device) * _BLOCK
    first_query, (soonest, latest) = starts[:, None], line.view(blocks, _BLOCK).aminmax(dim=1)
    touched = (starts <= first_query) & (first_query < latest)
    whole = (starts < first_query) & (first_query + _BLOCK <= soonest)
    return BlockMask.from_kv_blocks(*listed(touched & ~whole), *listed(whole), _BLOCK, sees)


@cache
def _kernel() -> Callable[..., Any]:
    return torch.compile(flex_attention)


def _sparsely(query: Tensor, key: Tensor, value: Tensor, mask: BlockMask, scale: float | None) -> Tensor:
    """From [row, head, token, channel] to [row, token, head, channel]."""
    rows, _, width, _ = query.shape

    def in_line(tensor: Tensor) -> Tensor:
        tokens = tensor.to(value.dtype).transpose(1, 2).flatten(0, 1)
        return functional.pad(tokens, (0, 0, 0, 0, 0, mask.shape[-1] - len(tokens))).contiguous()[None].transpose(1, 2)

    with torch.autocast(query.device.type, enabled=False):
        output = _kernel()(*map(in_line, (query, key, value)), block_mask=mask, scale=scale, enable_gqa=True)
    return output[0].transpose(0, 1)[: rows * width].unflatten(0, (rows, width))


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, *more: Any, **keys: Any
) -> Any:
    """Takes the place of transformers' sdpa, and leaves it every other mask. Sampling and plain rows go on as ever."""
    if isinstance(attention_mask, BlockMask):
        return _sparsely(query, key, value, attention_mask, keys.get("scaling")), None
    return sdpa_attention_forward(module, query, key, value, attention_mask, *more, **keys)


def _distance_from_dense(width: int, heads: tuple[int, int, int], channels: int, device: torch.device) -> float:
    """The largest relative one, over the output and the three gradients, on a row of a trunk and two branches."""
    noise = torch.Generator().manual_seed(0)
    *inputs, weights = (torch.randn(1, n, width, channels, generator=noise) for n in (*heads, heads[0]))
    inputs, weights = [x.to(device, torch.bfloat16).requires_grad_() for x in inputs], weights.to(device)
    ends = torch.full((1, width), width, device=device)
    ends[:, width // 3 : width * 3 // 4] = width * 3 // 4
    query, key, value = inputs
    sparse = _sparsely(query, key, value, block_mask(ends), channels**-0.5).transpose(1, 2)
    dense = functional.scaled_dot_product_attention(query, key, value, dense_mask(ends), enable_gqa=True)
    ours, plain = (
        [output.detach(), *torch.autograd.grad((output * weights).sum(), inputs)] for output in (sparse, dense)
    )
    distances = [(a.float() - b.float()).norm() / b.float().norm() for a, b in zip(ours, plain, strict=True)]
    return float(torch.stack(distances).max())


@cache
def _kernel_is_sound(heads: tuple[int, int, int], channels: int, device: torch.device) -> bool:
    """It is compiled on the spot, for this card and head size, so it is first held against the dense mask."""
    try:
        with torch.enable_grad():  # a second length brings the kernel that takes any
            distances = [_distance_from_dense(width, heads, channels, device) for width in (500, 700)]
        if all(distance < _ROUNDING for distance in distances):
            return True
        cause = "it disagrees with dense attention"
    except Exception as error:  # the compiler's errors have no common base class
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    print(f"Warning: Block-sparse attention fails here ({cause}), so a slower dense mask is used.", file=sys.stderr)
    return False


def _has_flash_kernels(backbone: Any) -> bool:
    return backbone.device.type == "cuda" and backbone.dtype == torch.bfloat16


def mask_for(backbone: Any, ends: Tensor) -> Tensor | BlockMask:
    config = backbone.config
    takes_blocks = config._attn_implementation == "sdpa" and (
        backbone._supports_flex_attn or config.model_type == MODEL_TYPE
    )
    if takes_blocks and _has_flash_kernels(backbone):
        layout = Layout.of(config)
        if _kernel_is_sound((config.num_attention_heads, layout.heads, layout.heads), layout.channels, ends.device):
            AttentionInterface.register("sdpa", _attend)
            return block_mask(ends)
    return dense_mask(ends)
