"""The state that a model keeps of a stretch of tokens, and a batch assembled from such stretches."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from math import prod
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicLayer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.local.recurrent import MODEL_TYPE, RecurrentLayer, skipping

_RECURRENT = "linear_attention"


@dataclass(slots=True)
class Segment:
    keys_values: torch.Tensor
    """[attention layer, 2, head, token, channel]"""
    recurrent: list[tuple[torch.Tensor, torch.Tensor]]
    """Each recurrent layer's state after the last token. It cannot be cut back, so segments are reused whole."""
    logits: torch.Tensor

    @classmethod
    def joined(cls, parts: Sequence["Segment"]) -> "Segment":
        if len(parts) == 1:
            return parts[0]
        return cls(torch.cat([part.keys_values for part in parts], dim=3), parts[-1].recurrent, parts[-1].logits)

    @property
    def length(self) -> int:
        return self.keys_values.shape[3]

    @property
    def bytes(self) -> int:
        extras = sum(conv.nbytes + state.nbytes for conv, state in self.recurrent)
        return self.keys_values.nbytes + extras + self.logits.nbytes

    def as_past(self, length: int | None = None) -> "Segment":
        """All that a later segment needs of it, or of its first `length` tokens."""
        return Segment(self.keys_values[:, :, :, :length], [], torch.empty(0))


@dataclass(frozen=True)
class Layout:
    kinds: tuple[str, ...]
    heads: int
    channels: int
    free_rows: bool
    """Whether rows may be padded and may branch. Of recurrent layers, only Qwen3.5's have been taught that.

    The mask of a row that branches knows no sliding window, so a model with one keeps to plain rows.
    """

    @classmethod
    def of(cls, config: Any) -> "Layout":
        text = config.get_text_config()
        kinds = tuple(getattr(text, "layer_types", None) or ["full_attention"] * text.num_hidden_layers)
        if others := set(kinds) - {"full_attention", _RECURRENT}:
            raise PokecoordError(f"In-process sampling does not handle {min(others)} layers. Serve the model instead.")
        heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
        channels = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
        window = None if getattr(text, "layer_types", None) else getattr(text, "sliding_window", None)
        slides = window and window < text.max_position_embeddings
        return cls(kinds, heads, channels, not slides and (_RECURRENT not in kinds or text.model_type == MODEL_TYPE))

    @property
    def recurrent(self) -> bool:
        return _RECURRENT in self.kinds

    @property
    def attention_layers(self) -> int:
        return len(self.kinds) - self.kinds.count(_RECURRENT)

    @property
    def values_per_token(self) -> int:
        return self.attention_layers * 2 * self.heads * self.channels


class _RoomyLayer(DynamicLayer):
    """Writes into room set aside, where DynamicLayer copies all its past at every token."""

    def __init__(self, room: torch.Tensor, used: int) -> None:
        super().__init__()
        self._room, self._used, self.is_initialized = room, used, True

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        start, self._used = self._used, self._used + keys.shape[2]
        self._room[0, :, :, start : self._used] = keys
        self._room[1, :, :, start : self._used] = values
        return self._room[0, :, :, : self._used], self._room[1, :, :, : self._used]

    def get_seq_length(self) -> int:
        return self._used


class Scratch:
    """Memory that one batch after another uses. On a CPU, fresh memory costs a third of the sampler's time."""

    def __init__(self, model: Any) -> None:
        self._values = torch.zeros(0, dtype=model.dtype, device=model.device)

    @property
    def bytes(self) -> int:
        return self._values.nbytes

    def shaped(self, shape: Sequence[int]) -> torch.Tensor:
        """What an earlier batch left in it is finite and masked, so it does no harm."""
        if (size := prod(shape)) > len(self._values):
            self._values = self._values.new_zeros(0)  # so that the old and the new are never held together
            self._values = self._values.new_zeros(size)
        return self._values[:size].view(*shape)


class CacheBatch:
    """Each row's past, aligned to the right, with room for `room` more tokens."""

    def __init__(
        self, model: Any, layout: Layout, scratch: Scratch, pasts: Sequence[Sequence[Segment]], room: int
    ) -> None:
        self._model, device = model, model.device
        lengths = [sum(segment.length for segment in past) for past in pasts]
        self._start = self._used = max(lengths)
        shape = (layout.attention_layers, 2, len(pasts), layout.heads, self._start + room, layout.channels)
        self._store = scratch.shaped(shape)
        for row, past in enumerate(pasts):
            column = self._start - lengths[row]
            for segment in past:
                self._store[:, :, row, :, column : column + segment.length] = segment.keys_values
                column += segment.length
        first = self._start - torch.tensor(lengths, device=device)
        self._positions = torch.arange(self._start + room, device=device) - first[:, None]
        stores = iter(self._store)
        layers = [
            RecurrentLayer() if kind == _RECURRENT else _RoomyLayer(next(stores), self._start) for kind in layout.kinds
        ]
        self._recurrent = [layer for layer in layers if isinstance(layer, RecurrentLayer)]
        for n, layer in enumerate(self._recurrent if self._start else ()):
            layer.update_conv_state(torch.stack([past[-1].recurrent[n][0] for past in pasts]))
            layer.update_recurrent_state(torch.stack([past[-1].recurrent[n][1] for past in pasts]))
        self._cache = Cache(layers=layers)

    def read(self, ids: torch.Tensor, lengths: Sequence[int] = ()) -> torch.Tensor:
        """Feeds [row, token] ids and returns each row's next logits. With `lengths`, the rest of a row is padding."""
        start, self._used = self._used, self._used + ids.shape[1]
        rows, columns = torch.arange(len(ids)), torch.tensor(lengths or [ids.shape[1]]) - 1
        padded = torch.arange(ids.shape[1]) > columns[:, None]
        head, skips = self._model.get_output_embeddings(), self._recurrent and padded.any()
        with (
            head.register_forward_pre_hook(lambda _, hidden: hidden[0][rows, columns][:, None]),
            skipping(self._model, self._recurrent, padded.to(self._store.device)) if skips else nullcontext(),
        ):
            output = self._model(
                input_ids=ids.to(self._store.device),
                attention_mask=self._positions[:, : self._used] >= 0,
                position_ids=self._positions[:, start : self._used],
                cache=self._cache,
                use_cache=True,
            )
        return output.logits[:, 0]

    def segment(self, row: int, length: int, logits: torch.Tensor) -> Segment:
        """The first `length` tokens fed to a row. With recurrent layers, that must be all but its padding."""
        states = [(each.conv_states[0][row].clone(), each.recurrent_states[0][row].clone()) for each in self._recurrent]
        kept = self._store[:, :, row, :, self._start : self._start + length].clone()
        return Segment(kept, states, logits[row].clone())
