"""Every reply that the grammar allows is read by the game as that message or that option."""

import asyncio
import json
import random

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from llguidance import LLMatcher
from typer.testing import CliRunner

from pokecoord_rl import PokecoordError, read_episodes
from pokecoord_rl.base.config import validate
from pokecoord_rl.cli import app
from pokecoord_rl.game.prompts.replies import Choose, Menu, Say, parse
from pokecoord_rl.game.talk import command_of
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.grammar import PROBE_REPLIES, grammar_of, is_message, token_limit
from pokecoord_rl.inference.local.model import LocalModel, load_model
from pokecoord_rl.inference.masks import Constraint, constraint_on, masks_of, packed, unpacked
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.server import ServerModel
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.train.nano.nano import build_tokenizer
from pokecoord_rl.types import Prompt, Replies, Reply
from tests.game.playing import moments, prompt_of, random_opening, talk_state
from tests.inference.chat_server import completion, serving
from tests.tiny import TEAMS, save_tiny

TOKENIZER = build_tokenizer()
TOKENIZER.add_tokens(["<think>", "</think>"])
MASKS = masks_of(TOKENIZER)
CHOICES = tuple(f"CHOOSE {n}" for n in range(1, 13))
MENU = Menu(len(CHOICES), True, dict)
PROMPT = Prompt("Rules.", "", (), "1. Tackle", replies=Replies(CHOICES, "SAY "))
CONSTRAINED = Sampling(constrained=True, max_tokens=4)
WORDS = "SAY CHOOSE say Say choose Choose ſay or OR / 2 3. 1) ٣ left (2 ) I I'll not Surf é 中 😀 ' \" “ ” _ : ： * `"
MARKS = "> # ( - + • . ! ? = -> $ ``` <message> <think> </think> [THINK] [/THINK] ◁think▷ <answer> <|im_end|>"
TRAPS = [
    *WORDS.split(),
    *MARKS.split(),
    *(r"\boxed{2}", r"\text{a}", "assistant", "final", "analysis", "（２）", "\ufffd", "_" * 210, "1" * 210, " " * 210),
    *" \t\n\r\x00\x1c\x85\xa0\u2003\u200b\u2028\u2060\u3000\ufeff",
]
pieces = st.lists(st.sampled_from(TRAPS) | st.just(" ") | st.characters(codec="utf-8"), max_size=12)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny"), "qwen3.5")


def library_accepts(replies, text):
    """By llguidance alone, a byte at a time."""
    matcher = LLMatcher(MASKS._tokenizer, grammar_of(replies), log_level=0)
    ids = TOKENIZER.backend_tokenizer.model.tokenize
    letters = TOKENIZER.backend_tokenizer.pre_tokenizer.pre_tokenize_str(text)
    return matcher.consume_tokens([ids(byte)[0].id for word, _ in letters for byte in word]) and matcher.is_accepting()


def is_read_as_said(text, say):
    return parse(text, MENU) == Say(" ".join(text.removeprefix(say).split()))


@settings(max_examples=200)
@given(st.sampled_from(["SAY ", "Say "]), pieces)
@example("SAY ", ["or", " ", "choose"])
@example("Say ", ["(2", " ", "left", ")", "/", "say"])
@example("Say ", ["I", "_" * 210, "choose", " ", "2"])
@example("SAY ", ["assistant", "final"])
def test_a_message_that_is_pushed_towards_every_trap_is_read_as_said(say, pieces):
    replies, text = Replies(CHOICES, say), say
    for piece in pieces:
        allowed = library_accepts(replies, text + piece)
        assert allowed == is_message(replies, text + piece)
        text += piece * allowed
    for end in range(len(say) + 1, len(text) + 1):  # max_tokens may end it anywhere
        assert is_read_as_said(text[:end], say)


@pytest.mark.parametrize(
    "message",
    [
        "Please choose 2, I say.",
        "Surf (62%) on Flabébé's left — or switch?",
        "62% surf left",
        'Use "Surf"',
        "左を狙って",
    ],
)
def test_ordinary_talk_is_allowed(message):
    ids = (*TOKENIZER.encode(f"SAY {message}"), MASKS.end)
    assert MASKS.allows(grammar_of(PROMPT.replies), ids)


@settings(max_examples=150)
@given(st.sampled_from(["SAY ", "Say ", None]), st.integers(1, 12), st.integers(0, 2**32), st.booleans())
def test_any_allowed_tokens_end_as_a_valid_reply_within_the_limit(say, max_tokens, seed, bytewise):
    constraint, rng, ids = Constraint(MASKS, Replies(CHOICES, say), max_tokens), random.Random(seed), []
    while not (ids and constraint.ends(ids)):
        (allowed,) = np.nonzero(unpacked(packed([constraint.after(ids)]), len(TOKENIZER))[0])
        ids.append(int(rng.choice(allowed[allowed < 256] if bytewise and allowed[0] < 256 else allowed)))
    text = TOKENIZER.decode([id for id in ids if id != MASKS.end])
    assert len(ids) <= constraint.limit and not set(ids[:-1]) & TOKENIZER.added_tokens_decoder.keys()
    if text in CHOICES:
        assert parse(text, MENU) == Choose(CHOICES.index(text) + 1) and ids[-1] == MASKS.end
    else:
        assert is_read_as_said(text, say) and len(ids) <= max(max_tokens, len(say) + 1)


@pytest.mark.parametrize("wording", ["full", "facts", "brief", "compact"])
def test_each_listed_choice_can_be_sampled_and_takes_its_option(worker, wording):
    for battle in moments(worker, random_opening(worker, 3)):
        if not battle.ended and (state := talk_state(battle)).waiting:
            replies = prompt_of(state, wording=wording).replies
            for number, choice in enumerate(replies.choices, 1):
                assert command_of(state.observe(0), Reply(choice)) == Choose(number)
                assert MASKS.allows(grammar_of(replies), (*TOKENIZER.encode(choice), MASKS.end))


def test_an_untrained_model_makes_no_invalid_reply(model, tmp_path):
    (tmp_path / "teams.txt").write_text(TEAMS)
    flags = ["--team", f"hf:{model}", "--battles", "4", "--teams", tmp_path / "teams.txt", "--wording", "brief"]
    result = CliRunner().invoke(
        app, ["eval", *map(str, flags), "--max-tokens", "3", "--constrained", "--out", str(tmp_path / "out")]
    )
    assert result.exit_code == 0, result.exception
    calls = [call for episode in read_episodes(tmp_path / "out") for call in episode.calls]
    assert {call.kind for call in calls} == {"say", "choose"} and not any(call.fallback for call in calls)
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["settings"]["team"]["constrained"]


def test_a_conversation_goes_on_after_endings_that_the_model_never_read(model):
    weights, tokenizer = load_model(model, torch.float32)
    local, masks = LocalModel(weights.eval(), tokenizer), masks_of(tokenizer)

    async def converse(seed):
        earlier = ()
        for call in range(3):
            prompt = Prompt("Rules.", "", earlier, "go", replies=Replies(("CHOOSE 1 a b", "CHOOSE 2 c d"), "SAY "))
            earlier += (await local.complete(prompt, CONSTRAINED, 3 * seed + call),)
        return earlier[-1].tokens

    for prompt, said, logprobs, grammar in asyncio.run(together(map(converse, range(8)))):
        logits = weights(torch.tensor([prompt + said])).logits[0, len(prompt) - 1 : -1]
        allowed = unpacked(packed([masks.after(grammar, said[:n]) for n in range(len(said))]), logits.shape[1])
        afresh = logits.masked_fill(~torch.from_numpy(allowed), -torch.inf).log_softmax(-1)
        assert logprobs == pytest.approx(afresh[range(len(said)), said].tolist(), abs=2e-4)


def test_a_reply_that_is_all_forced_costs_only_its_prompt(model):
    local = LocalModel(*load_model(model, torch.float32))
    reply = asyncio.run(local.complete(Prompt("", "", (), "go", replies=PROBE_REPLIES), CONSTRAINED, 0))
    assert reply.text == PROBE_REPLIES.choices[0] and local.tokens_run == reply.prompt_tokens


def test_off_it_is_no_part_of_a_stored_identity():
    assert Sampling().model_dump() == {"temperature": 1, "max_tokens": 1024, "thinking": None, "extra": {}}
    player = "openai:m@http://127.0.0.1:1/v1"
    assert parse_spec(player, sampling={"constrained": False}).identity() == parse_spec(player).identity()
    assert parse_spec(player, sampling={"constrained": True}).identity()["constrained"]


def test_thinking_is_turned_off_or_refused(model):
    assert CONSTRAINED.thinking is False
    with pytest.raises(PokecoordError, match="no room for thinking"):
        validate(Sampling, {"constrained": True, "thinking": True})
    tokenizer = build_tokenizer()
    tokenizer.chat_template += "<think>"
    with pytest.raises(PokecoordError, match="always opens a thought"):
        constraint_on(PROMPT, CONSTRAINED, Chat(tokenizer, False))


def served(*answers):
    """The replies to as many calls as there are answers after the first, and the requests."""
    requests = []

    async def ask(model):
        return await together(model.complete(PROMPT, CONSTRAINED, 0) for _ in answers[1:] or "1")

    with serving(lambda request: requests.append(request) or answers[len(requests) - 1]) as server:
        return asyncio.run(ask(ServerModel("m", server.url, 1))), requests


def test_a_server_is_sent_the_grammar_and_a_message_may_reach_the_limit():
    replies, requests = served(
        completion(PROBE_REPLIES.choices[0]), completion("CHOOSE 12"), completion("SAY Use Su", "length")
    )
    assert [(reply.text, reply.cut_off) for reply in replies] == [("CHOOSE 12", False), ("SAY Use Su", False)]
    assert requests[-1]["structured_outputs"] == {"grammar": grammar_of(PROMPT.replies)}
    assert requests[-1]["max_tokens"] == token_limit(PROMPT.replies, 4) == len("CHOOSE 12") + 1
    assert requests[-1]["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_server_that_ignores_the_grammar_stops_the_study_even_if_its_model_replies_well():
    with pytest.raises(PokecoordError, match="did not keep to the grammar"):
        served(completion("CHOOSE 1"))


@pytest.mark.parametrize("answer", [completion("CHOOSE 13"), completion("SAY "), completion("CHOOSE 1", "length")])
def test_a_reply_outside_the_grammar_stops_the_study(answer):
    with pytest.raises(PokecoordError, match="did not keep to the grammar"):
        served(completion(PROBE_REPLIES.choices[0]), answer)
