"""`bf16: auto`, the precision of `hf:` players, and the threads of a run on the CPU."""

import os
import subprocess
import sys

import psutil
import pytest
import torch

from pokecoord_rl import PokecoordError
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.sim.worker import available_cores
from pokecoord_rl.train.run.folder import RunFolder, open_run
from pokecoord_rl.train.trainer import precision
from pokecoord_rl.train.trainer.launch import restore_threads
from tests.tiny import save_tiny


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def with_hardware(cpu_flags, generation=None):
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {cpu_flags} sse\n")
        if generation:
            script = f'#!/bin/sh\ncase "$1" in *compute_cap) echo {generation};; *) echo "0, Card, 580.1";; esac\n'
            (tmp_path / "nvidia-smi").write_text(script)
            (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setattr(precision, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return with_hardware


def recipe(home, bf16="auto"):
    return open_run({"model": "nano", "output_dir": str(home / "run"), "bf16": bf16}).recipe


@pytest.mark.parametrize(
    ("cpu", "gpu", "bf16"),
    [("avx2", None, False), ("avx512_bf16", None, True), ("amx_bf16", "7.5", False), ("avx2", "10.0", True)],
)
def test_auto_follows_the_device_that_will_train(machine, tmp_path, cpu, gpu, bf16):
    machine(cpu, gpu)
    assert recipe(tmp_path).trainer.bf16 is bf16


def test_a_hidden_card_does_not_count(machine, tmp_path, monkeypatch):
    machine("avx2", "9.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not recipe(tmp_path).trainer.bf16


@pytest.mark.parametrize(("first", "later"), [("avx512_bf16", "avx2"), ("avx2", "avx512_bf16")])
def test_a_run_resumes_in_its_own_precision_on_any_machine(machine, tmp_path, first, later):
    machine(first)
    begun, folder = recipe(tmp_path), RunFolder(tmp_path / "run")
    with folder.claimed(begun):
        machine(later)
    assert recipe(tmp_path).trainer.bf16 is folder.recipe().trainer.bf16 is (first != "avx2")
    folder.check(recipe(tmp_path))
    with pytest.raises(PokecoordError, match="bf16 is"):
        folder.check(recipe(tmp_path, not begun.trainer.bf16))


def test_another_word_is_refused(tmp_path):
    with pytest.raises(PokecoordError, match="bf16: give true, false or auto"):
        recipe(tmp_path, "fast")


def test_an_hf_player_changes_its_precision_only_if_asked_and_then_says_so(tmp_path):
    player = f"hf:{save_tiny(tmp_path)}"
    plain, halved = parse_spec(player), parse_spec(player, sampling={"extra": {"dtype": "bfloat16"}})
    dtypes = [spec.endpoint(1).open().sampler._model.dtype for spec in (plain, halved)]
    assert dtypes == [torch.bfloat16 if torch.cuda.is_available() else torch.float32, torch.bfloat16]
    assert (plain.identity()["extra"], halved.identity()["extra"]) == ({}, {"dtype": "bfloat16"})
    with pytest.raises(PokecoordError, match="float32 or bfloat16"):
        parse_spec(player, sampling={"extra": {"dtype": "int8"}})


@pytest.mark.parametrize(
    ("line", "variables", "threads"),
    [
        ("accelerate launch -m pokecoord_rl.train", {}, [8]),
        ("accelerate launch -m pokecoord_rl.train", {"OMP_NUM_THREADS": "1"}, []),
        ("accelerate launch --num-cpu-threads-per-process=1 -m pokecoord_rl.train", {}, []),
        ("bash train.sh", {}, []),
    ],
)
def test_only_the_launcher_s_own_limit_of_threads_is_lifted(line, variables, threads, monkeypatch):
    given = []
    monkeypatch.setattr("psutil.Process.cmdline", lambda _: line.split())
    monkeypatch.setattr("psutil.Process.environ", lambda _: variables)
    monkeypatch.setattr(torch, "set_num_threads", given.append)
    restore_threads(8)
    assert given == threads


@pytest.mark.full
@pytest.mark.parametrize("launcher", [[], ["-m", "accelerate.commands.launch", "--num_processes", "1"]])
def test_one_process_on_the_cpu_uses_every_core(launcher, tmp_path):
    script = tmp_path / "threads.py"
    script.write_text(
        "import torch\nfrom pokecoord_rl.train.run import recipe, stages\n"
        "stages.join_ranks(recipe.TrainerSettings(output_dir='unused'))\nprint(torch.get_num_threads())"
    )
    variables = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    variables["CUDA_VISIBLE_DEVICES"] = ""
    told = subprocess.run(
        [sys.executable, *launcher, script], env=variables, capture_output=True, text=True, check=True
    )
    assert int(told.stdout.split()[-1]) >= min(available_cores(), psutil.cpu_count(logical=False))
