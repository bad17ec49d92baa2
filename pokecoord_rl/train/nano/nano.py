"""`nano`: a tiny, untrained model of Qwen's architecture, with a tokenizer, built without a download."""

import re
from pathlib import Path
from typing import Any, get_args

import torch
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, logging, set_seed

from pokecoord_rl.base.files import share_weights
from pokecoord_rl.game.prompts import compact
from pokecoord_rl.game.prompts.labels import word
from pokecoord_rl.game.prompts.replies import PLAIN_WORD
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.tactics import Tactic
from pokecoord_rl.types.position import Target

_HEADS = 2
_START, _END = "<|im_start|>", "<|im_end|>"
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_PROMPT_WORDS = (
    "system user assistant SAY CHOOSE or you: partner: foes: left: right: hidden none now switch revive help go "
    'partner-can: partner-chose: partner-says: you-said: again: "'
)


def _words(hints: Hints) -> list[str]:
    """Each word of the compact wording, with the white space that comes before it."""
    anywhere = [*_PROMPT_WORDS.split(), *compact.RULES.split()]
    inline = [f"{tera}{place}" for tera in ("", "tera-") for place in (*get_args(Target), "now")]
    inline += [word(move["name"]) for move in dex.showdown_tables()["moves"].values()]
    for entry in dex.GEN.pokedex.values():
        inline += map(word, [entry["name"], *entry.get("cosmeticFormes", ())])
    for percent in range(-50, 160, 10):
        shares = [f"{percent}%", f"{percent}%KO"]
        inline += [*shares, *(f"({share})" for share in shares), f"next{percent}%", f"hp{percent}"]
    inline += [f"x{factor:g}" for factor in (0, 0.25, 0.5, 1, 2, 4)]
    if hints == "tactics":
        inline += [form.format(mark) for mark in (*get_args(Tactic), PLAIN_WORD) for form in ("{}", "({})")]
    spaced = [space + text for text in anywhere for space in ("", " ", "\n")]
    return [*spaced, *(f" {text}" for text in inline), *(f"\n{n}." for n in range(1, 31))]


def build_tokenizer(hints: Hints = "damage") -> Any:
    """Whole words where it knows them, bytes elsewhere."""
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces = [*sorted(as_bytes.alphabet()), *(as_bytes.pre_tokenize_str(text)[0][0] for text in _words(hints))]
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    # A quoted message then starts with the same token as the option that it names.
    tokenizer.normalizer = normalizers.Replace(': "', ': " ')
    by_word = pre_tokenizers.Split(Regex(r'\s?[^\s"]+| ?"|\s'), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([by_word, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([_START, _END])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=_END, pad_token=_END, chat_template=_TEMPLATE)


def _prepare_to_copy(model: Any) -> None:
    """Replies are copied from the prompt. From plain random weights, learning to copy takes longer than the demo."""
    words, first, last = model.embed_tokens.weight, model.layers[0].self_attn, model.layers[-1].self_attn
    words *= 2
    # The first layer's heads look one and two words back: constant queries and keys, the keys turned by that far.
    words[:, 0] = 0.16
    turns = model.rotary_emb.inv_freq

    def turned_by(distances: torch.Tensor) -> torch.Tensor:
        angles, fast = distances[:, None] * turns, turns > 0.05
        return torch.cat([angles.cos() * fast, angles.sin() * fast], dim=1).flatten()

    for projection, distances in ((first.q_proj, torch.zeros(_HEADS)), (first.k_proj, torch.arange(_HEADS) + 1)):
        projection.weight.zero_()[:, 0] = 5 * turned_by(distances)
    first.q_norm.weight *= 3
    # With tied embeddings and an output map that undoes the value map, the last layer predicts whichever word it
    # attends to, rare ones too, and has only to learn where to look.
    last.o_proj.weight.copy_(3 * last.v_proj.weight.T)
    last.q_norm.weight *= 2


def _put_hints_in_order(words: torch.Tensor, tokenizer: Any) -> None:
    """As for a pretrained model, 70% lies between 60% and 80%. Nothing here says that more is better."""
    size, knockout = 0.08 * torch.randn(2, words.shape[1])
    size[0] = knockout[0] = 0
    for token, number in tokenizer.get_vocab().items():
        if hint := re.fullmatch(r".\(?(-?\d+)%(KO)?\)?", token):
            words[number] += size * (int(hint[1]) - 50) / 80 + knockout * bool(hint[2]) / 2


def build(folder: Path, layers: int, width: int, seed: int, hints: Hints = "damage") -> None:
    tokenizer = build_tokenizer(hints)
    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=width // 3,
        num_hidden_layers=layers,
        num_attention_heads=_HEADS,
        num_key_value_heads=_HEADS,
        head_dim=width // _HEADS,
        tie_word_embeddings=True,
        initializer_range=0.04,
        # Most of a head then barely turns with position, and is free to match words.
        rope_parameters={"rope_type": "default", "rope_theta": 1e8},
        eos_token_id=tokenizer.eos_token_id,
    )
    set_seed(seed)
    model = Qwen3ForCausalLM(config)
    with torch.no_grad():
        _prepare_to_copy(model.model)
        _put_hints_in_order(model.model.embed_tokens.weight, tokenizer)
    logging.disable_progress_bar()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    share_weights(folder)
