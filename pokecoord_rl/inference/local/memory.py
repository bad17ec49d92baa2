"""The bytes that sampling in process takes. The sampler plans by this arithmetic, and a dry run reports it."""

from typing import Any, NamedTuple, Self

from pokecoord_rl.inference.local.kv_cache import Layout

_SHARE_OF_FREE = 0.8
"""The rest is for what the allocator wastes."""
_STATE_COPIES, _LOGIT_COPIES = 4, 6


class SamplingCosts(NamedTuple):
    token: int
    """Its keys and values."""
    state: int
    """Of all recurrent layers after one stretch of tokens. Most of it is in fp32, whatever the weights are in."""
    logits: int
    reading: int
    """The activations of a token that is being read."""

    @classmethod
    def of(cls, config: Any, size: int) -> Self:
        """`size` is that of a weight."""
        layout, text = Layout.of(config), config.get_text_config()
        reading = (4 * text.hidden_size + 3 * getattr(text, "intermediate_size", 4 * text.hidden_size)) * size
        state = 0
        if layout.recurrent and layout.free_rows:
            keys = text.linear_num_key_heads * text.linear_key_head_dim
            values = text.linear_num_value_heads * text.linear_value_head_dim
            layer = 4 * values * text.linear_key_head_dim + size * (2 * keys + values) * text.linear_conv_kernel_dim
            state = layer * (len(layout.kinds) - layout.attention_layers)
            reading = max(reading, 4 * 20 * values)
        return cls(layout.values_per_token * size, state, 4 * text.vocab_size, reading)

    def row(self, tokens: int) -> int:
        """A reply under way has its past, and a copy of it in the batch. The state is also written anew."""
        return 2 * tokens * self.token + _STATE_COPIES * self.state + _LOGIT_COPIES * self.logits


def budget_within(free_bytes: float) -> int:
    return int(_SHARE_OF_FREE * free_bytes)
