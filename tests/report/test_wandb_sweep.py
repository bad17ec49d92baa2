"""W&B's own agent builds each trial's command and environment. Its servers are never contacted."""

import os
from pathlib import Path

import pytest
from wandb import wandb_agent

from pokecoord_rl.base.config import parse_overrides
from pokecoord_rl.base.trial import trial_overrides
from pokecoord_rl.base.yaml_text import parse_yaml
from pokecoord_rl.report.wandb.history import _records
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import RecipeKeys, load_recipe
from tests.report.test_wandb import column, no_account, rows_of  # noqa: F401
from tests.tiny import save_tiny, tiny_recipe
from tests.train.forked import pokecoord, succeed, write_recipe

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples/wandb_sweep.yaml").read_text()
SWEEP = parse_yaml(EXAMPLE, "The example")


class Started:
    def __init__(self, command, env, **options):
        self.words, self.environment = command, env


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Has one agent start a trial, as it would on the server's word."""
    joined = {"WANDB_SWEEP_ID": "sweep", "WANDB_PROJECT": "swept", "WANDB_ENTITY": "lab", "WANDB_DIR": str(tmp_path)}
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setattr(wandb_agent, "AgentProcess", Started)
    agent = None

    def start(run_id, parameters):
        nonlocal agent
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", os.environ | joined)
            agent = agent or wandb_agent.Agent(api=None, queue=None)
            agent._sweep_command = agent._sweep_command or list(SWEEP["command"])
            values = {key: {"value": value} for key, value in parameters.items()}
            agent._command_run({"run_id": run_id, "program": "", "args": values})
        return agent._run_processes[run_id]

    return start


def recipe_of(trial, monkeypatch):
    _, _, _, recipe, *words = trial.words
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", trial.environment)
        return load_recipe(recipe, trial_overrides(Path(recipe), parse_overrides(words, RecipeKeys), RecipeKeys))


def test_each_trial_of_the_documented_sweep_has_its_own_folder(start, monkeypatch):
    assert EXAMPLE.partition("\n")[2] in (ROOT / "docs/sweeps.md").read_text()
    for run_id, pick in (("first", 0), ("12e4", -1)):
        values = {key: each["values"][pick] for key, each in SWEEP["parameters"].items()}
        keys = recipe_of(start(run_id, values), monkeypatch).model_dump()
        assert keys.items() >= {**values, "output_dir": f"runs/rates/{run_id}", "report_to": "wandb"}.items()


def test_values_arrive_as_the_sweep_has_them_and_nested_ones_keep_their_section(start, monkeypatch):
    values = {"beta": 1e-05, "scale_rewards": True, "teams": None, "evaluation.controls": ["none", "swap"]}
    values |= {"lora": {"r": 4, "last_layers": None}, "warm_start": {"battles": 2}, "opponents.bot:max-power": 0.5}
    recipe = recipe_of(start("id", values), monkeypatch)
    assert (recipe.trainer.beta, recipe.groups.scale_rewards, recipe.game.teams) == (1e-05, True, None)
    assert (recipe.evaluation.controls, recipe.game.opponents) == (["none", "swap"], {"bot:max-power": 0.5})
    assert (recipe.trainer.lora.r, recipe.trainer.lora.last_layers) == (4, None)
    assert (recipe.warm_start.battles, recipe.warm_start.teacher) == (2, "bot:chatter")


def test_a_trial_logs_to_the_sweep_s_run_and_goes_on_there_outside_the_sweep(start, tmp_path):
    keys = tiny_recipe(save_tiny(tmp_path / "model"), tmp_path / "tiny", max_steps=1, evaluation={"battles": 2})
    recipe, folder = write_recipe(keys), RunFolder(tmp_path / "rates" / "abc123")
    trial = start("abc123", {"seed": 2})
    swapped = {"recipes/nano/talk.yaml": recipe, "runs/rates": folder.path.parent}
    succeed(pokecoord, *(swapped.get(word, word) for word in trial.words[1:]), home=tmp_path, ranks=[trial.environment])
    assert folder.recipe().game.seed == 2 and column(rows_of(folder), SWEEP["metric"]["name"])

    succeed(pokecoord, "eval-checkpoints", folder.path, home=tmp_path)
    files = folder.path.glob("wandb/offline-run-*/*.wandb")
    runs = [next(each.run for each in _records(path.read_bytes()) if each.HasField("run")) for path in files]
    assert [(run.run_id, run.project, run.entity) for run in runs] == [("abc123", "swept", "lab")] * 2
    assert {run.sweep_id for run in runs} == {"sweep", ""}
    assert column(rows_of(folder), "step") == [1] and column(rows_of(folder), "eval/step") == [0, 1]
