"""Qwen3.5's recurrent layers on rows that branch. No mask can hide one branch from the next there, so each branch
starts from the state that its trunk ended with."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch.nn import functional
from transformers.models.qwen3_5.modeling_qwen3_5 import (
    Qwen3_5GatedDeltaNet,
    causal_conv1d_fn,
    torch_chunk_gated_delta_rule,
)

_CHUNK = 64
"""The delta rule works on this many tokens at a time."""


@dataclass(frozen=True)
class Stretches:
    """A batch's tokens, row after row, cut wherever a branch leaves or starts."""

    lengths: list[int]
    follows: list[int]
    """For each stretch the one before it on its path, or -1."""

    @classmethod
    def of(cls, positions: torch.Tensor) -> Self:
        """Depth first, a token follows the latest token whose position is one less."""
        latest, parents = {-1: -1}, []
        for token, position in enumerate(positions.flatten().tolist()):
            parents.append(latest[position - 1])
            latest[position] = token
        jumps = [(token, parent) for token, parent in enumerate(parents) if parent != token - 1]
        cuts = sorted({0, len(parents), *(token for token, _ in jumps), *(parent + 1 for _, parent in jumps)})
        ending_at = {cut: n - 1 for n, cut in enumerate(cuts)}
        return cls([end - start for start, end in pairwise(cuts)], [ending_at[parents[cut] + 1] for cut in cuts[:-1]])

    def by_depth(self) -> list[list[int]]:
        """The stretches that start a row, those that follow them, and so on."""
        depths, levels = {-1: -1}, defaultdict[int, list[int]](list)
        for n, trunk in enumerate(self.follows):
            depths[n] = depths[trunk] + 1
            levels[depths[n]].append(n)
        return list(levels.values())

    def with_pasts(self, reach: int) -> list[np.ndarray]:
        """Each stretch's tokens, after the `reach` tokens before it on its path. Before a row's start these are -1."""
        led = {-1: np.full(reach, -1)}
        for n, (start, end) in enumerate(pairwise(accumulate(self.lengths, initial=0))):
            past = led[self.follows[n]]
            led[n] = np.r_[past[len(past) - reach :], start:end]
        return list(led.values())[1:]


@dataclass(frozen=True)
class _KernelCall:
    """Stretches of one depth: end to end in one row if it has `bounds`, and otherwise a padded row each."""

    shape: tuple[int, int]
    trunks: torch.Tensor
    """Where their starting states are, among the final states of the depth before."""
    bounds: dict[str, torch.Tensor]


@dataclass(frozen=True)
class Schedule:
    """How every recurrent layer goes through a batch. A slot is a place in the delta rule's inputs, call after call."""

    convolved: torch.Tensor
    """The tokens that the convolution reads, counted from 1, where 0 stands for nothing."""
    smoothed_at: torch.Tensor
    """For each slot, its place in the convolution's output."""
    token_at: torch.Tensor
    """For each slot its token, counted from 1, where 0 is padding."""
    slot_of: torch.Tensor
    depths: list[list[_KernelCall]]

    @classmethod
    def of(cls, tree: Stretches, reach: int, end_to_end: bool, device: torch.device) -> Self:
        led = tree.with_pasts(reach)
        convolved, ends = np.concatenate(led) + 1, list(accumulate(map(len, led)))
        slots, depths, state_of = [], list[list[_KernelCall]](), {-1: 0}
        for level in tree.by_depth():
            # Plain torch pads to whole chunks anyway, so stretches of equally many go together at no cost.
            groups = defaultdict[int, list[int]](list)
            for n in level:
                groups[0 if end_to_end else -(-tree.lengths[n] // _CHUNK)].append(n)
            depths.append([])
            for group in groups.values():
                lengths = [tree.lengths[n] for n in group]
                for n, length in zip(group, lengths, strict=True):
                    padding = 0 if end_to_end else max(lengths) - length
                    slots.append(np.r_[ends[n] - length : ends[n], np.full(padding, -1)])
                edges = torch.tensor([0, *accumulate(lengths)])
                depths[-1].append(
                    _KernelCall(
                        (1, sum(lengths)) if end_to_end else (len(group), max(lengths)),
                        torch.tensor([state_of[tree.follows[n]] for n in group], device=device),
                        {"cu_seqlens": edges.to(device), "cu_seqlens_cpu": edges} if end_to_end else {},
                    )
                )
            state_of = {n: place for place, n in enumerate(n for group in groups.values() for n in group)}
        places = np.concatenate(slots)
        token_at = np.where(places < 0, 0, convolved[places])
        slot_of = np.argsort(token_at)[-sum(tree.lengths) :]
        indices = convolved, places.clip(0), token_at, slot_of
        convolving, smoothed, tokens, slotted = (torch.as_tensor(each, device=device) for each in indices)
        return cls(convolving, smoothed, tokens, slotted, depths)


def _picked(values: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """`tokens` count from 1, and 0 picks zeros."""
    return functional.pad(values, (0, 0, 1, 0)).index_select(0, tokens)


class _BranchingDeltaNet(Qwen3_5GatedDeltaNet):
    def forward(self, hidden_states: torch.Tensor, attention_mask: Any = None, **others: Any) -> torch.Tensor:
        if not isinstance(attention_mask, Schedule):
            return super().forward(hidden_states=hidden_states, attention_mask=attention_mask, **others)
        # Each weight is used once and in the usual order: under ZeRO-3 all ranks must gather the same ones in step.
        projections = self.in_proj_qkv, self.in_proj_z, self.in_proj_b, self.in_proj_a
        mixed, gate, write, forget = (project(hidden_states).flatten(0, 1) for project in projections)
        decay = -self.A_log.float().exp() * functional.softplus(forget.float() + self.dt_bias)
        recalled = self._recall(attention_mask, mixed, write.sigmoid(), decay)
        gated = self.norm(recalled.reshape(-1, self.head_v_dim), gate.reshape(-1, self.head_v_dim))
        return self.out_proj(gated.reshape(*hidden_states.shape[:2], -1))

    def _recall(self, plan: Schedule, mixed: torch.Tensor, write: torch.Tensor, decay: torch.Tensor) -> torch.Tensor:
        inputs = _picked(mixed, plan.convolved).T[None]
        smoothed = causal_conv1d_fn(inputs, self.conv1d.weight.squeeze(1), None, activation=self.activation)[0].T
        # Padding neither writes nor decays, so it leaves the state as it was.
        slotted = smoothed.index_select(0, plan.smoothed_at), *(_picked(x, plan.token_at) for x in (write, decay))
        sizes = [call.shape[0] * call.shape[1] for calls in plan.depths for call in calls]
        pieces = zip(*(tensor.split(sizes) for tensor in slotted), strict=True)
        outputs, states = [], None
        for calls in plan.depths:
            finals = []
            for call in calls:
                own, writes, decays = (piece.unflatten(0, call.shape) for piece in next(pieces))
                query, key, value = own.split([self.key_dim, self.key_dim, self.value_dim], dim=2)
                output, final = torch_chunk_gated_delta_rule(
                    query.unflatten(2, (-1, self.head_k_dim)),
                    key.unflatten(2, (-1, self.head_k_dim)),
                    value.unflatten(2, (-1, self.head_v_dim)),
                    g=decays,
                    beta=writes,
                    initial_state=None if states is None else states.index_select(0, call.trunks),
                    output_final_state=True,
                    use_qk_l2norm_in_kernel=True,
                    **call.bounds,
                )
                outputs.append(output.flatten(0, 1))
                finals.append(final)
            states = torch.cat(finals)
        return torch.cat(outputs).index_select(0, plan.slot_of)


@cache
def _takes_any_lengths(device: torch.device) -> bool:
    """flash-linear-attention's kernel does, and transformers calls it wherever this holds."""
    try:
        return device.type == "cuda" and bool(import_module("fla.ops.gated_delta_rule"))
    except Exception:  # one that was built for another torch raises all kinds
        return False


def schedule_for(backbone: Any, positions: torch.Tensor) -> Schedule:
    """It takes the place of the recurrent layers' mask, so recomputed activations get it too."""
    for module in backbone.modules():
        if isinstance(module, Qwen3_5GatedDeltaNet):
            module.__class__ = _BranchingDeltaNet
    reach, device = backbone.config.linear_conv_kernel_dim - 1, positions.device
    return Schedule.of(Stretches.of(positions), reach, _takes_any_lengths(device), device)
