import random
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file

from pokecoord_rl.train.run.folder import RunFolder
from tests.tiny import tiny_recipe
from tests.train import interrupted
from tests.train.forked import adapter, pokecoord, run, succeed, train, unbroken_run, write_recipe


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return unbroken_run(tmp_path_factory)


def untimed(folder):
    return [{key: value for key, value in line.items() if not key.startswith("time/")} for line in folder.metrics()]


def results(folder):
    return [(evaluated.step, evaluated.summary["results"]) for evaluated in folder.evaluations()]


def assert_same_training(folder, expected):
    assert folder.last_step == 3
    torch.testing.assert_close(adapter(folder.checkpoint(3)), adapter(expected.checkpoint(3)), rtol=0, atol=0)
    assert folder.read("draws.jsonl") == expected.read("draws.jsonl")
    assert untimed(folder) == untimed(expected)


def test_the_unbroken_run_learns_at_every_step(unbroken):
    assert [line["grad_norm"] > 1e-3 for line in unbroken.folder.metrics()] == [True] * 3


@pytest.mark.parametrize("kill", [0, 1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 20))])
def test_a_killed_run_resumes_to_the_adapter_of_an_unbroken_one(kill, unbroken, tmp_path):
    rng, keys = random.Random(kill), unbroken.again(tmp_path / "run")
    recipe, folder = write_recipe(keys), RunFolder(tmp_path / "run")
    if kill % 2:
        seconds = rng.uniform(0.1, 0.75) * unbroken.cpu_seconds
        assert run(interrupted.after_cpu_seconds, recipe, seconds, home=tmp_path).code in (-signal.SIGPROF, 0)
    else:
        step, count = rng.randint(0, 3), rng.randint(1, 6)
        ended = run(interrupted.at_file, recipe, f"run/checkpoint-{step}/", count, home=tmp_path)
        assert ended.code == -signal.SIGKILL
        assert folder.checkpoint(step).exists() and folder.steps() == list(range(step))
    print(f"killed with checkpoints {folder.steps()} and {len(folder.metrics())} steps logged")
    assert_same_training(train(keys), unbroken.folder)
    assert results(folder) == results(unbroken.folder)


def test_sigusr1_saves_and_stops_and_another_process_evaluates_the_checkpoints(unbroken, tmp_path):
    keys = unbroken.again(tmp_path / "run", save_steps=100, evaluation={"battles": 4, "inline": False})
    said = succeed(interrupted.at_file, write_recipe(keys), "run/draws.jsonl", 1, signal.SIGUSR1, home=tmp_path)
    folder = RunFolder(tmp_path / "run")
    assert "Stopped at checkpoint-2" in said
    assert folder.steps() == [0, 2] and not folder.stop_file.exists()
    assert_same_training(train(keys), unbroken.folder)
    assert not folder.evaluations()
    succeed(pokecoord, "eval-checkpoints", folder.path, "--watch", home=tmp_path)
    assert results(folder) == [result for result in results(unbroken.folder) if result[0] != 1]


def test_a_finished_run_takes_no_further_step(unbroken, tmp_path):
    shutil.copytree(unbroken.folder.path, tmp_path / "run")
    assert_same_training(train(unbroken.again(tmp_path / "run")), unbroken.folder)


def test_a_warm_start_that_is_stopped_or_killed_resumes_to_the_same_weights(tmp_path):
    warm_start = {"teacher": "bot:babbler", "battles": 4, "all_weights": True, "rows_per_step": 1}
    keys = {"warm_start": warm_start, "nano": {"width": 16}, "max_steps": 1, "evaluation": {"battles": 0}}
    keys["sampling"] = {"max_tokens": 8}
    whole, broken = (tiny_recipe("nano", tmp_path / name, **keys) for name in ("whole", "broken"))
    said = succeed(pokecoord, "train", "--config", write_recipe(whole), home=tmp_path)
    assert "{" not in said and "WARNING" not in said
    recipe = write_recipe(broken)
    said = succeed(interrupted.at_file, recipe, "/complete", 1, signal.SIGUSR1, home=tmp_path)
    assert "Stopped in the warm start" in said and not RunFolder(tmp_path / "broken").steps()
    assert run(interrupted.at_file, recipe, "/complete", 2, home=tmp_path).code == -signal.SIGKILL
    assert len(list(tmp_path.glob("broken/warm-start/unfinished/*/complete"))) == 1
    train(broken)
    weights = (load_file(tmp_path / name / "warm-start" / "model.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
