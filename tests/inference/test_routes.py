"""Where keys and requests go. Only servers on loopback are asked; other addresses are judged without a request."""

import pytest

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.routes import key_for, proxy_options
from pokecoord_rl.inference.server import ServerModel
from pokecoord_rl.inference.vllm.client import VllmServer
from tests.inference.chat_server import serving
from tests.inference.test_server import GOOD, ask


@pytest.fixture(autouse=True)
def account(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-made-up")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def test_another_host_gets_nothing_of_the_openai_account_and_its_401_says_so(monkeypatch):
    with serving(lambda request: GOOD) as named, serving(lambda request: (401, {})) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", named.url)
        ask(ServerModel("m", named.url, 1))
        with pytest.raises(PokecoordError, match=r"sent no key.*OPENAI_BASE_URL.*key_variable"):
            ask(ServerModel("m", other.url, 1))
    assert (named.authorization, named.headers["OpenAI-Organization"]) == ("Bearer sk-made-up", "org-made-up")
    assert "made-up" not in str(other.headers)


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://host.example/api.openai.com", False),
    ],
)
def test_openai_is_known_by_its_whole_host_name(url, sent):
    assert bool(key_for(url, "OPENAI_API_KEY").secret) == sent


def test_the_servers_of_a_batch_job_get_the_jobs_key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "of-the-job")
    monkeypatch.setenv("POKECOORD_JOB_SERVERS", "http://a:8000 http://b:8000")
    assert [key_for(f"http://{host}:8000/v1", "OPENAI_API_KEY").secret for host in "abc"] == ["of-the-job"] * 2 + [""]


@pytest.mark.parametrize(
    "sampling",
    [
        {"api_key": "hidden"},
        *({"extra": {name: "hidden"}} for name in ("api_key", "x-api-key", "apiKey", "Authorization", "access_token")),
        {"extra": {"extra_headers": {"X": "hidden"}}},
        {"extra": {"provider": [{"client_secret": "hidden"}]}},
        {"extra": {"user": "Bearer hidden"}},
    ],
)
def test_a_key_among_the_sampling_settings_is_refused_and_not_repeated(sampling):
    with pytest.raises(PokecoordError, match=r"^(?!.*hidden).*key_variable"):
        validate(Sampling, sampling)


def test_settings_that_only_sound_like_keys_pass():
    extra = {"max_completion_tokens": 9, "stop_token_ids": [1], "prompt_cache_key": "a", "skip_special_tokens": False}
    assert validate(Sampling, {"extra": extra}).extra == extra


def test_a_server_on_loopback_is_not_asked_through_the_proxy(monkeypatch):
    proxied = []
    with serving(lambda request: GOOD) as server, serving(lambda request: proxied.append(request) or GOOD) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        ask(ServerModel("m", server.url, 1))
        VllmServer(server.url, 1).unload("adapter")
    assert server.path == "/v1/unload_lora_adapter" and not proxied


def test_only_this_machines_own_addresses_go_past_a_proxy():
    assert all(proxy_options(f"http://{host}:1/v1") for host in ("localhost", "127.0.0.2", "[::1]", "0.0.0.0"))
    assert not any(proxy_options(f"http://{host}/v1") for host in ("host.example", "localhost.example", "192.0.2.1"))
