from datetime import datetime

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.types import Prompt, Reply, Tokens
from tests.tiny import TEMPLATES

TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>"
REFUSES = "{% if m.role == 'system' %}{{ raise_exception('System role not supported') }}{% endif %}" + TURN
DROPS = "{% if m.role != 'system' %}" + TURN + "{% endif %}"


def chat_with(each_message):
    tokenizer = build_tokenizer()
    tokenizer.chat_template = "{% for m in messages %}" + each_message + "{% endfor %}<|im_start|>assistant"
    return Chat(tokenizer, None), tokenizer


@pytest.mark.parametrize("template", [REFUSES, DROPS])
def test_without_a_system_role_the_rules_go_into_the_first_user_message(template):
    chat, tokenizer = chat_with(template)
    text = tokenizer.decode(chat.encode(Prompt("The rules.", "", (), "1. Tackle")).ids)
    assert text == "<|im_start|>user\nThe rules.\n\n1. Tackle<|im_end|><|im_start|>assistant"


def test_a_template_that_takes_no_conversation_is_named():
    with pytest.raises(PokecoordError, match="cannot hold a conversation: never"):
        chat_with("{{ raise_exception('never') }}")


def tokenizer_with(template):
    tokenizer = build_tokenizer()
    tokenizer.chat_template = template if "{" in template else (TEMPLATES / f"{template}.jinja").read_text()
    tokenizer.bos_token = "<|im_start|>"
    return tokenizer


def conversation(calls):
    prompt = Prompt("The rules.", "The sheet.", (), "1. Tackle\n")
    for n in range(1, calls):
        prompt = Prompt("The rules.", "The sheet.", Reply(f"SAY plan {n}", prompt).conversation, f"Question {n} ")
    return prompt


EACH = "{% for m in messages[1:] %}"
SYSTEM = "{{ messages[0].content }}"
ENDING = "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
UNUSUAL = {
    "system last": EACH + "{% if loop.last %}" + SYSTEM + "{% endif %}" + TURN + ENDING,
    "system each time": EACH + "{% if m.role == 'user' %}" + SYSTEM + "{% endif %}" + TURN + ENDING,
    "system after": EACH + TURN + "{% if loop.first %}" + SYSTEM + "{% endif %}" + ENDING,
    "numbered": SYSTEM + EACH + "{% if m.role == 'user' %}Round {{ loop.index }}{% endif %}" + TURN + ENDING,
    "rewritten": SYSTEM + EACH + TURN.replace("m.content", "m.content | trim | replace('Q', 'q')") + ENDING,
}


@pytest.mark.parametrize("name", [*UNUSUAL, "smollm2", "llama3_1", "mistral", "gemma3", "phi4", "inkling"])
def test_a_conversation_reads_as_the_models_own_template_gives_it(name):
    tokenizer = tokenizer_with(UNUSUAL.get(name, name))
    chat = Chat(tokenizer, None)
    for prompt in map(conversation, (1, 2, 3)):
        own = tokenizer.apply_chat_template(prompt.messages(), add_generation_prompt=True)["input_ids"]
        assert tokenizer.decode(chat.encode(prompt).ids) == tokenizer.decode(own)


@pytest.mark.parametrize(("name", "date"), [("llama3_2", "15 Jan 2026"), ("gptoss", "2026-01-15")])
def test_a_template_that_prints_the_date_prints_a_fixed_one(name, date, monkeypatch):
    tokenizer, prompt = tokenizer_with(name), conversation(1)
    ours = tokenizer.decode(Chat(tokenizer, None).encode(prompt).ids)
    that_day = type("ThatDay", (), {"now": lambda: datetime(2026, 1, 15)})
    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", that_day)
    assert ours == tokenizer.apply_chat_template(prompt.messages(), add_generation_prompt=True, tokenize=False)
    assert date in ours


def test_a_tokenizer_that_was_saved_with_truncation_does_not_cut_the_prompt():
    tokenizer = build_tokenizer()
    whole = Chat(tokenizer, None).encode(conversation(2))
    tokenizer.backend_tokenizer.enable_truncation(4)
    assert Chat(tokenizer, None).encode(conversation(2)) == whole


def reply_of(chat, text):
    prompt = conversation(1)
    return chat.reply(prompt, Tokens(chat.encode(prompt).ids, (*chat.ids(text), chat.tokenizer.eos_token_id), ()))


MUSED = "{% if m.reasoning_content %}(hm){{ m.reasoning_content }}(so){% endif %}{{ m.content }}"
MUSES = "{% for m in messages %}" + TURN.replace("{{ m.content }}", MUSED) + ENDING


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (MUSES, "(hm)CHOOSE 1(so)CHOOSE 2"),
        (MUSES.replace("assistant\n", "assistant\n(hm)"), "CHOOSE 1(so)CHOOSE 2"),
        ("gemma4_v10", "<|channel>thought\nCHOOSE 1<channel|>CHOOSE 2"),
        ("muse_glimmer", " to=self<|message|>CHOOSE 1<|eom|><|start|>assistant to=user<|message|>CHOOSE 2"),
    ],
    ids=["own markers", "opened by the prompt", "gemma", "muse"],
)
def test_reasoning_is_known_by_the_markers_that_the_template_writes(template, text):
    assert "".join(reply_of(Chat(tokenizer_with(template), True), text).text.split()) == "<think>CHOOSE1</think>CHOOSE2"


def test_reasoning_is_known_by_the_tokenizers_response_template():
    tokenizer = build_tokenizer()
    fields = {"thinking": {"open": "(hm)", "close": "(so)", "content": "text"}, "content": {"content": "text"}}
    tokenizer.response_template = {"start_anchor": "<|im_start|>assistant\n", "fields": fields}
    assert reply_of(Chat(tokenizer, None), "(hm)CHOOSE 1(so)CHOOSE 2").text == "<think>CHOOSE 1</think>CHOOSE 2"


@pytest.mark.parametrize(("name", "anyway"), [("qwen3_5_think", False), ("qwen3_thinking_2507", True)])
def test_a_template_that_ignores_the_switch_for_thinking_is_noticed(name, anyway):
    assert reply_of(Chat(tokenizer_with(name), False), "CHOOSE 1").unasked_thinking == anyway
