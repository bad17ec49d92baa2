"""The flags of `vllm serve`, for the server that a run starts and for those of the batch scripts."""

from collections.abc import Sequence

from pokecoord_rl.base.gpus import card_bytes, sampling_cards
from pokecoord_rl.inference.checkpoints import read_config
from pokecoord_rl.inference.vllm.room import Room, beside, recurrent_layers, sequences, text_config

REQUESTS = 256
"""At once, where nobody says how many."""
_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_THINKING_FAMILIES = ("qwen3",)
GUIDANCE = ("--structured-outputs-config.backend", "guidance")
"""llguidance, whose masks the trainer scores. It does nothing to requests that are not constrained."""


def _room(share: float | None = None) -> Room:
    cards = sampling_cards()
    return Room(len(cards), card_bytes(cards), share)


def _serving_flags(model: str, context: int, requests: int, room: Room) -> list[str]:
    flags = ["--enable-prefix-caching", "--generation-config", "vllm"]
    flags += GUIDANCE
    flags += ["--max-model-len", str(min(context, text_config(model).get("max_position_embeddings", context)))]
    if room.cards:
        flags += ["--max-num-seqs", str(sequences(model, room, requests))]
    if room.share:
        flags += ["--gpu-memory-utilization", str(room.share)]
    if recurrent_layers(model):
        # Recurrent state is otherwise kept only at the ends of blocks, which are 500 to 800 tokens long.
        # With these it is also kept where a prompt ends, and where the prompts of siblings part.
        flags += ["--enable-mamba-shared-prefix-checkpoint", "--prefix-match-unit", "16"]
    return flags + ["--language-model-only"] * ("vision_config" in read_config(model))


def study_flags(model: str, context: int, requests: int = REQUESTS, in_process: Sequence[str] = ()) -> list[str]:
    """`in_process` are the models that the study loads onto the server's cards."""
    thinks = read_config(model).get("model_type", "").startswith(_THINKING_FAMILIES)
    flags = _serving_flags(model, context, requests, beside(in_process, model, _room()))
    return flags + ["--reasoning-parser", "qwen3"] * thinks


def training_flags(
    model: str,
    context: int,
    rank: int,
    bf16: bool,
    requests: int = REQUESTS,
    share: float | None = None,
    adapters: int = 2,
) -> list[str]:
    """`adapters` are those in use at once, and `share` is the server's of a card that also trains."""
    room = _room(share)
    # On a GPU, vLLM's LoRA kernels refuse fp32. `auto` is a half precision that the card has.
    dtype = "bfloat16" if bf16 else "auto" if room.cards else "float32"
    return [
        *_serving_flags(model, context, requests, room),
        *("--dtype", dtype, "--logprobs-mode", "processed_logprobs"),
        *("--enable-lora", "--max-loras", str(adapters), "--max-cpu-loras", str(4 * adapters)),
        *("--max-lora-rank", str(next((allowed for allowed in _RANKS if allowed >= rank), rank))),
    ]
