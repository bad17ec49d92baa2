"""The shipped batch scripts on a real two-node Slurm."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.report.wandb.history import history
from pokecoord_rl.train.run.folder import RunFolder
from tests.tiny import save_tiny, tiny_recipe
from tests.train.forked import write_recipe

pytestmark = pytest.mark.slurm
ROOT = Path(__file__).parents[2]
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")


class Cluster:
    """Jobs are submitted from a folder that links to the checkout's slurm/ and recipes/."""

    def __init__(self, home, process):
        self.home, self.process = home, process

    def call(self, *words):
        enter = ["nsenter", "--net", "--uts", "--target", str(self.process.pid)]
        environment = os.environ | {"SLURM_CONF": f"{self.home}/slurm.conf", "POKECOORD_SITE": f"{self.home}/site.env"}
        return subprocess.check_output([*enter, *map(str, words)], cwd=self.home, env=environment, text=True).strip()

    def submit(self, *words):
        return self.call("sbatch", "--parsable", "--cpus-per-task=1", *words)

    def states(self, job):
        return self.call("squeue", "--noheader", "--states=all", "--format=%T", "--jobs", job).split()

    def log(self, job=""):
        return "".join(path.read_text() for path in sorted(self.home.glob(f"pokecoord-*-{job}*.log")))

    def daemons_log(self):
        return (self.home / "daemons.log").read_text()

    def until(self, condition, job=None):
        deadline = time.monotonic() + 900
        while True:
            over = self.process.poll() is not None or (job and set(self.states(job)) <= set(ENDED))
            if condition():
                return
            assert not over and time.monotonic() < deadline, self.log() or self.daemons_log()
            time.sleep(0.5)

    def finish(self, job, state="COMPLETED"):
        self.until(lambda: set(self.states(job)) <= set(ENDED))
        assert set(self.states(job)) == {state}, self.log(job)[-8000:] + self.daemons_log()[-2000:]

    def running(self, word):
        """The processes of the cluster with this word on their command line."""
        found = []
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # it ended since it was listed
                found += [line for line in [child.as_dict(["cmdline"])["cmdline"] or []] if word in line]
        return found


@pytest.fixture(scope="module")
def cluster():
    with TemporaryDirectory() as name, open(f"{name}/daemons.log", "w") as log:  # a socket's path must be short
        home = Path(name)
        for folder in ("slurm", "recipes"):
            (home / folder).symlink_to(ROOT / folder)
        (home / "vllm").write_text(f'#!/bin/sh\nexec python "{ROOT}/tests/vllm_server.py" "$@"\n')
        (home / "vllm").chmod(0o755)
        (home / "site.env").write_text(
            f'export PATH="{Path(sys.executable).parent}:{home}:$PATH" PYTHONPATH="{home}" OMP_NUM_THREADS=1\n'
            f'export WANDB_CACHE_DIR="{home}/wandb" WANDB_DATA_DIR="{home}/wandb"\n'
        )
        process = subprocess.Popen([ROOT / "tests/slurm/cluster.sh", home], stdout=log, stderr=log)
        try:
            cluster = Cluster(home, process)
            cluster.until((home / "started").exists)
            cluster.until(lambda: cluster.call("sinfo", "--noheader", "--format=%D %T") == "2 idle")
            yield cluster
        finally:
            inside = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            process.kill()
            process.wait()
            assert not [child for child in psutil.wait_procs(inside, 10)[1] if child.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(autouse=True)
def no_job_outlives_its_test(cluster):
    yield
    cluster.call("scancel", "--partition=main")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"))


# Holds the first step until the signal has come through, however slowly the machine runs.
GATE = """
import os, pathlib, time

def reward(outcome):
    home = pathlib.Path(os.environ["GATED_RUN"])
    if "SLURM_RESTART_COUNT" not in os.environ and not (home / "checkpoint-1").exists():
        name = "rank-{RANK}-on-{SLURMD_NODENAME}".format_map(os.environ)
        (home.parent / name).write_text(os.environ["MASTER_PORT"])
        while not (home / "STOP").exists():
            time.sleep(0.1)
    return 0
"""


@pytest.mark.parametrize("launcher", ["ddp", pytest.param("zero3", marks=pytest.mark.full)])
def test_training_on_two_nodes_is_signalled_requeues_and_finishes(launcher, cluster, model, tmp_path, monkeypatch):
    (cluster.home / "gate.py").write_text(GATE)
    folder = RunFolder(tmp_path / "a run")
    monkeypatch.setenv("GATED_RUN", str(folder.path))
    keys = {"save_steps": 100, "report_to": "wandb", "reward": {"hp_margin": 1, "function": "gate:reward"}}
    recipe = write_recipe(tiny_recipe(model, folder.path, **keys))
    job = cluster.submit(
        "--nodes=2", "slurm/train.sbatch", "--config", recipe, "--accelerate", launcher, "--max_steps=3"
    )

    cluster.until(lambda: len([path for path in tmp_path.glob("rank-*") if path.read_text()]) == 2, job)
    port = str(20000 + 2 * int(job))
    assert {path.name: path.read_text() for path in tmp_path.glob("rank-*")} == {
        "rank-0-on-a": port,
        "rank-1-on-b": port,
    }
    cluster.call("scancel", "--batch", "--signal=USR1", job)
    cluster.until(lambda: cluster.states(job) == ["PENDING"], job)
    assert folder.steps() == [0, 1]
    # Slurm would hold it for two minutes, and refuses a start in the second in which the last attempt was ended.
    cluster.call("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    cluster.finish(job)

    assert "Restarts=1" in cluster.call("scontrol", "show", "job", job)
    assert folder.read("draws.jsonl") == [{"step": n + 1, "draws": [2 * n, 2 * n + 1]} for n in range(3)]
    assert [evaluated.step for evaluated in folder.evaluations()] == [0, 1, 3]
    rows = history(folder.path / "wandb", read_json(folder.path / "wandb" / "id.json"))
    assert [row["step"] for row in rows if "step" in row] == [1, 2, 3]


def test_a_vllm_node_is_waited_for_and_stopped_and_checkpoints_are_evaluated_elsewhere(cluster, model, tmp_path):
    folder = RunFolder(tmp_path / "run")
    recipe = write_recipe(tiny_recipe(model, folder.path, max_steps=1, evaluation={"battles": 2, "inline": False}))
    job = cluster.submit("--nodes=2", "slurm/train.sbatch", "--config", recipe, "--vllm-nodes", 1)
    cluster.until(lambda: cluster.running("serve"), job)
    watcher = cluster.submit("slurm/checkpoints.sbatch", folder.path)
    cluster.finish(job)
    assert not cluster.running("serve")
    assert folder.recipe().trainer.vllm.servers == [f"http://127.0.0.1:{20001 + 2 * int(job)}"]
    assert folder.metrics()[0]["sampler_gap"] < 1e-4
    cluster.finish(watcher)
    assert [evaluated.step for evaluated in folder.evaluations()] == [0, 1]


def test_one_line_checks_a_recipe_that_starts_its_own_server(cluster, model, tmp_path):
    recipe = write_recipe(tiny_recipe(model, tmp_path / "run", vllm={"start": True}))
    cluster.finish(job := cluster.submit("slurm/train.sbatch", "--check", "--config", recipe))
    assert "Each kind of module changes the served model" in cluster.log(job)
    assert not cluster.running("serve") and not (tmp_path / "run").exists()


def test_the_job_array_s_merged_result_equals_a_single_run_s(cluster, tmp_path):
    flags = "--team", "bot:talker", "--mode", "free-chat", "--mode", "no-chat", "--battles", 10
    cluster.finish(cluster.submit("--array=1-3", "slurm/study.sbatch", tmp_path / "array", *flags))
    run_study(Study(team="bot:talker", modes=["free-chat", "no-chat"], battles=10), tmp_path / "single", progress=False)
    for name in ("battles.jsonl", "summary.json"):
        assert (tmp_path / "array" / name).read_bytes() == (tmp_path / "single" / name).read_bytes()


def test_a_server_that_dies_or_a_bad_recipe_fails_the_job_in_one_line(cluster, model, tmp_path, monkeypatch):
    monkeypatch.setenv("POKECOORD_VLLM", "false")
    study = cluster.submit("slurm/study.sbatch", tmp_path / "study", "--team", f"vllm:{model}")
    typo = cluster.submit("slurm/train.sbatch", "--config", "recipes/nano/grpo.yaml", "--max_step", 3)
    for job, line in ((study, "vLLM ended before it was ready"), (typo, "Unknown key 'max_step'")):
        cluster.finish(job, "FAILED")
        assert re.search(f"^Error: {line}", cluster.log(job), re.MULTILINE)
