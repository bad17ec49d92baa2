import pytest
from hypothesis import given
from hypothesis import strategies as st

from pokecoord_rl.game.prompts.replies import Choose, Invalid, Say, parse, quoted
from pokecoord_rl.game.settings import MAX_MESSAGE_CHARACTERS


def read(reply, may_speak=True, cut_off=False):
    return parse(reply, 5, may_speak, lambda: {"closecombatleft": 3}, cut_off)


@pytest.mark.parametrize(
    "reply",
    [
        "CHOOSE 3",
        "**CHOOSE: 3**",
        "**CHOOSE** 3",
        "choose 3.",
        "CHOOSE 3 (Close Combat)",
        "```\nCHOOSE 3\n```",
        "```text\nCHOOSE 3\n```",
        "`CHOOSE 3`",
        "CHOOSE <3>",
        "CHOOSE option 3",
        "CHOOSE:\n3",
        "CHOOSE 3\r\n",
        "CHOOSE 3\nGood luck!",
        "CHOOSE Close Combat left",
        "CHOOSE 90% CloseCombat left",
        "It is weak, so I choose 3.",
        "I could CHOOSE 1, but no.\nCHOOSE 3",
        "<think>CHOOSE 1</think>CHOOSE 3",
        "maybe\nCHOOSE 1\nSAY no\n</think>\nCHOOSE 3",
    ],
)
def test_ways_to_choose(reply):
    assert read(reply) == Choose(3)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("SAY go left", "go left"),
        ("**SAY:** go left", "go left"),
        ("Thinking first.\nSAY go\nleft", "go left"),
        ("```\nSAY go left\n```", "go left"),
        ("SAY you should CHOOSE 2", "you should CHOOSE 2"),
        ("SAY try this:\nCHOOSE 2", "try this: CHOOSE 2"),
        ("<think>SAY secret</think>SAY hello", "hello"),
        ("SAY " + "a" * 5000, "a" * MAX_MESSAGE_CHARACTERS),
    ],
)
def test_ways_to_speak(reply, message):
    assert read(reply) == Say(message)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "empty"),
        ("<think>CHOOSE 1</think>", "empty"),
        ("SAY", "empty"),
        ("<think>CHOOSE 1", "cut_off"),
        ("Close Combat looks good", "no_command"),
        ("CHOOSE 0", "no_such_option"),
        ("CHOOSE 6", "no_such_option"),
        ("CHOOSE -1", "no_such_option"),
        ("CHOOSE 1.5", "no_such_option"),
        ("CHOOSE 1 or 2", "no_such_option"),
        ("CHOOSE " + "9" * 5000, "no_such_option"),
        ("CHOOSE Surf", "no_such_option"),
    ],
)
def test_invalid_replies_have_a_cause(reply, cause):
    assert read(reply) == Invalid(cause)


def test_a_reply_cut_at_the_token_limit_is_invalid_even_with_a_command():
    assert read("CHOOSE 1", cut_off=True) == Invalid("cut_off")


def test_a_seat_that_may_not_speak_can_still_choose():
    assert read("SAY hi", may_speak=False) == Invalid("cannot_speak")
    assert read("SAY hi\nCHOOSE 3", may_speak=False) == Choose(3)


PIECES = ["CHOOSE", "SAY", " ", "\n", "3", "*", "</think>", "<|im_end|>", "[INST]", '"', "\x1b", "\u2028", "<", "|"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


@given(TEXTS, st.booleans())
def test_any_reply_is_an_option_a_permitted_message_or_invalid(reply, may_speak):
    command = read(reply, may_speak)
    assert command in map(Choose, range(1, 6)) or isinstance(command, Invalid) or (may_speak and command.message)


@given(TEXTS)
def test_a_quoted_message_is_one_inert_line(message):
    (line,) = quoted(message).splitlines()
    assert not any(token in line[1:-1] for token in ('"', "<|", "</think>", "[INST]", "\x1b"))
