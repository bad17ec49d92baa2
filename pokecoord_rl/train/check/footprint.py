"""The memory and the traffic of training, by arithmetic on a model's shape."""

from typing import Any, NamedTuple

from pokecoord_rl.inference.local.kv_cache import Layout
from pokecoord_rl.inference.local.memory import SamplingCosts, budget_within
from pokecoord_rl.train.trainer.settings import TrainerSettings


class Hardware(NamedTuple):
    gpus: int = 1
    zero: int = 0
    nodes: int = 1
    card_bytes: float = 42e9
    overhead: float = 2e9
    """The CUDA context, communication buffers and what the allocator wastes."""
    kernels: bool = True
    """Whether linear attention has its fast kernels."""


def _kept_by_layer(text: Any, kind: str, size: int, kernels: bool) -> float:
    """The bytes that a layer keeps of a token for the backward pass. Norms and the slow delta rule work in fp32."""
    width, layout = text.hidden_size, Layout.of(text)
    around = (2 * width + 4 * text.intermediate_size) * size + 2 * width * 4
    if kind == "full_attention":
        queries = text.num_attention_heads * layout.channels
        return around + (6 if layout.recurrent else 4) * queries * size + 2 * layout.heads * layout.channels * size
    keys = text.linear_num_key_heads * text.linear_key_head_dim
    values = text.linear_num_value_heads * text.linear_value_head_dim
    return around + (3 * (2 * keys + values) + 4 * values) * size + values * 4 * (4 if kernels else 16)


def _weight_bytes(model: Any, settings: TrainerSettings) -> tuple[float, int]:
    """Of the base model, and the number of the adapter's weights."""
    trained, total = model.get_nb_trainable_parameters()
    return (total - trained) * (2 if settings.bf16 else 4), trained


def memory(model: Any, settings: TrainerSettings, pass_tokens: int, hardware: Hardware) -> dict[str, float]:
    """Bytes on each training GPU."""
    text, size, sharded = model.config.get_text_config(), 2 if settings.bf16 else 4, hardware.zero == 3
    weights, trained = _weight_bytes(model, settings)
    kinds = Layout.of(text).kinds[-(settings.lora.last_layers or 0) :]
    layers = [_kept_by_layer(text, kind, size, hardware.kernels) for kind in kinds]
    # The backward pass through a layer adds gradients to what that layer kept.
    kept, working = sum(layers), 0.3 * max(layers)
    if settings.gradient_checkpointing:
        kept, working = len(layers) * text.hidden_size * size, 1.3 * max(layers)
    # ZeRO-3 gathers the head, its largest tensor, before any layer's backward pass.
    head = 2 * text.vocab_size * text.hidden_size * size * sharded
    parts = {
        "weights": weights / hardware.gpus if sharded else weights,
        "adapter and optimiser": trained * (4 + 12 / (hardware.gpus if hardware.zero else 1)),
        "activations": pass_tokens * kept + max(head, pass_tokens * working),
        "overhead": hardware.overhead,
    }
    peaks = {"peak while training": sum(parts.values())}
    if not settings.vllm.in_use:
        resting = peaks["peak while training"] - parts["activations"] + weights * sharded
        least = SamplingCosts.of(text, size).row(pass_tokens)
        peaks["least while sampling"] = resting + least
        peaks["peak while sampling"] = resting + max(least, budget_within(hardware.card_bytes - resting))
    elif settings.vllm.starts_own:
        server = max(settings.vllm.shared_card * hardware.card_bytes, weights / hardware.gpus + hardware.overhead)
        parts["vLLM beside it, if no card is left over"] = server
    return parts | peaks


def traffic(model: Any, settings: TrainerSettings, passes: float, hardware: Hardware) -> dict[str, float]:
    """Bytes in a step. `passes` are those of one GPU."""
    (weights, trained), gpus, nodes = _weight_bytes(model, settings), hardware.gpus, hardware.nodes
    # ZeRO-3 gathers every weight for the forward pass, for the backward pass, and for recomputing activations.
    gathered = passes * (2 + settings.gradient_checkpointing) * weights * (hardware.zero == 3)
    sizes = (
        {
            "weights gathered into each GPU": gathered * (gpus - 1) / gpus,
            "weights gathered into each node": gathered * (nodes - 1) / nodes,
        }
        if gathered
        else {}
    )
    return sizes | ({"adapter to each server": 4 * trained / settings.steps_per_batch} if settings.vllm.in_use else {})
