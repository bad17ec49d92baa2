"""What fits on a server's cards, by arithmetic on a model's config.json. It needs neither torch nor the weights."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.checkpoints import read_config

WHOLE_CARD = 0.92
"""The least that vLLM takes of a card, unless it is told a share."""
_SERVER_BYTES = 4e9
"""On each card, for vLLM's activations, graphs and adapters."""
_PLAYER_BYTES = 4e9
"""For the CUDA context, the cache and the activations of a model in process."""
_FEWEST, _MOST = 16, 1024
_UNKNOWN_CARD = 0.5


class Room(NamedTuple):
    cards: int
    card_bytes: int | None
    share: float | None = None
    """Of each card, if something else needs the rest."""

    def left_by(self, model: str) -> float:
        """The bytes for its cache."""
        each = math.inf if self.card_bytes is None else (self.share or WHOLE_CARD) * self.card_bytes
        return self.cards * (each - _SERVER_BYTES) - weight_bytes(model)


def text_config(model: str) -> dict[str, Any]:
    config = read_config(model)
    return config.get("text_config", config)


def recurrent_layers(model: str) -> int:
    return list(text_config(model).get("layer_types") or ()).count("linear_attention")


def _recurrent_widths(text: dict[str, Any]) -> tuple[int, int]:
    """Of the keys and of the values."""
    keys, values = (
        text.get(f"linear_num_{x}_heads", 0) * text.get(f"linear_{x}_head_dim", 0) for x in ("key", "value")
    )
    return keys, values


def weight_bytes(model: str) -> float:
    """In half precision, unless it is quantised. Close for Qwen and Llama, and rough for other families."""
    config, text, recurrent = read_config(model), text_config(model), recurrent_layers(model)
    width, layers, heads = (text.get(key) or 1 for key in ("hidden_size", "num_hidden_layers", "num_attention_heads"))
    channels, (keys, values) = text.get("head_dim") or width // heads, _recurrent_widths(text)
    # Beside linear attention, the full kind has a gate as large as its queries.
    attention = channels * ((3 if recurrent else 2) * heads + 2 * (text.get("num_key_value_heads") or heads))
    inner = text.get("moe_intermediate_size") or text.get("intermediate_size") or 4 * width
    feed_forward = 3 * inner * (text.get("num_experts") or text.get("num_local_experts") or 1)
    rows = layers * feed_forward + (layers - recurrent) * attention + recurrent * (2 * keys + 3 * values)
    tables = 1 if config.get("tie_word_embeddings", text.get("tie_word_embeddings")) else 2
    bits = config["quantization_config"].get("bits", 8) if config.get("quantization_config") else 16
    return width * (rows * bits / 8 + tables * text.get("vocab_size", 0) * 2)


def sequences(model: str, room: Room, requests: int) -> int:
    """How many replies the server may have under way.

    With linear attention, vLLM refuses to start unless it has a cache block for each. Qwen's state takes three blocks,
    so counting whole states leaves that much margin.
    """
    text = text_config(model)
    keys, values = _recurrent_widths(text)
    layer = 4 * values * text.get("linear_key_head_dim", 0)
    layer += 2 * (2 * keys + values) * text.get("linear_conv_kernel_dim", 0)
    fit = room.left_by(model) / (layer * recurrent_layers(model)) if layer and recurrent_layers(model) else math.inf
    return int(min(requests, _MOST, max(_FEWEST, fit)))


def beside(players: Sequence[str], model: str, room: Room) -> Room:
    """The server's room when `players` load onto the first of its cards. It takes the same share of each."""
    if not players or not room.cards:
        return room
    if room.card_bytes is None:
        return room._replace(share=_UNKNOWN_CARD)
    needed = sum(weight_bytes(player) + _PLAYER_BYTES for player in players)
    share = math.floor(100 * (WHOLE_CARD - needed / room.card_bytes)) / 100
    if share <= 0 or room._replace(share=share).left_by(model) <= 0:
        raise PokecoordError(
            f"{model} does not fit in vLLM beside {' and '.join(f'hf:{player}' for player in players)} on "
            f"{room.cards} × {room.card_bytes / 1e9:.0f} GB. Raise sbatch's --nodes by one, so that they run apart."
        )
    return room._replace(share=share)
