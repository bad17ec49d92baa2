"""The flags of `vllm serve`, for the server that a run starts and for those of the batch scripts."""

from pokecoord_rl.inference.checkpoints import read_config

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_THINKING_FAMILIES = ("qwen3",)
GUIDANCE = ("--structured-outputs-config.backend", "guidance")
"""llguidance, whose masks the trainer scores. It does nothing to requests that are not constrained."""


def serving_flags(model: str, context: int) -> list[str]:
    config = read_config(model)
    text = config.get("text_config", config)
    flags = ["--enable-prefix-caching", "--generation-config", "vllm"]
    flags += GUIDANCE
    flags += ["--max-model-len", str(min(context, text.get("max_position_embeddings", context)))]
    if "linear_attention" in text.get("layer_types", ()):
        # Recurrent state is otherwise kept only at the ends of blocks, which are 500 to 800 tokens long.
        flags += ["--prefix-match-unit", "16"]
    return flags + ["--language-model-only"] * ("vision_config" in config)


def study_flags(model: str, context: int) -> list[str]:
    thinks = read_config(model).get("model_type", "").startswith(_THINKING_FAMILIES)
    return serving_flags(model, context) + ["--reasoning-parser", "qwen3"] * thinks


def training_flags(model: str, context: int, rank: int, bf16: bool) -> list[str]:
    """Two adapters are in use at once while sampling runs ahead of training."""
    return [
        *serving_flags(model, context),
        *("--dtype", "bfloat16" if bf16 else "float32", "--logprobs-mode", "processed_logprobs"),
        *("--enable-lora", "--max-loras", "2", "--max-cpu-loras", "8"),
        *("--max-lora-rank", str(next((allowed for allowed in _RANKS if allowed >= rank), rank))),
    ]
