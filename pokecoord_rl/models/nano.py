"""`nano`: a tiny, untrained model of Qwen's architecture, with a tokenizer, built without a download."""

from pathlib import Path
from typing import Any, get_args

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, logging, set_seed

from pokecoord_rl.game import compact, dex
from pokecoord_rl.game.labels import word
from pokecoord_rl.game.options import Target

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


def _words() -> list[str]:
    """Each word of the compact wording, with the white space that comes before it."""
    anywhere = [*_PROMPT_WORDS.split(), *compact.RULES.split()]
    inline = [f"{tera}{place}" for tera in ("", "tera-") for place in (*get_args(Target), "now")]
    inline += [word(move["name"]) for move in dex.showdown_tables()["moves"].values()]
    for entry in dex.GEN.pokedex.values():
        inline += map(word, [entry["name"], *entry.get("cosmeticFormes", ())])
    for percent in range(-50, 160, 10):
        hints = [f"{percent}%", f"{percent}%KO"]
        inline += [*hints, *(f"({hint})" for hint in hints), f"next{percent}%", f"hp{percent}"]
    inline += [f"x{factor:g}" for factor in (0, 0.25, 0.5, 1, 2, 4)]
    spaced = [space + text for text in anywhere for space in ("", " ", "\n")]
    return [*spaced, *(f" {text}" for text in inline), *(f"\n{n}." for n in range(1, 31))]


def build_tokenizer() -> Any:
    """Whole words where it knows them, bytes elsewhere."""
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces = [*sorted(as_bytes.alphabet()), *(as_bytes.pre_tokenize_str(text)[0][0] for text in _words())]
    vocabulary = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    # A quoted message then starts with the same token as the option that it names.
    tokenizer.normalizer = normalizers.Replace(': "', ': " ')
    by_word = pre_tokenizers.Split(Regex(r'\s?[^\s"]+| ?"|\s'), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([by_word, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([_START, _END])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=_END, pad_token=_END, chat_template=_TEMPLATE)


def build(folder: Path, layers: int, width: int, seed: int) -> None:
    tokenizer = build_tokenizer()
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
        eos_token_id=tokenizer.eos_token_id,
    )
    set_seed(seed)
    model = Qwen3ForCausalLM(config)
    # Replies are copied from the prompt. With tied embeddings and an output map that undoes the value map, the last
    # layer predicts whichever word it attends to, rare ones too, and has only to learn where to look.
    attention = model.model.layers[-1].self_attn
    attention.o_proj.weight.data = 3 * attention.v_proj.weight.data.T.contiguous()
    model.model.embed_tokens.weight.data *= 2
    logging.disable_progress_bar()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
