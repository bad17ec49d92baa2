import asyncio
import socket
import threading
import time
from email.utils import formatdate

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.completions import request_body
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.server import ServerModel
from pokecoord_rl.types import Prompt, Reply
from tests.inference.chat_server import DROP, HALF, TRICKLE, completion, serving

PROMPT = Prompt("The rules.", "", (), "1. Tackle")
GOOD = completion("CHOOSE 1")


def ask(model):
    return asyncio.run(model.complete(PROMPT, Sampling(), seed=2**62 + 7))


def reply_after(*answers):
    left = list(answers)
    with serving(lambda request: left.pop(0)) as server:
        reply = ask(ServerModel("m", server.url, 1, first_wait=0))
    assert not left
    return reply


def failure_on(answer):
    """The error, and how many requests came before it."""
    requests = []
    with serving(lambda request: requests.append(request) or answer) as server, pytest.raises(PokecoordError) as error:
        ask(ServerModel("m", server.url, 1, first_wait=0))
    return str(error.value), len(requests)


def test_reply_keeps_text_and_token_counts():
    reply = reply_after(GOOD)
    assert (reply.text, reply.prompt, reply.prompt_tokens, reply.completion_tokens) == ("CHOOSE 1", PROMPT, 100, 5)


@pytest.mark.parametrize(
    "fault",
    [
        (429, {"error": {"message": "slow down"}}),
        (429, {"error": {"message": "You exceeded your current quota. Please retry in 3.2s."}}),
        (429, {"error": {"message": "Quota exceeded for requests per minute"}}),
        (500, "Internal Server Error"),
        (503, {}),
        {"error": {"message": "overloaded", "code": 502}},
        {"error": "overloaded"},
        {"choices": []},
        completion("CHOO", "abort"),
        "<html>",
        "[]",
        DROP,
        HALF,
        pytest.param("[" * 100_000, id="deep"),
    ],
)
def test_passing_fault_is_retried(fault):
    assert reply_after(fault, fault, GOOD).text == "CHOOSE 1"


def test_waits_double_and_honour_retry_after(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    answers = [(500, {}), (500, {}), (429, {"wait": 40}), GOOD]
    with serving(lambda request: answers.pop(0)) as server:
        ask(ServerModel("m", server.url, 1, first_wait=1))
    assert [int(wait) for wait in waits if wait] == [1, 2, 40]


def test_retry_after_may_be_a_date(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    reply_after((429, {"wait": formatdate(time.time() + 600, usegmt=True)}), (429, {"wait": "soon"}), GOOD)
    assert [wait for wait in waits if wait] == [pytest.approx(585, abs=15)]


def test_request_that_hangs_is_sent_again(monkeypatch):
    monkeypatch.setenv("POKECOORD_SERVER_TIMEOUT", "1")
    first, answered = iter([True]), threading.Event()
    with serving(lambda request: answered.wait(60) and DROP if next(first, False) else GOOD) as server:
        assert ask(ServerModel("m", server.url, 1, first_wait=0)).text == "CHOOSE 1"
        answered.set()


def test_server_that_stays_down_is_an_error_and_not_a_reply():
    message, requests = failure_on((503, {"error": {"message": "loading"}}))
    assert "503: loading" in message and requests == 8


def test_address_where_nothing_listens_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        with pytest.raises(PokecoordError, match=f"{url} cannot be reached"):
            ask(ServerModel("m", url, 1, first_wait=0))


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, {"error": {"message": "bad key"}}), "OPENAI_API_KEY"),
        ({"error": {"message": "bad key", "code": 401}}, "OPENAI_API_KEY"),
        ((404, {"error": {"message": "The model `m` does not exist."}}), "`m` does not exist"),
        ((400, {"detail": "unknown field"}), "unknown field"),
        ((429, {"error": {"message": "Check your plan.", "code": "insufficient_quota"}}), "quota is spent"),
        ((429, {"error": {"message": "Insufficient balance"}}), "quota is spent"),
        ({"error": {"message": "Check your plan.", "code": "insufficient_quota"}}, "quota is spent"),
        ((429, {"wait": 86400}), "a wait of 1440 minutes"),
        ((400, {"error": {"message": "This model's maximum context length is 4096"}}), "--prompt-budget"),
        ((500, {"error": {"message": "the request exceeds the available context size"}}), "--prompt-budget"),
    ],
)
def test_lasting_fault_stops_at_once_with_its_cause(answer, advice):
    message, requests = failure_on(answer)
    assert advice in message and requests == 1


def test_key_reaches_the_server_but_not_the_error(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up\n")
    with serving(lambda request: (401, {"error": {"message": "sk-made-up is wrong"}})) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(PokecoordError, match=r"\[key\] is wrong"):
            ask(ServerModel("m", server.url, 1))
        assert server.authorization == "Bearer sk-made-up"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_choice_in_the_reasoning_is_not_the_reply(field):
    reply = reply_after(completion(None, **{field: "CHOOSE 2"}))
    assert (reply.text, reply.reasoning) == ("", "CHOOSE 2")


def test_reply_at_the_token_limit_is_cut_off():
    assert reply_after(completion("CHOOSE 1", "length")).cut_off


@pytest.mark.parametrize("usage", [{}, {"usage": None}, {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}])
def test_missing_usage_is_unknown(usage):
    reply = reply_after(completion("CHOOSE 1", usage=False) | usage)
    assert reply.prompt_tokens is None and reply.completion_tokens is None


def test_content_in_parts_or_with_half_a_character_is_plain_text():
    assert reply_after(completion([{"type": "text", "text": "SAY \ud83d"}])).text == "SAY ?"


def test_sampling_settings_pass_through():
    extra = {"top_k": 20, "seed": None, "max_completion_tokens": 9, "chat_template_kwargs": {"style": "terse"}}
    assert request_body("m", PROMPT, Sampling(thinking=False, extra=extra), 1) == {
        "model": "m",
        "messages": PROMPT.messages(),
        "temperature": 1.0,
        "top_k": 20,
        "max_completion_tokens": 9,
        "chat_template_kwargs": {"style": "terse", "enable_thinking": False},
    }


def test_requests_fill_their_bound_and_never_pass_it_in_successive_loops():
    together, room, over = threading.Barrier(3, timeout=60), threading.Semaphore(3), []

    def answer(request):
        over.append(not room.acquire(blocking=False))
        together.wait()
        room.release()
        return GOOD

    async def nine(model):
        return await asyncio.gather(*(model.complete(PROMPT, Sampling(), seed) for seed in range(9)))

    with serving(answer) as server:
        model = ServerModel("m", server.url, 3)
        for _ in range(2):
            asyncio.run(nine(model))
    assert over == [False] * 18


def test_an_empty_reply_is_not_sent_back_empty():
    again = Prompt("The rules.", "", (Reply(" ", PROMPT),), "Again.")
    assert all(message["content"].strip() for message in request_body("m", again, Sampling(), 1)["messages"])


@pytest.mark.parametrize("words", ["System role not supported", "Conversation roles must alternate user/assistant"])
def test_without_a_system_role_the_rules_go_into_the_first_user_message(words):
    seen = []

    def answer(request):
        seen.append(request["messages"])
        return (400, {"error": {"message": words}}) if seen[-1][0]["role"] == "system" else GOOD

    with serving(answer) as server:
        model = ServerModel("m", server.url, 1)
        assert [ask(model).text for _ in range(2)] == ["CHOOSE 1"] * 2
    assert seen[1:] == [[{"role": "user", "content": "The rules.\n\n1. Tackle"}]] * 2
    assert failure_on((400, {"error": {"message": words}}))[1] == 2


def test_a_url_keeps_its_query_and_one_without_v1_is_told_so():
    with serving(lambda request: GOOD) as server:
        for ending in ("", "/", "/chat/completions"):
            ask(ServerModel("m", f"{server.url}{ending}?api-version=2024-06-01", 1))
            assert server.path == "/v1/chat/completions?api-version=2024-06-01"
        with pytest.raises(PokecoordError, match=f"no /v1 at its end; try {server.url}"):
            ask(ServerModel("m", server.url.removesuffix("/v1"), 1))


def test_a_reply_that_trickles_meets_a_deadline(monkeypatch):
    monkeypatch.setenv("POKECOORD_SERVER_TIMEOUT", "1")
    assert reply_after(TRICKLE, GOOD).text == "CHOOSE 1"


def test_waiting_in_the_queue_of_a_server_that_makes_progress_is_no_timeout(monkeypatch):
    monkeypatch.setenv("POKECOORD_SERVER_TIMEOUT", "2")
    monkeypatch.setenv("POKECOORD_SERVER_ATTEMPTS", "1")

    async def queued(model):
        return await asyncio.gather(*(model.complete(PROMPT, Sampling(), seed) for seed in range(6)))

    with serving(lambda request: time.sleep(0.5 * request["seed"]) or GOOD) as server:
        assert len(asyncio.run(queued(ServerModel("m", server.url, 6)))) == 6


def test_an_answer_past_the_limit_stops_the_run():
    assert failure_on(" " * 50_000_001)[0].endswith("over the limit of 50 MB.")


def test_an_echoed_key_is_masked(monkeypatch):
    monkeypatch.setenv("OWN_KEY", "sk-made-up")
    with serving(lambda request: completion("SAY sk-made-up", reasoning="sk-made-up", refusal="sk-made-up")) as server:
        reply = ask(ServerModel("m", server.url, 1, key_variable="OWN_KEY"))
    assert (reply.text, reply.reasoning, reply.fault.detail) == ("SAY [key]", "[key]", "[key]")


@pytest.mark.parametrize("count", [-5, 10**30, True, "7"])
def test_impossible_usage_is_unknown(count):
    reply = reply_after(GOOD | {"usage": {"prompt_tokens": count, "completion_tokens": count}})
    assert reply.prompt_tokens is None and reply.completion_tokens is None


@pytest.mark.parametrize(
    ("usage", "written"),
    [
        ({"completion_tokens": 5, "total_tokens": 105}, 5),
        ({"completion_tokens": 5, "total_tokens": 1005}, 905),
        ({"total_tokens": 1005}, 905),
        ({"completion_tokens": 5, "total_tokens": 0}, 5),
        ({"completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 900}}, 905),
        ({"completion_tokens": 5, "total_tokens": 1005, "completion_tokens_details": {"reasoning_tokens": 900}}, 905),
        ({"completion_tokens": 905, "total_tokens": 1005, "completion_tokens_details": {"reasoning_tokens": 900}}, 905),
    ],
)
def test_thinking_is_counted_once_wherever_the_server_puts_it(usage, written):
    reply = reply_after(GOOD | {"usage": {"prompt_tokens": 100, **usage}})
    assert (reply.prompt_tokens, reply.completion_tokens) == (100, written)
