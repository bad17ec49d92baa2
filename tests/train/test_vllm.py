"""Against tests/vllm_server.py, not vLLM itself."""

from contextlib import ExitStack

import pytest
import torch

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.publisher import Publisher
from pokecoord_rl.train.trainer.settings import TrainerSettings
from tests.tiny import save_tiny, tiny_recipe
from tests.train.forked import launched_ranks, train
from tests.vllm_server import serving

FLAGS = "--enable-lora", "--logprobs-mode", "processed_logprobs"
PROBE = list(range(5, 40))
KEY = "a-key-for-this-test"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("wrapped"), "qwen3.5")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def trained(wrapped, tmp_path_factory):
    """An adapter on Qwen3.5's text class, and the log-probabilities that it gives the probe."""
    saved = tmp_path_factory.mktemp("adapter")
    model = with_adapter(load_model(wrapped, torch.float32)[0], TrainerSettings(output_dir=""))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            weight.data.normal_(0, 0.05)
    model.save_pretrained(saved)
    scores = model(torch.tensor([PROBE])).logits[0].log_softmax(-1)
    return saved, scores[range(len(PROBE) - 1), PROBE[1:]].tolist()


def test_a_published_adapter_gives_the_trainer_s_log_probabilities(wrapped, trained, tmp_path):
    with serving(wrapped, *FLAGS) as server:
        client = VllmServer(server.url, 1)
        name = Publisher([client], tmp_path, True, PROBE).publish(trained[0], 1)
        assert client.score(name, PROBE) == pytest.approx(trained[1], abs=1e-4)
        assert client.score(wrapped, PROBE) != pytest.approx(trained[1], abs=0.01)


def test_an_adapter_under_module_names_that_the_server_ignores_is_refused(wrapped, trained, tmp_path):
    with serving(wrapped, *FLAGS) as server, pytest.raises(PokecoordError, match="ignores its"):
        Publisher([VllmServer(server.url, 1)], tmp_path, False, PROBE).publish(trained[0], 1)


def test_a_server_that_ignores_only_linear_attention_is_refused(wrapped, trained, tmp_path):
    with serving(wrapped, *FLAGS) as server, pytest.raises(PokecoordError, match="ignores its in_proj_z"):
        server.modules = {name: module for name, module in server.modules.items() if "in_proj_z" not in name}
        Publisher([VllmServer(server.url, 1)], tmp_path, True, PROBE).publish(trained[0], 1)


def test_a_server_started_without_a_flag_or_with_another_key_is_named(plain, trained):
    with serving(plain) as server:
        with pytest.raises(PokecoordError, match="--logprobs-mode processed_logprobs"):
            VllmServer(server.url, 1).require_processed_logprobs(PROBE)
        with pytest.raises(PokecoordError, match="--enable-lora"):
            VllmServer(server.url, 1).load("adapter", trained[0])
    with serving(plain, key="another") as server, pytest.raises(PokecoordError, match="401"):
        VllmServer(server.url, 1).models()


def served_run(model, folder, servers, staleness, ranks=({},), **keys):
    with ExitStack() as stack:
        started = [stack.enter_context(serving(model, *FLAGS, key=KEY)) for _ in range(servers)]
        keys |= {"vllm": {"servers": [server.url for server in started], "max_staleness": staleness}}
        keys |= {"sampling": {"max_tokens": 1, "temperature": 0.7}, "skip_equal_groups": False, "save_steps": 100}
        return train(tiny_recipe(model, folder, **keys), ranks=ranks), started


def test_two_servers_sample_ahead_under_a_new_name_for_each_update(plain, tmp_path):
    folder, servers = served_run(plain, tmp_path / "run", 2, 1, max_steps=3, evaluation={"battles": 0})
    assert [line["staleness"] for line in folder.metrics()] == [0, 1, 1]
    fresh, *stale = (line["sampler_gap"] for line in folder.metrics())
    assert fresh < 1e-4 < min(stale)  # the loss sees the log-probabilities of the policy that sampled
    assert [line["draws"] for line in folder.read("draws.jsonl")] == [[0, 1], [2, 3], [4, 5]]
    for server in servers:
        assert len(set(server.ever_loaded)) == len(server.ever_loaded) and not server.adapters
        assert {name.rpartition("-")[2] for name in server.sampled if name != plain} == {"0", "1"}
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_zero3_trains_and_evaluates_qwen3_5_on_a_server(wrapped, tmp_path):
    ranks = launched_ranks("zero3", tmp_path)
    folder, _ = served_run(wrapped, tmp_path / "run", 1, 0, ranks)
    assert [(line["staleness"], line["sampler_gap"] < 1e-4) for line in folder.metrics()] == [(0, True)] * 2
    assert folder.metrics()[0]["grad_norm"] > 1e-3
    assert [evaluated.step for evaluated in folder.evaluations()] == [0, 2]


def test_a_server_that_has_lost_its_adapters_gets_them_back(wrapped, trained, tmp_path):
    with serving(wrapped, *FLAGS) as server:
        client = VllmServer(server.url, 1, tmp_path)
        name = Publisher([client], tmp_path, True, PROBE).publish(trained[0], 1)
        server.adapters.clear()
        assert client.score(name, PROBE) == pytest.approx(trained[1], abs=1e-4)
