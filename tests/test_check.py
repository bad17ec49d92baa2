"""`pokecoord check`, and the server that a run starts. vLLM is stood in for by tests/vllm_server.py."""

import os
import socket
import sys
import time

import psutil
import pytest
import torch
from typer.testing import CliRunner

from pokecoord_rl import PokecoordError
from pokecoord_rl.base import gpus
from pokecoord_rl.cli import app
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.inference.local.recurrent import fallback_notice
from pokecoord_rl.inference.vllm.client import VllmServer
from pokecoord_rl.inference.vllm.process import VllmProcess
from pokecoord_rl.train.check import machine
from pokecoord_rl.train.check.run import check_recipe
from tests.tiny import save_tiny, tiny_recipe
from tests.train.forked import pokecoord, run, write_recipe
from tests.vllm_server import serving

FLAGS = "--enable-lora", "--logprobs-mode", "processed_logprobs"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"), "qwen3.5")


def check(keys, home):
    return run(pokecoord, "check", "--config", write_recipe(keys), home=home)


def failures(keys):
    return {each.subject: each.text for each in check_recipe(write_recipe(keys)) if each.verdict == "failed"}


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def test_a_recipe_that_can_run_passes_with_its_figures_and_leaves_nothing(model, tmp_path):
    code, output = check(tiny_recipe(model, tmp_path / "run", batch_tokens=512), tmp_path)
    assert code == 0, output
    for subject in (
        "Node",
        "Kernels",
        "Sampler gap",
        "Peak memory",
        "Invalid replies",
        "Sampling",
        "Bottleneck",
        "Time",
    ):
        assert f" {subject}: " in output
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_an_ignored_adapter_is_named(model, tmp_path):
    with serving(model, *FLAGS) as server:
        server.modules = {}
        code, output = check(tiny_recipe(model, tmp_path / "run", vllm={"servers": [server.url]}), tmp_path)
    assert code == 1 and "loads the adapter but ignores its" in output


def test_every_quick_failure_is_named_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("POKECOORD_NODE", "no-such-node")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    servers = {"servers": [f"http://127.0.0.1:{closed_port()}"]}
    found = failures(tiny_recipe("Qwen/Qwen3.5-2B", tmp_path / "run", vllm=servers))
    assert found.keys() == {"Node", "Model", "Server"}
    assert "Install it or set POKECOORD_NODE" in found["Node"]
    assert "not in the cache, and HF_HUB_OFFLINE is set" in found["Model"] and "pokecoord setup" in found["Model"]
    assert "Start it, or correct vllm.servers" in found["Server"]


def test_a_missing_vllm_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setenv("POKECOORD_VLLM", "no-such-vllm")
    assert "--vllm.start false" in failures(tiny_recipe(model, tmp_path / "run", vllm={"start": True}))["vLLM"]


def test_a_model_with_a_shard_missing_is_not_taken_for_cached(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors.index.json").write_text(
        '{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'
    )
    (tmp_path / "1.safetensors").touch()
    with pytest.raises(PokecoordError, match="Some of the weights"):
        checkpoints.require_weights(str(tmp_path))


def test_a_study_is_tried_and_its_dead_server_named(tmp_path):
    recipe = tmp_path / "study.yaml"
    recipe.write_text("team: py:tests.test_check:first_option\nbattles: 4\n")
    assert {each.subject: each.text for each in check_recipe(recipe)}["Invalid replies"].startswith("0 of ")
    *_, unstated, dead = check_recipe(recipe, ["--team", f"openai:a-model@http://127.0.0.1:{closed_port()}/v1"])
    assert (unstated.verdict, dead.verdict) == ("warning", "failed")
    assert "top_p and top_k" in unstated.text and "cannot be reached" in dead.text


def first_option(obs):
    return "CHOOSE 1"


def program(folder, name, text, monkeypatch):
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(("cuda", "told"), [("13.0", "needs driver 580"), (None, "built for the CPU"), ("12.8", "550")])
def test_the_driver_is_held_against_the_build(tmp_path, monkeypatch, cuda, told):
    program(tmp_path, "nvidia-smi", "echo 0, NVIDIA A100-PCIE-40GB, 550.54.15", monkeypatch)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    finding = machine.torch_driver()
    assert told in finding.text and (finding.verdict == "ok") == (cuda == "12.8")


def test_a_fallback_to_slow_kernels_is_announced(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert "flash-linear-attention (ModuleNotFoundError) or causal-conv1d" in fallback_notice()


@pytest.mark.parametrize(
    ("visible", "ranks", "training", "sampling"),
    [("4,5", 1, "4", "5"), ("0", 1, "0", "0"), ("0,1", 2, "01", "01"), ("0,1,2,3", 1, "0", "12"), ("", 1, "", "")],
)
def test_cards_are_shared_out(monkeypatch, visible, ranks, training, sampling):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    with gpus.kept_for_training() as shares:
        assert shares == (list(training), list(sampling))
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ",".join(training)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible


def test_qwen_is_served_with_a_fine_cache_and_a_reasoning_parser(model):
    flags = CliRunner().invoke(app, ["setup", "--vllm-flags", model]).stdout
    assert flags.endswith("--prefix-match-unit 16 --language-model-only --reasoning-parser qwen3\n")


def test_a_batch_script_is_told_the_files_and_the_server_of_a_run(model, tmp_path):
    words = ["--config", "recipes/qwen3.5-2b/grpo.yaml", "--model", model, "--output_dir", str(tmp_path / "a run")]
    told = CliRunner().invoke(app, ["train", "--for-job", *words, "--lora.r", "20"]).stdout
    facts = dict(line.split("=", 1) for line in told.splitlines())
    assert facts.pop("vllm_flags").endswith("--max-lora-rank 32")
    assert facts == {
        "stop_file": f"{tmp_path}/a run/STOP",
        "last_card": f"{tmp_path}/a run/checkpoint-400/pokecoord.json",
        "base_model": model,
        "starts_vllm": "yes",
    }
    assert not (tmp_path / "a run").exists()


HEALTHY = """
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200), self.send_header("content-type", "application/json"), self.end_headers()
        self.wfile.write(b'{"data": [{"id": "base"}]}')
http.server.HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""


def test_a_server_that_dies_is_started_again_three_times_and_leaves_no_worker(tmp_path, monkeypatch):
    (tmp_path / "healthy.py").write_text(HEALTHY)
    worker = f"sleep 900 & echo $! >>{tmp_path}/workers"
    program(tmp_path, "vllm", f'{worker}; exec {sys.executable} {tmp_path}/healthy.py "$@"', monkeypatch)
    with VllmProcess("base", [], [], tmp_path / "log") as server:
        client = VllmServer(server.url, 1, failure=lambda: server.failure)
        for _ in range(4):
            assert client.models() == ["base"]
            server._process.kill()
        with pytest.raises(PokecoordError, match="It ended 4 times"):
            client.models()
    workers = [int(pid) for pid in (tmp_path / "workers").read_text().split()]
    assert len(workers) == 4
    for _ in range(600):  # a signal takes a moment
        if not (
            left := [p for p in psutil.process_iter(["status"]) if p.pid in workers and p.info["status"] != "zombie"]
        ):
            break
        time.sleep(0.05)
    assert not left


def test_a_server_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    program(tmp_path, "vllm", "echo ValueError: no room for the cache; exit 1", monkeypatch)
    with pytest.raises(PokecoordError, match="no room for the cache"), VllmProcess("base", [], [], tmp_path / "log"):
        pass
