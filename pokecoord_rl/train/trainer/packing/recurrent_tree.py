"""Qwen3.5's recurrent layers on rows that branch. No mask can hide one branch from the next there, so each branch
starts from the state that its trunk ended with."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import torch
from torch.nn import functional
from transformers.activations import ACT2FN
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5GatedDeltaNet, torch_chunk_gated_delta_rule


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


class _BranchingDeltaNet(Qwen3_5GatedDeltaNet):
    def forward(self, hidden_states: torch.Tensor, attention_mask: Any = None, **others: Any) -> torch.Tensor:
        if not isinstance(attention_mask, Stretches):
            return super().forward(hidden_states=hidden_states, attention_mask=attention_mask, **others)
        # Each weight is used once and in the usual order: under ZeRO-3 all ranks must gather the same ones in step.
        projections = self.in_proj_qkv, self.in_proj_z, self.in_proj_b, self.in_proj_a
        mixed, gate, write, forget = (project(hidden_states).flatten(0, 1) for project in projections)
        decay = -self.A_log.float().exp() * functional.softplus(forget.float() + self.dt_bias)
        recalled = self._recall(attention_mask, mixed, write.sigmoid(), decay)
        gated = self.norm(recalled.reshape(-1, self.head_v_dim), gate.reshape(-1, self.head_v_dim))
        return self.out_proj(gated.reshape(*hidden_states.shape[:2], -1))

    def _recall(self, tree: Stretches, mixed: torch.Tensor, write: torch.Tensor, decay: torch.Tensor) -> torch.Tensor:
        kernel, reach = self.conv1d.weight, self.conv_kernel_size - 1
        # By stretch: the inputs that the convolution still reaches, and the delta rule's state.
        carried = {-1: (mixed.new_zeros(reach, self.conv_dim), None)}
        pieces = zip(tree.follows, *(tensor.split(tree.lengths) for tensor in (mixed, write, decay)), strict=True)
        outputs = []
        for n, (trunk, inputs, writes, decays) in enumerate(pieces):
            tail, state = carried[trunk]
            inputs = torch.cat([tail, inputs])
            smoothed = ACT2FN[self.activation](functional.conv1d(inputs.T[None], kernel, groups=self.conv_dim)).mT
            query, key, value = smoothed.split([self.key_dim, self.key_dim, self.value_dim], dim=2)
            output, state = torch_chunk_gated_delta_rule(
                query.unflatten(2, (-1, self.head_k_dim)),
                key.unflatten(2, (-1, self.head_k_dim)),
                value.unflatten(2, (-1, self.head_v_dim)),
                g=decays[None],
                beta=writes[None],
                initial_state=state,
                output_final_state=True,
                use_qk_l2norm_in_kernel=True,
            )
            carried[n] = inputs[-reach:], state
            outputs.append(output)
        return torch.cat(outputs, dim=1)


def tree_masks(backbone: Any, visible: torch.Tensor, positions: torch.Tensor) -> dict[str, Any]:
    """The attention mask for each kind of layer. It travels as an argument, so recomputed activations get it too."""
    for module in backbone.modules():
        if isinstance(module, Qwen3_5GatedDeltaNet):
            module.__class__ = _BranchingDeltaNet
    return {"full_attention": visible, "linear_attention": Stretches.of(positions)}
