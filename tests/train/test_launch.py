import subprocess
import sys

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.train.trainer.launch import check_processes, requested_processes
from tests.train.forked import CONFIGS, write_recipe


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("python /bin/accelerate launch --cpu --num_processes 2 -m pokecoord_rl.train", 2),
        ("python -m accelerate.commands.launch --num-processes=4 -m pokecoord_rl.train", 4),
        (f"accelerate launch --config_file {CONFIGS}/zero3.yaml -m pokecoord_rl.train", 2),
        (f"accelerate launch --config_file {CONFIGS}/ddp.yaml --num_processes 1 -m pokecoord_rl.train", 1),
        ("accelerate launch -m pokecoord_rl.train", None),
        ("bash -c train.sh --num_processes 2", None),
    ],
)
def test_the_launcher_s_command_line_says_how_many_processes_are_wanted(line, asked):
    assert requested_processes(line.split()) == asked


def test_fewer_ranks_than_were_asked_for_is_an_error(monkeypatch):
    monkeypatch.setattr("psutil.Process.cmdline", lambda _: ["accelerate", "launch", "--cpu", "--num_processes", "2"])
    check_processes(2)
    with pytest.raises(PokecoordError, match="asked for 2 processes but 1 joined"):
        check_processes(1)


@pytest.mark.full
def test_accelerate_launch_with_cpu_and_two_processes_is_refused(tmp_path):
    recipe = write_recipe({"model": "nano", "output_dir": str(tmp_path / "run")})
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--cpu", "--num_processes", "2"]
    ended = subprocess.run([*launch, "-m", "pokecoord_rl.train", "--config", recipe], capture_output=True, text=True)
    assert ended.returncode and "asked for 2 processes but 1 joined" in ended.stderr
    assert not (tmp_path / "run").exists()
