"""What vLLM, the kernels and W&B need on a GPU node. The cards are those that a stand-in for nvidia-smi reports."""

import os
import re
import shlex
import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from click.testing import CliRunner as ClickRunner
from transformers import AutoModelForCausalLM
from typer.testing import CliRunner

from pokecoord_rl import PokecoordError
from pokecoord_rl.base.gpus import kept_for_training
from pokecoord_rl.bench.shapes import config_of
from pokecoord_rl.cli import app
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.vllm.process import VllmProcess
from pokecoord_rl.inference.vllm.room import weight_bytes
from pokecoord_rl.train.check import machine, pace
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.run.serving import serving
from tests.tiny import save_tiny
from tests.vllm_server import parse_flags

ROOT = Path(__file__).parents[1]
A100, H100 = 40_960, 81_559
"""In MiB."""
SMALL, MEDIUM, LARGE = "qwen3.5-2b", "qwen3.5-9b", "qwen3.8-27b"


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """By shape, a folder with only its config.json."""
    home = tmp_path_factory.mktemp("shapes")
    for shape in (SMALL, MEDIUM, LARGE):
        config_of(shape).save_pretrained(home / shape)
    return {shape: str(home / shape) for shape in (SMALL, MEDIUM, LARGE)}


@pytest.fixture
def program(tmp_path, monkeypatch):
    def install(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]))
    for name in ("CUDA_VISIBLE_DEVICES", "VLLM_NO_USAGE_STATS", "FLASHINFER_WORKSPACE_BASE"):
        monkeypatch.delenv(name, raising=False)
    return install


@pytest.fixture
def cards(program):
    def install(count, mebibytes):
        answer = f'case "$1" in *memory.total) echo "$n, GPU-$n, {mebibytes}";; *) echo "$n, Card, 580.1";; esac'
        program("nvidia-smi", f"for n in {' '.join(map(str, range(count)))}; do {answer}; done")

    return install


def recipe_of(shape, **keys):
    return load_recipe(ROOT / "recipes" / shape / "grpo.yaml", keys)


def own_server(model, recipe):
    with kept_for_training() as shares:
        return parse_flags(["serve", model, *serving(model, recipe.game, recipe.trainer, shares.shared).flags])


def test_the_weights_are_reckoned_as_transformers_builds_them(qwen):
    for shape, folder in qwen.items():
        with torch.device("meta"):
            built = AutoModelForCausalLM.from_config(config_of(shape))
        assert weight_bytes(folder) == pytest.approx(2 * built.num_parameters(), rel=0.005)


@pytest.mark.parametrize(
    ("shape", "count", "size", "sampling"),
    [
        (SMALL, 1, A100, 0.4),
        (MEDIUM, 2, A100, 0.92),
        (MEDIUM, 1, H100, 0.4),
        (LARGE, 2, H100, 0.92),
        (LARGE, 3, A100, 1.84),
    ],
)
def test_vllm_has_a_cache_block_for_each_sequence_and_room_for_the_recipe_s(qwen, cards, shape, count, size, sampling):
    """`sampling` is how many cards' memory the server has."""
    cards(count, size)
    recipe, text = recipe_of(shape, **{"vllm.concurrency": 4096}), config_of(shape)
    flags = own_server(qwen[shape], recipe)
    # As vLLM 0.35.0 counts: a page holds one layer's state, and a block has a page for each attention layer.
    values, keys = text.linear_num_value_heads * 128, text.linear_num_key_heads * 128
    block = (values * 128 * 4 + (2 * keys + values) * 3 * 2) * text.layer_types.count("full_attention")
    blocks = (sampling * size * 2**20 - weight_bytes(qwen[shape]) - 8e9) / block
    assert 96 <= pace.replies_at_once(recipe) <= flags.max_num_seqs < min(blocks, 1024)
    assert flags.enable_mamba_shared_prefix_checkpoint and flags.prefix_match_unit == "16"


def test_a_server_with_room_takes_the_requests_of_all_ranks(qwen, cards, monkeypatch):
    cards(3, H100)
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert own_server(qwen[SMALL], recipe_of(SMALL, **{"vllm.concurrency": 50})).max_num_seqs == 100


def test_a_card_that_does_not_tell_its_memory_gets_the_concurrency(qwen, cards):
    cards(1, "[N/A]")
    assert own_server(qwen[SMALL], recipe_of(SMALL)).max_num_seqs == 256


@pytest.mark.parametrize(("count", "bf16", "dtype"), [(1, False, "auto"), (1, True, "bfloat16"), (0, False, "float32")])
def test_vllm_is_never_asked_for_fp32_on_a_gpu(qwen, cards, count, bf16, dtype):
    cards(count, A100)
    assert own_server(qwen[SMALL], recipe_of(SMALL, bf16=bf16)).dtype == dtype


def test_the_adapters_of_both_seats_are_served_together(qwen, cards):
    assert own_server(qwen[SMALL], recipe_of(SMALL, adapters="per-seat")).max_loras == 4


def test_a_run_s_server_reports_no_use_and_builds_outside_home(program, tmp_path, monkeypatch):
    program("vllm", 'echo "Error: $VLLM_NO_USAGE_STATS $FLASHINFER_WORKSPACE_BASE"')
    monkeypatch.delenv("POKECOORD_VLLM", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "/store/cache")
    with pytest.raises(PokecoordError, match="Error: 1 /store/cache"), VllmProcess("base", [], [], tmp_path / "log"):
        pass


def test_a_model_on_a_gpu_asks_the_hub_for_no_kernel(tmp_path, monkeypatch):
    folder = save_tiny(tmp_path, "qwen3.5")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_device_type", lambda _: "cuda")
    monkeypatch.setattr("kernels._internals.layer.repos._find_capability", lambda _: 90)
    with pytest.raises(ValueError, match="offline mode"):
        AutoModelForCausalLM.from_pretrained(folder)
    assert not load_model(folder, torch.float32, trainable=True)[0].train().use_kernels


def study_server(model, *words):
    told = CliRunner().invoke(app, ["setup", "--vllm-flags", model, *words], catch_exceptions=False)
    return parse_flags(["serve", model, *told.stdout.split()])


def test_a_study_s_server_leaves_room_for_the_players_that_load_beside_it(qwen, cards, tmp_path):
    cards(1, A100)
    (tmp_path / "study.yaml").write_text(f"opponent: hf:{qwen[SMALL]}\nconcurrency: 128\n")
    study = ["--", "--config", str(tmp_path / "study.yaml"), "--team", f"vllm:{qwen[MEDIUM]}", "--factorial"]
    shared = study_server(qwen[MEDIUM], "--shares-cards", *study)
    left = (1 - float(shared.gpu_memory_utilization)) * A100 * 2**20
    assert 4e9 < left - weight_bytes(qwen[SMALL]) < 8e9 and shared.max_num_seqs == 128
    assert study_server(qwen[MEDIUM], *study).gpu_memory_utilization is None
    assert study_server(qwen[MEDIUM], "--shares-cards", *study, "--opponent=bot:random").gpu_memory_utilization is None
    with pytest.raises(PokecoordError, match=r"does not fit in vLLM beside hf:.*--nodes"):
        study_server(qwen[MEDIUM], "--shares-cards", *study, "--partner", f"hf:{qwen[MEDIUM]}")


@pytest.mark.parametrize(("nodes", "serves", "shares"), [("a", "a", True), ("a b", "b", False)])
def test_a_study_job_serves_on_a_spare_node_or_else_shares_its_own(program, tmp_path, nodes, serves, shares):
    """Slurm's commands only note what they were asked."""
    program("scontrol", f'[ "$2" = hostnames ] && printf "%s\\n" {nodes} || echo NodeAddr=127.0.0.1')
    noted = "$* $VLLM_NO_USAGE_STATS $FLASHINFER_WORKSPACE_BASE"
    program("srun", f'echo "{noted}" >>calls; touch started; exec sleep 60')
    program("curl", "until [ -e started ]; do sleep 0.05; done")
    program("pokecoord", 'echo "$*" >>calls; echo --told')
    (tmp_path / "slurm").symlink_to(ROOT / "slurm")
    (tmp_path / "site.env").write_text("export XDG_CACHE_HOME=/store/cache\n")
    job = dict.fromkeys(["JOB_NAME", "JOB_ID", "JOB_NODELIST", "CPUS_ON_NODE"], "1")
    job |= {f"ARRAY_TASK_{name}": "1" for name in ("ID", "MIN", "MAX", "COUNT")}
    environment = os.environ | {f"SLURM_{name}": text for name, text in job.items()} | {"POKECOORD_SITE": "./site.env"}
    players = ["--team", "vllm:large", "--opponent", "hf:small"]
    subprocess.run(["bash", "slurm/study.sbatch", "--check", *players], cwd=tmp_path, env=environment, check=True)
    setup, server, _ = (tmp_path / "calls").read_text().splitlines()
    assert setup.split() == ["setup", "--vllm-flags", "large", *["--shares-cards"] * shares, "--", *players]
    assert server.startswith(f"--nodelist={serves} ") and server.endswith("--told 1 /store/cache")


def test_the_installer_gets_vllm_s_kernels_without_a_gpu_and_a_triton_that_hopper_takes(program, tmp_path):
    program("noting", f'echo "$VLLM_TARGET_DEVICE $*" >>{tmp_path}/calls')
    program(
        "python3", f'mkdir -p "$3/bin"; ln -s {tmp_path}/noting "$3/bin/pip"; ln -s {tmp_path}/noting "$3/bin/vllm"'
    )
    environment = os.environ | {"POKECOORD_STORE": str(tmp_path / "store")}
    subprocess.run(["bash", ROOT / "slurm/install.sh"], cwd=tmp_path, env=environment, check=True)
    ours, *_, server, kernels = (tmp_path / "calls").read_text().splitlines()
    assert "triton>=3.7.1" in ours.split()
    assert server.endswith("vllm==0.35.0") and kernels == "cpu download-kernels"


@pytest.mark.parametrize(
    ("generation", "version", "fails"), [(9, "3.6.0", True), (9, "3.7.1", False), (8, "3.6.0", False)]
)
def test_an_old_triton_on_hopper_fails_the_check(qwen, monkeypatch, generation, version, fails):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (generation, 0))
    for name in ("fla", "triton"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=ModuleSpec(name, None), __version__=version))
    assert [each.verdict for each in machine.triton(qwen[SMALL])] == ["failed"] * fails


def test_the_manual_s_sync_takes_a_run_s_online_parts_too(tmp_path, monkeypatch):
    from wandb.cli import cli

    parts = ["run-20260101_000000-abc", "offline-run-20260102_000000-abc"]
    for part in parts:
        (tmp_path / part).mkdir()
        (tmp_path / part / "run-abc.wandb").touch()
    told = []
    monkeypatch.setattr("wandb.errors.term.termlog", lambda text, **_: told.append(text))
    (command,) = re.findall(r"^ *wandb sync (.*)", (ROOT / "docs/cluster.md").read_text(), re.MULTILINE)
    options = [word for word in shlex.split(command, comments=True) if word.startswith("--")]
    assert ClickRunner().invoke(cli.sync, [*options, "--dry-run", str(tmp_path)]).exit_code == 0
    assert all(f"/{part}/" in " ".join(told) for part in parts)


@pytest.mark.parametrize(
    ("keys", "step", "shares_card", "told"),
    [
        ({}, (3, 9), False, r"Training\. .* 3.0 s to sample and 9.0 s to train.* overlap\. More ranks"),
        ({}, (9, 3), True, r"Sampling\. .* add up\. A batch has 192 replies under way"),
        ({"vllm.concurrency": 8}, (9, 3), False, r"Sampling\. .* only 8 of 192"),
        ({"vllm.max_staleness": 2}, (9, 3), False, r"Sampling\. .* vllm.max_staleness is below 3"),
        ({"vllm.start": False}, (9, 3), False, r"Sampling\. .* take turns\. On a GPU, vllm.start"),
    ],
)
def test_the_slower_phase_is_named_with_its_remedy(keys, step, shares_card, told):
    assert re.match(told, pace.bottleneck(recipe_of(SMALL, **keys), pace.Phases(*step), shares_card).text)
