import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.types import Prompt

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
