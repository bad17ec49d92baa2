import pytest
from hypothesis import given
from hypothesis import strategies as st

from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.prompts.replies import Choose, Invalid, Menu, Say, parse


def read(reply, may_speak=True, cut_off=False, one_mind=False):
    return parse(reply, Menu(5, may_speak, lambda: {"closecombatleft": 3}, (5,), one_mind), cut_off)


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
        "I choose <Close Combat left>.",
        "I'll choose 3. Close Combat left.",
        "I could CHOOSE 1, but no.\nCHOOSE 3",
        "<think>CHOOSE 1</think>CHOOSE 3",
        "maybe\nCHOOSE 1\nSAY no\n</think>\nCHOOSE 3",
        "SAY or CHOOSE? We agree already.\nCHOOSE 3",
        "End with SAY <message> (3 left) or CHOOSE <number>.\nCHOOSE 3",
        "My plans:\n- SAY a plan\n- CHOOSE 1\n\nCHOOSE 3",
        "1. SAY a plan\n2. Attack\nCHOOSE 3",
        "Say the foe protects. Then I lose a turn.\nCHOOSE 3",
        "I could SAY something, but why.\nCHOOSE 3",
        "Two ways. SAY a plan, or attack.\nCHOOSE 3",
        "CHOOSE 1\nNo, it resists that.\nCHOOSE 3",
        "CHOOSE 3\nCHOOSE 3",
        "CHOOSE 3\n\nI did not CHOOSE 1",
        "Final answer: CHOOSE 3",
        "CHOOSE 3. Close Combat left",
        "CHOOSE 3 (90% to hit)",
        "CHOOSE 3 - 120 power",
        '{"action": "CHOOSE 3"}',
        r"CHOOSE \boxed{3}",
        r"$\boxed{\text{CHOOSE 3}}$",
        "CHOOSE：３",
        "CHOOSE\u00a03",
        "CHOOSE <|begin_of_box|>3<|end_of_box|>",
        "<answer>CHOOSE 3</answer>",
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
        ('SAY "try this:\nCHOOSE 2"', "try this: CHOOSE 2"),
        ("<answer>SAY Guard me.</answer> Hope that helps.", "Guard me."),
        ("SAY：Guard me.", "Guard me."),
        ("say guard me", "guard me"),
        ("The left one is weak. SAY hit left", "hit left"),
        ("- CHOOSE 1 to attack\n- CHOOSE 2 to wait\nSAY which?", "which?"),
        ("SAY hit left\nSAY then wait", "hit left then wait"),
        ("SAY Plan:\n\nI go left.\n\nYou go right.", "Plan: I go left. You go right."),
        ('SAY "Guard" is my plan', '"Guard" is my plan'),
        ("<think>SAY secret</think>SAY hello", "hello"),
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
        ("CHOOSE 1 or 2", "ambiguous"),
        ("CHOOSE 1, 2", "ambiguous"),
        ("CHOOSE 1\nCHOOSE 2", "ambiguous"),
        ("CHOOSE 1 (Close Combat left)", "ambiguous"),
        ("CHOOSE 1 + Tera", "ambiguous"),
        ("SAY hit left\n- CHOOSE 2", "ambiguous"),
        ("SAY hit left\nCHOOSE 9", "no_such_option"),
        ("SAY <message>", "no_command"),
        ("I should SAY something about Tera.", "no_command"),
        ("I won't CHOOSE 2", "no_command"),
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
    assert read("SAY hi\nCHOOSE 3", may_speak=False) == Choose(3, "hi")


@pytest.mark.parametrize(
    "reply",
    [
        "SAY I take the left one.\n\nCHOOSE 3",
        "CHOOSE 3\nSAY I take the left one.",
        "SAY I take the left one. CHOOSE 3",
        "CHOOSE 3 and SAY I take the left one.",
        'SAY "I take the left one." CHOOSE 3',
        "**SAY:** I take the left one.\n**CHOOSE:** 3",
        "SAY I take the left one.\nChoose 3",
        "say I take the left one.\nchoose 3",
        "- SAY I take the left one.\n- CHOOSE 3",
        "SAY I take the left one.\n\nIt is weak, which I keep to myself.\n\nAnswer: CHOOSE 3",
        "SAY I take the left one.\nSo I CHOOSE 3",
    ],
)
def test_a_reply_can_speak_and_choose(reply):
    assert read(reply) == Choose(3, "I take the left one.")


def test_two_choices_of_one_mind_are_not_a_revision():
    assert read("First player:\nCHOOSE 1\nSecond player:\nCHOOSE 2", one_mind=True) == Invalid("ambiguous")
    assert read("CHOOSE 5 with Tera") == Choose(5)


REASONING = [
    ("<think>", "</think>"),
    ("", "</think>"),
    ("<thinking>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysisWe", "assistantfinal"),
    ("<|channel>thought\n", "<channel|>"),
    ("<mm:think>", "</mm:think>"),
    ("", "</mm:think>"),
    ("<ifm|think_fast>", "</ifm|think_fast>"),
    ("<think:6124c78e>", "</think:6124c78e>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
]
WORDS = st.lists(st.sampled_from(["hit", "left", "you", "Protect", "2", "it's", "é", "50%"]), min_size=1).map(" ".join)
THOUGHTS = st.lists(st.sampled_from(["\nCHOOSE 1\n", "\nSAY secret\n", "secret", " ", "3"])).map("".join)


@given(st.sampled_from(REASONING), THOUGHTS, st.none() | WORDS, st.none() | st.integers(1, 5), st.data())
def test_a_reply_that_is_built_from_the_grammar_means_what_it_was_built_from(marks, thought, message, number, data):
    def one_of(*forms):
        return data.draw(st.sampled_from(forms))

    parts = [one_of("SAY {}", "**SAY:** {}", 'SAY "{}"', "Say: {}").format(message)] * bool(message)
    parts += [one_of("CHOOSE {}", "**CHOOSE {}**", "choose {}.", r"CHOOSE \boxed{{{}}}").format(number)] * bool(number)
    body = one_of("\n", "\n\n", "\r\n").join(data.draw(st.permutations(parts)))
    reply = (
        thought.join(marks)
        + one_of("", "It is weak.\n")
        + one_of("{}", "<answer>{}</answer>", "```\n{}\n```").format(body)
    )
    command = read(reply)
    assert command == Choose(number, message) if number else command == Say(message) if message else command.cause


@pytest.mark.parametrize("opening", [opening for opening, _ in REASONING if opening])
def test_reasoning_that_never_ends_is_cut_off(opening):
    assert read(f"{opening}\nCHOOSE 1") == Invalid("cut_off")


@pytest.mark.parametrize(("opening", "closing"), [*REASONING, ("Here is my thought process:", "Here is my response:")])
def test_commands_in_reasoning_are_private(opening, closing):
    assert read(f"{opening}\nSAY secret\nCHOOSE 1\n{closing}SAY hello") == Say("hello")


@pytest.mark.parametrize(
    "reply",
    [
        "thought\nIt is weak.\nSAY secret\nNo.CHOOSE 2",
        "SAY secret\nthinkresponseCHOOSE 2responsemessage",
        " to=selfHm.\nCHOOSE 1\nassistant to=userCHOOSE 2",
        "<musing>\nSAY secret\n</musing>\nCHOOSE 2",
        "Hm.\n[PONDER]\nCHOOSE 1\n[/PONDER]",
        "SAY secret\n</musing>\nCHOOSE 2",
        "<|aside|>\nSAY secret\n<|aloud|>\nCHOOSE 2",
    ],
)
def test_a_command_in_markers_of_an_unknown_kind_is_not_followed(reply):
    assert read(reply) == Invalid("unclear_reasoning")


def test_unknown_markers_that_hold_no_command_change_nothing():
    assert read("<musing>It is weak.</musing>\nCHOOSE 2") == read("<choice>\nCHOOSE 2\n</choice>") == Choose(2)
    assert read("SAY <u>go</u> </script>\nCHOOSE 2") == Choose(2, "<u>go</u> </script>")


@given(st.lists(st.sampled_from(["SAY hi", "CHOOSE 2", "- CHOOSE 2", "choose 2", "hm", "", "- SAY x"])).map("\n".join))
def test_a_line_that_chooses_never_reaches_the_partner_as_chat(reply):
    assert "choose 2" not in (getattr(read(reply), "message", None) or "").lower()


PIECES = ["CHOOSE", "SAY", " ", "\n", "3", "*", "</think>", "<|im_end|>", "[INST]", '"', "\x1b", "\u2028", "<", "|"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


@given(TEXTS, st.booleans())
def test_any_reply_is_an_option_a_permitted_message_or_invalid(reply, may_speak):
    command = read(reply, may_speak)
    if isinstance(command, Choose):
        assert 1 <= command.number <= 5
    else:
        assert isinstance(command, Invalid) or (may_speak and command.message)


@given(TEXTS)
def test_a_quoted_message_is_one_inert_line(message):
    (line,) = quoted(message).splitlines()
    assert not any(token in line[1:-1] for token in ('"', "<|", "</think>", "[INST]", "\x1b"))
