"""Tiny random models of the real classes, with the real chat templates, and a recipe that trains in seconds."""

from pathlib import Path

import torch
import trl
from transformers import AutoModelForCausalLM, Qwen3_5Config, Qwen3_5ForConditionalGeneration, Qwen3Config

from pokecoord_rl.train.nano.nano import build_tokenizer

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
SHAPE = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
SHAPE |= {"num_hidden_layers": 2, "head_dim": 16, "initializer_range": 0.2}
LINEAR = {"linear_num_key_heads": 1, "linear_num_value_heads": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 8}


def save_tiny(folder, kind="qwen3", template=None):
    """`kind` is qwen3 or qwen3.5, which is saved in its multimodal wrapper as the real ones are."""
    tokenizer = build_tokenizer()
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = (
        TEMPLATES / f"{template or {'qwen3.5': 'qwen3_5_think'}.get(kind, kind)}.jinja"
    ).read_text()
    text = SHAPE | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    torch.manual_seed(0)
    if kind == "qwen3":
        model = AutoModelForCausalLM.from_config(Qwen3Config(**text))
    else:
        rope = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5, "mrope_section": [2, 1, 1]}
        text |= LINEAR | {"layer_types": ["linear_attention", "full_attention"], "rope_parameters": rope}
        vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 32}
        model = Qwen3_5ForConditionalGeneration(Qwen3_5Config(text_config=text, vision_config=vision))
    # Real checkpoints ship settings like these, and a sampler that obeyed them would disagree with the trainer.
    model.generation_config.update(do_sample=True, temperature=0.6, top_k=20, top_p=0.95)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


TEAMS = "\n\n".join(
    f"{species}\nAbility: {ability}\nLevel: 5\n- Explosion\n- Tackle"
    for species, ability in [("Voltorb", "Static"), ("Geodude", "Rock Head"), ("Koffing", "Levitate")]
)


def tiny_recipe(model, folder, **keys):
    """Recipe keys. A random model only gives invalid replies, but its fallbacks differ, so there is a gradient."""
    teams = Path(folder).with_name(f"{Path(folder).name}-teams.txt")
    teams.write_text(TEAMS)  # these battles end within a few turns
    return {
        "model": str(model),
        "output_dir": str(folder),
        "teams": str(teams),
        "lora": {"r": 4, "alpha": 8},
        "style": {"wording": "compact"},
        "sampling": {"max_tokens": 2, "thinking": False},
        "credit": "turn",
        "forks": {"turns": 1, "lucks": 1},
        "reward": {"hp_margin": 1},
        "num_generations": 2,
        "draws_per_step": 2,
        "max_steps": 2,
        "learning_rate": 0.01,
        "save_steps": 1,
        "evaluation": {"battles": 2},
    } | keys


def turns(episode):
    return episode.turns
