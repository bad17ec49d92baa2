"""Against vLLM itself, built for the CPU by setup.sh beside this file.

POKECOORD_VLLM=FOLDER/vllm pytest -m vllm -s
"""

import os
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
import torch
from transformers import AutoTokenizer, Qwen3_5Config, Qwen3_5ForConditionalGeneration

from pokecoord_rl import Study, read_episodes, run_study
from pokecoord_rl.base.config import read_recipe
from pokecoord_rl.inference.vllm.flags import study_flags, training_flags
from pokecoord_rl.inference.vllm.process import VllmProcess
from tests.tiny import TEAMS, TEMPLATES, tiny_recipe
from tests.train.forked import adapter, train

pytestmark = pytest.mark.vllm
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """As small as vLLM's kernels allow, in the multimodal wrapper and with Qwen3.8's template."""
    folder, tokenizer = tmp_path_factory.mktemp("qwen"), AutoTokenizer.from_pretrained(SMOLLM2)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = (TEMPLATES / "qwen3_8.jinja").read_text()
    text = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "vocab_size": 49_216}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64, "initializer_range": 0.1}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2, "eos_token_id": tokenizer.eos_token_id}
    text["layer_types"] = ["linear_attention", "full_attention"]
    rope = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.25, "mrope_interleaved": True}
    text["rope_parameters"] = rope | {"mrope_section": [4, 2, 2]}
    vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 64}
    torch.manual_seed(0)
    model = Qwen3_5ForConditionalGeneration(Qwen3_5Config(text_config=text, vision_config=vision))
    model.to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def servers():
    family = psutil.Process().children(recursive=True)
    return [each for each in family if each.status() != "zombie" and each.name() != "sh" and "serve" in each.cmdline()]


def kills_the_server_once(episode):
    """A reward function, since that runs in the trainer while requests are under way."""
    run = Path(os.environ["WATCHED_RUN"])
    if (run / "checkpoint-4").exists() and not (run / "killed").exists():
        (run / "killed").touch()
        (server,) = [each for each in servers() if each.ppid() == os.getpid()]
        server.kill()
    return 0


def served_run(model, folder, **keys):
    keys |= {"skip_equal_groups": False, "save_steps": 4, "evaluation": {"battles": 0}, "learning_rate": 1e-3}
    run = train(tiny_recipe(model, folder, draws_per_step=1, starts={"script": "max-damage", "share": 1}, **keys))
    gaps = [line["sampler_gap"] for line in run.metrics()]
    print(f"\nsampler gaps of {model}: {' '.join(f'{gap:.0e}' for gap in gaps)}")
    return run, gaps


def served_study(model, server, home, monkeypatch, **keys):
    """The replies, and the share of prompt tokens that came from vLLM's cache."""
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    (home / "teams.txt").write_text(TEAMS.replace("\n- Tackle", ""))
    study = Study(team=f"openai:{model}@{server.url}/v1", battles=2, teams=home / "teams.txt", concurrency=1, **keys)
    assert run_study(study, home / "study", progress=False)["results"][0]["prompt_tokens_per_battle"] > 0
    lines = urlopen(f"{server.url}/metrics").read().decode().splitlines()
    hits, asked = (
        sum(float(line.split()[-1]) for line in lines if line.startswith(f"vllm:prefix_cache_{kind}_total"))
        for kind in ("hits", "queries")
    )
    print(f"\n{hits / asked:.0%} of the prompt tokens of {model} came from the cache")
    return [call.reply for episode in read_episodes(home / "study") for call in episode.calls], hits / asked


def test_ten_steps_of_qwen3_5_with_reloads_survive_a_restart_of_the_server(qwen, tmp_path, monkeypatch):
    monkeypatch.setenv("WATCHED_RUN", str(tmp_path / "run"))
    reward = {"hp_margin": 1, "function": "tests.real_vllm.test_real_vllm:kills_the_server_once"}
    run, gaps = served_run(qwen, tmp_path / "run", max_steps=10, bf16=True, vllm={"start": True}, reward=reward)
    assert len(gaps) == 10 and max(gaps) < 0.05  # bf16 has eight bits, and these log-probabilities are near -10
    log = (run.path / "vllm.log").read_text()
    assert (run.path / "killed").exists() and log.count("Application startup complete") == 2
    assert all(f"-{step}'" in log for step in range(10))
    assert not [each for each in psutil.process_iter(["cmdline"]) if {"serve", qwen} <= set(each.info["cmdline"] or ())]


def test_each_seat_of_qwen3_5_is_served_its_own_adapter_beside_earlier_ones(qwen, tmp_path):
    keys = {"adapters": "per-seat", "partners": {"self": 1, "earlier": 1}, "trained_seat": "alternate"}
    run, gaps = served_run(qwen, tmp_path / "run", max_steps=6, bf16=True, vllm={"start": True}, **keys)
    assert len(gaps) == 6 and max(gaps) < 0.05
    log = (run.path / "vllm.log").read_text()
    assert all(f"-{seat}-{step}'" in log for seat in ("first", "second") for step in range(6))
    first, second = (adapter(run.checkpoint(6) / seat) for seat in ("first", "second"))
    assert not any(torch.equal(first[name], second[name]) for name in first if "lora_B" in name)


def test_a_study_of_qwen3_5_gets_its_thinking_apart_and_most_of_its_prompts_from_the_cache(qwen, tmp_path, monkeypatch):
    sampling = read_recipe(Path("recipes/qwen3.8-27b/study.yaml"))["sampling"] | {"max_tokens": 2}
    with VllmProcess(qwen, study_flags(qwen, 4096), [], tmp_path / "vllm.log") as server:
        replies, cached = served_study(qwen, server, tmp_path, monkeypatch, sampling=sampling)
    assert cached > 0.5 and all(reply.reasoning and not reply.text for reply in replies)


def test_constrained_replies_are_valid_and_scored_with_the_masks_of_the_server(qwen, tmp_path, monkeypatch):
    sampling, style = {"constrained": True, "max_tokens": 6, "temperature": 0.8}, {"wording": "brief"}
    flags = [*training_flags(qwen, 2048, 4, True), "--reasoning-parser", "qwen3"]
    with VllmProcess(qwen, flags, [], tmp_path / "vllm.log") as server:
        served_study(qwen, server, tmp_path, monkeypatch, style=style, sampling=sampling)
        monkeypatch.setenv("VLLM_API_KEY", server.key)
        keys = {"style": style, "sampling": sampling, "bf16": True, "vllm": {"servers": [server.url]}}
        _, gaps = served_run(qwen, tmp_path / "run", max_steps=2, **keys)
    assert {call.kind for episode in read_episodes(tmp_path / "study") for call in episode.calls} == {"say", "choose"}
    assert len(gaps) == 2 and max(gaps) < 0.05


def test_smollm2_plays_a_study_and_trains_with_a_gap_at_the_rounding_of_fp32(tmp_path, monkeypatch):
    keys = {"lora": {"r": 8, "target_modules": ["q_proj", "up_proj"], "last_layers": 2}, "style": {"wording": "brief"}}
    with VllmProcess(SMOLLM2, training_flags(SMOLLM2, 1024, 8, False), [], tmp_path / "vllm.log") as server:
        served_study(SMOLLM2, server, tmp_path, monkeypatch, style=keys["style"], sampling={"max_tokens": 2})
        monkeypatch.setenv("VLLM_API_KEY", server.key)
        _, gaps = served_run(SMOLLM2, tmp_path / "run", max_steps=2, vllm={"servers": [server.url]}, **keys)
    assert len(gaps) == 2 and max(gaps) < 1e-3
