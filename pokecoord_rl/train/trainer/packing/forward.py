"""Runs rows through a model, with logits only where there is a loss."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

import numpy as np
import torch

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.local.kv_cache import Layout
from pokecoord_rl.inference.local.recurrent import MODEL_TYPE
from pokecoord_rl.inference.masks import Mask, Masks, packed
from pokecoord_rl.rl.rows import Merging, Row
from pokecoord_rl.train.trainer.packing import recurrent_tree, tree_attention
from pokecoord_rl.train.trainer.packing.masked_head import MaskedHead

Batch = dict[str, torch.Tensor]


def merging_for(config: Any, max_tokens: int) -> Merging:
    text = config.get_text_config()
    may_branch = Layout.of(config).free_rows
    return Merging(max_tokens, text.hidden_size if may_branch else None)


def collate(rows: Sequence[Row], masks: Masks | None = None) -> Batch:
    """Rows are padded on the right, where no real token looks. The sampled tokens of all rows form one line.

    Constrained replies need `masks`. All ranks give it or none does, since the two heads gather weights differently.
    """
    width = max(len(row.ids) for row in rows)

    def padded(name: str, fill: int) -> torch.Tensor:
        return torch.from_numpy(np.array([getattr(row, name) + [fill] * (width - len(row.ids)) for row in rows]))

    def joined(name: str) -> torch.Tensor:
        return torch.tensor([[value for row in rows for value in getattr(row, name)]])

    batch = {
        "input_ids": padded("ids", 0),
        "sources": torch.tensor([n * width + source for n, row in enumerate(rows) for source in row.sources]),
        "targets": joined("targets"),
        "logprobs": joined("logprobs").float(),
        "advantages": joined("advantages").float(),
    }
    if any(row.branches for row in rows):
        # Padding goes on counting, so that it is one stretch and not many branches.
        positions = [np.r_[row.positions, row.positions[-1] + 1 + np.arange(width - len(row.ids))] for row in rows]
        batch |= {"positions": torch.from_numpy(np.array(positions)), "ends": padded("ends", width)}
    if masks:
        return batch | _masks_for(rows, masks)
    if any(grammar for row in rows for grammar in row.grammars):
        raise ValueError("Constrained replies are scored with masks: pass masks_of(tokenizer) to collate.")
    return batch


def _masks_for(rows: Sequence[Row], masks: Masks) -> Batch:
    """The distinct masks, and which of them each sampled token had."""
    numbers: dict[Mask, int] = {}
    mask_of = []
    for row in rows:
        targets = iter(row.targets)
        for length, grammar in zip(row.lengths, row.grammars, strict=True):
            completion = tuple(islice(targets, length))
            if grammar is None:
                raise PokecoordError("A reply that was not constrained cannot be trained on beside constrained ones.")
            if not masks.allows(grammar, completion):
                raise PokecoordError(f"The grammar of its call does not allow the tokens {masks.text(completion)!r}.")
            mask_of += [numbers.setdefault(masks.after(grammar, completion[:n]), len(numbers)) for n in range(length)]
    return {
        "masks": torch.from_numpy(packed(list(numbers))),
        "mask_sizes": torch.tensor([mask.size for mask in numbers]),
        "mask_of": torch.tensor(mask_of),
    }


def score(model: Any, backbone: Any, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
    """Log-probabilities and entropies, [1, sampled token], from the fused head that TRL's trainers add."""
    tree: dict[str, Any] = {}
    if "ends" in batch:
        mask: Any = tree_attention.mask_for(backbone, batch["ends"])
        if backbone.config.model_type == MODEL_TYPE:
            schedule = recurrent_tree.schedule_for(backbone, batch["positions"])
            mask = {"full_attention": mask, "linear_attention": schedule}
        tree = {"attention_mask": mask, "position_ids": batch["positions"]}

    # Versions that share a prefix share their first tokens, and the head is dear: each is scored once.
    keys = [batch["sources"], batch["targets"][0], *([batch["mask_of"]] if "masks" in batch else [])]
    distinct, copies = torch.stack(keys).unique(dim=1, return_inverse=True)
    sources, targets = distinct[:2]
    head: AbstractContextManager[object] = nullcontext()
    if "masks" in batch:
        (_, mask_of), place_of = distinct[::2].unique(dim=1, return_inverse=True)
        head = MaskedHead(batch["masks"], batch["mask_sizes"], mask_of, place_of).installed()

    def keep_sources(_: Any, __: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[sources][None]

    with backbone.register_forward_hook(keep_sources), head:
        output = model(input_ids=batch["input_ids"], **tree, shift_labels=targets[None], fused_lm_head=True)
    return output.log_probs[:, copies], output.entropy[:, copies]


def backbone_of(model: Any) -> Any:
    return (model.get_base_model() if hasattr(model, "get_base_model") else model).base_model
