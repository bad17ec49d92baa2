import asyncio

import pytest
import torch

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat, shared_length
from pokecoord_rl.inference.local.kv_cache import Layout
from pokecoord_rl.inference.local.model import LocalModel, load_model
from pokecoord_rl.inference.local.sampler import pick
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.types import Prompt, Tokens
from tests.tiny import save_tiny


@pytest.fixture(scope="module", params=["qwen3", "qwen3.5"])
def loaded(request, tmp_path_factory):
    model, tokenizer = load_model(save_tiny(tmp_path_factory.mktemp("tiny"), request.param), torch.float32)
    return model.eval(), tokenizer


async def converse(model, number, sampling):
    replies = ()
    for call in range(3):
        prompt = Prompt("Rules for all.", f"Sheet {number % 2}.", replies, f"Question {call} " + "x" * (3 * number))
        replies += (await model.complete(prompt, sampling, seed=10 * number + call),)
    return replies


def conversations(model, numbers, sampling):
    return asyncio.run(together(converse(model, number, sampling) for number in numbers))


def read_afresh(model, tokens, temperature):
    with torch.no_grad():
        logits = model(torch.tensor([tokens.prompt + tokens.completion])).logits[0, len(tokens.prompt) - 1 : -1]
    return (logits / temperature).log_softmax(-1).gather(1, torch.tensor(tokens.completion)[:, None])[:, 0].tolist()


def stopping_often(model, tokenizer, monkeypatch, budget=None):
    """Replies of many lengths, some longer than a burst, so that rows join and leave."""
    monkeypatch.setattr(model.generation_config, "eos_token_id", list(range(0, len(tokenizer), 25)))
    return LocalModel(model, tokenizer, budget)


@pytest.mark.parametrize("budget", [None, 0])
def test_cached_logprobs_equal_those_of_reading_each_prompt_afresh(loaded, monkeypatch, budget):
    local, sampling = stopping_often(*loaded, monkeypatch, budget), Sampling(max_tokens=40, temperature=0.8)
    replies = [reply for replies in conversations(local, range(5), sampling) for reply in replies]
    assert {reply.cut_off for reply in replies} == {True, False}
    for reply in replies:
        assert reply.tokens.logprobs == pytest.approx(read_afresh(loaded[0], reply.tokens, 0.8), abs=2e-4)


def test_a_conversation_is_the_same_alone_or_among_others(loaded, monkeypatch):
    sampling = Sampling(max_tokens=12)
    (alone,) = conversations(stopping_often(*loaded, monkeypatch), [3], sampling)
    among = conversations(stopping_often(*loaded, monkeypatch), range(5), sampling)[3]
    assert [reply.tokens.completion for reply in alone] == [reply.tokens.completion for reply in among]


def test_each_token_of_a_conversation_is_read_once(loaded):
    local = LocalModel(*loaded)
    (replies,) = conversations(local, [0], Sampling(max_tokens=5))
    assert local.tokens_run == len(replies[-1].tokens.prompt + replies[-1].tokens.completion) - 1


def test_versions_of_one_call_share_its_prompt(loaded):
    local, prompt = LocalModel(*loaded), Prompt("Rules.", "", (), "Question")
    replies = asyncio.run(together(local.complete(prompt, Sampling(max_tokens=1), seed) for seed in range(8)))
    assert local.tokens_run == replies[0].prompt_tokens
    assert len({reply.tokens.completion for reply in replies}) > 1


def test_versions_share_a_row_until_they_part(loaded):
    prompt, sampling = Prompt("Rules.", "", (), "Question"), Sampling(max_tokens=6, temperature=0.25)
    local = LocalModel(*loaded)
    replies = asyncio.run(together(local.complete(prompt, sampling, seed) for seed in range(24)))
    prefixes = {reply.tokens.completion[:n] for reply in replies for n in range(1, len(reply.tokens.completion))}
    assert local.tokens_run - replies[0].prompt_tokens == len(prefixes) < 24 * 5
    for seed, reply in list(enumerate(replies))[:6]:
        assert asyncio.run(LocalModel(*loaded).complete(prompt, sampling, seed)).text == reply.text
        assert reply.tokens.logprobs == pytest.approx(read_afresh(loaded[0], reply.tokens, 0.25), abs=5e-4)


@pytest.mark.parametrize("thinking", [True, False])
def test_prompts_follow_the_chat_template_and_then_only_append(loaded, thinking):
    tokenizer = loaded[1]
    (replies,) = conversations(LocalModel(*loaded), [1], Sampling(max_tokens=4, thinking=thinking))
    first, second = replies[0].tokens, replies[1].tokens
    rendered = tokenizer.apply_chat_template(
        replies[0].prompt.messages(), add_generation_prompt=True, enable_thinking=thinking
    )
    assert list(first.prompt) == rendered["input_ids"]
    known = first.prompt + first.completion
    assert second.prompt[: len(known)] == known
    assert tokenizer.decode(second.prompt[len(known) :]).startswith("<|im_end|>\n<|im_start|>user\nQuestion 1")


def test_thinking_that_the_template_opened_and_the_model_never_closed_is_marked(tmp_path):
    tokenizer = load_model(save_tiny(tmp_path, "qwen3.5"), torch.float32)[1]
    chat = Chat(tokenizer, thinking=True)
    ids = (*chat.ids("SAY my secret"), tokenizer.eos_token_id)
    assert chat.reply(Prompt("", "", (), ""), Tokens((1,), ids, ())).text == "<think>SAY my secret"


def test_tokens_are_drawn_with_the_probabilities_that_are_reported():
    logits = torch.tensor([[0.5, 0.3, 0.15, 0.05]]).log()
    tokens, logprobs = pick(logits, Sampling(extra={"top_k": 2}), (torch.arange(1000)[None] + 0.5) / 1000)
    assert tokens[0].bincount().tolist() == [625, 375]
    assert logprobs.exp().unique().tolist() == pytest.approx([0.375, 0.625])


def test_a_prompt_beyond_the_context_is_refused(loaded):
    with pytest.raises(PokecoordError, match="do not fit"):
        asyncio.run(LocalModel(*loaded).complete(Prompt("", "", (), "x" * 40_000), Sampling(), 0))


def test_a_prompt_that_begins_like_an_earlier_one_is_read_from_where_they_part(loaded):
    local, sampling = LocalModel(*loaded), Sampling(max_tokens=1)
    texts = ["The left foe is fit", "The right foe is fit", "The left foe is failing", "The left foe"]
    earlier = []
    for text in texts:
        before = local.tokens_run
        tokens = asyncio.run(local.complete(Prompt("Rules.", "", (), text), sampling, 0)).tokens
        assert tokens.logprobs == pytest.approx(read_afresh(loaded[0], tokens, 1), abs=2e-4)
        if not Layout.of(loaded[0].config).recurrent:
            known = max((shared_length(tokens.prompt, other) for other in earlier), default=0)
            assert local.tokens_run - before == len(tokens.prompt) - known
        earlier.append(tokens.prompt)
