import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from pokecoord_rl import Study, run_study
from pokecoord_rl.base.files import write_json
from pokecoord_rl.bench.shapes import config_of
from pokecoord_rl.cli import main
from pokecoord_rl.report.training import Progress
from pokecoord_rl.rl.value.battles import first_battles
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from tests.tiny import TEAMS, save_tiny

RECIPES = Path(__file__).parents[2] / "recipes"
DEMO = RECIPES / "nano" / "grpo.yaml"


@pytest.fixture
def train(monkeypatch, capsys):
    def run(recipe, *words):
        monkeypatch.setattr(sys, "argv", ["pokecoord", "train", "--config", str(recipe), *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("path", [p for p in RECIPES.glob("*/*.yaml") if "output_dir" in p.read_text()], ids=str)
def test_shipped_recipes_are_valid_and_have_the_documented_reward(path):
    reward = load_recipe(path).groups.reward
    # The manual says why the smallest pretrained model is paid for damage instead.
    expected = (0, None, 4) if path.parent.name == "smollm2-135m" else (1, "builtin", 0)
    assert (reward.win, reward.value_model, reward.hp_margin) == expected


def test_a_warm_start_on_the_evaluations_draws_is_refused(train, tmp_path):
    run_study(Study(team="bot:max-damage", battles=2), tmp_path / "study", progress=False)
    records = shutil.copy(tmp_path / "study" / "battles.jsonl", tmp_path / "copied.jsonl")
    words = ["--output_dir", tmp_path / "run", "--warm_start", f"{{records: {records}}}"]
    assert "holds draws that this run is evaluated on" in train(DEMO, *words)[2]
    with check_inputs(load_recipe(DEMO, {"warm_start": {"records": str(records)}, "evaluation.seed": 1})):
        pass


@pytest.mark.parametrize(("share", "warns"), [(0.86, True), (0.2, False)])
def test_a_run_that_skips_most_groups_says_so_once(tmp_path, capsys, share, warns):
    folder = RunFolder(tmp_path)
    with folder.claimed(load_recipe(DEMO)), Progress(folder) as progress:
        for step in (1, 2):
            folder.append("metrics.jsonl", {"step": step, "equal_groups": share})
            progress.update()
    assert capsys.readouterr().out.count("86% of the groups had equal rewards") == warns


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--learning_rat", "1e-4"], "Unknown key 'learning_rat'. Did you mean 'learning_rate'?"),
        (["--hints", "none"], "Did you mean 'style.hints'?"),
        (["--mode", "freechat"], "Did you mean 'free-chat'?"),
        (["--credit", "turns"], "Did you mean 'turn'?"),
        (["--credit", "message", "--mode", "no-chat"], "needs a mode with talk"),
        (["--learning_rate", "fast"], "learning_rate: Input should be a valid number"),
        (["--model", "./no/such/model"], "is not a folder"),
        (["--opponents", "{bot:max-damge: 1}"], "Did you mean 'max-damage'?"),
        (["--reward.function", "nowhere:reward"], "cannot import"),
        (["--save_steps", "7"], "multiple of steps_per_batch"),
        (["--reward.value_model", "mine.json"], "no value model at mine.json"),
        (["--lora.last_layers", "1"], "needs target_modules"),
        (["--max_steps"], "--KEY VALUE"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(train, tmp_path, words, message):
    code, _, error = train(DEMO, "--output_dir", tmp_path / "run", *words)
    assert (code, error.count("\n")) == (2, 1)
    assert message in error
    assert not (tmp_path / "run").exists()


def test_a_key_given_twice_is_refused_with_its_line(train, tmp_path):
    (tmp_path / "recipe.yaml").write_text("model: nano\noutput_dir: x\nmax_steps: 1\nmax_steps: 2\n")
    assert "line 4" in train(tmp_path / "recipe.yaml")[2]


def test_a_recipe_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "recipe.yaml").write_text(DEMO.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(tmp_path / "recipe.yaml") == load_recipe(DEMO)


def test_a_folder_with_another_run_or_other_files_is_left_alone(train, tmp_path):
    with RunFolder(tmp_path / "run").claimed(load_recipe(DEMO)):
        before = (tmp_path / "run" / "recipe.json").read_bytes()
    assert "holds another run: its seed is 0, not 5" in train(DEMO, "--output_dir", tmp_path / "run", "--seed", 5)[2]
    assert (tmp_path / "run" / "recipe.json").read_bytes() == before
    assert "already holds something else" in train(DEMO, "--output_dir", tmp_path)[2]


@pytest.mark.parametrize(
    ("name", "template", "thinking"),
    [
        ("qwen3.5-2b", "qwen3_5_nothink", False),
        ("qwen3.5-9b", "qwen3_5_think", True),
        ("qwen3.8-27b", "qwen3_8", False),
    ],
)
def test_qwen_recipes_train_a_tiny_model_that_scores_what_it_sampled(train, tmp_path, name, template, thinking):
    (tmp_path / "teams.txt").write_text(TEAMS.replace("\n- Tackle", ""))
    model, run = save_tiny(tmp_path / "model", "qwen3.5", template), RunFolder(tmp_path / "run")
    bf16 = name == "qwen3.5-2b"  # once is enough: it is slow on most CPUs
    overrides = {"model": model, "output_dir": run.path, "teams": tmp_path / "teams.txt", "bf16": bf16}
    overrides |= {"max_steps": 1, "steps_per_batch": 1, "draws_per_step": 1, "num_generations": 3, "report_to": "none"}
    overrides |= {"sampling.max_tokens": 3, "sampling.thinking": thinking, "sampling.temperature": 0.7}
    overrides |= {"vllm.start": False, "evaluation.battles": 0, "style.wording": "full" if thinking else "compact"}
    code, _, error = train(RECIPES / name / "grpo.yaml", *(f"--{key}={value}" for key, value in overrides.items()))
    assert not code, error
    (logged,) = run.metrics()
    assert logged["sampler_gap"] < (0.1 if bf16 else 1e-4)
    adapter = load_file(run.checkpoint(1) / "adapter_model.safetensors")
    trained = {key.split(".")[-3] for key, weight in adapter.items() if "lora_B" in key and torch.any(weight)}
    assert trained == set(run.recipe().trainer.lora.target_modules)


def test_a_dry_run_of_the_9b_shape_needs_no_weights_and_writes_nothing(train, tmp_path):
    model = Path(save_tiny(tmp_path / "model", "qwen3.5"))
    (model / "model.safetensors").unlink()
    config_of("qwen3.5-9b").save_pretrained(model)
    words = ["--model", model, "--output_dir", tmp_path / "run", "--num_generations", 2, "--dry-run"]
    code, out, error = train(RECIPES / "qwen3.5-9b" / "grpo.yaml", *words)
    assert not code, error
    assert "<|im_start|>system" in out
    assert "\n1. " in out
    assert " ".join(out.split()).count("memory per GPU: weights 17.9 GB") == 1  # 8.95 billion weights in bf16
    assert not (tmp_path / "run").exists()


def test_a_value_model_that_was_fitted_on_the_evaluations_draws_is_refused(train, tmp_path):
    run_study(Study(team="bot:max-damage", battles=2), tmp_path / "study", progress=False)
    fitted = read_value_model().model_copy(update={"first_battles": first_battles([tmp_path / "study"])})
    write_json(tmp_path / "mine.json", fitted.model_dump())
    words = ["--output_dir", tmp_path / "run", "--reward.value_model", tmp_path / "mine.json"]
    assert "was fitted on draws that this run is evaluated on" in train(DEMO, *words)[2]
    with check_inputs(load_recipe(DEMO, {"reward.value_model": str(tmp_path / "mine.json"), "evaluation.seed": 1})):
        pass
