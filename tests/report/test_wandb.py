"""Offline only: W&B's servers are never contacted."""

import os
import shutil

import pytest

from pokecoord_rl.base.files import read_json
from pokecoord_rl.report.wandb.dashboard import dashboard
from pokecoord_rl.report.wandb.history import history
from pokecoord_rl.report.wandb.mirror import Mirror
from pokecoord_rl.train.run.folder import RunFolder
from tests.train.forked import pokecoord, run, succeed, train, unbroken_run


@pytest.fixture(autouse=True)
def no_account(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


@pytest.fixture
def folder(tmp_path, tmp_path_factory):
    shutil.copytree(unbroken_run(tmp_path_factory).folder.path, tmp_path / "run")
    return RunFolder(tmp_path / "run")


def rows_of(folder):
    return history(folder.path / "wandb", read_json(folder.path / "wandb" / "id.json"))


def column(rows, key):
    return [row[key] for row in rows if key in row]


def copy(path):
    with Mirror(RunFolder(path)) as first, Mirror(RunFolder(path)) as second:
        first.update()
        second.update()  # finds the run taken


def test_a_run_without_an_account_is_one_offline_run_across_a_requeue(tmp_path, tmp_path_factory):
    keys = unbroken_run(tmp_path_factory).again(tmp_path / "run", report_to="wandb", save_steps=100)
    keys["evaluation"] = {"battles": 4, "inline": False}
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "STOP").touch()
    assert column(rows_of(train(keys)), "step") == [1]
    assert "nobody is logged in" in (tmp_path / "output.log").read_text()
    folder = train(keys)
    succeed(pokecoord, "eval-checkpoints", folder.path, home=tmp_path)

    rows = rows_of(folder)
    assert len(list(folder.path.glob("wandb/offline-run-*"))) == 3
    assert column(rows, "_step") == list(range(6))
    for key in ("step", "reward", "entropy", "kl"):
        assert column(rows, key) == column(folder.metrics(), key)
    assert column(rows[3:], "eval/step") == [0, 1, 3]  # late, and on an axis of their own
    assert column(rows, "eval/max-damage/win_rate_high") == [
        evaluated.summary["results"][0]["ci95"][1] for evaluated in folder.evaluations()
    ]


def test_the_run_has_every_key_that_the_dashboard_plots(folder, tmp_path):
    # A random model gives some collaboration metrics no occasion, so one more step has a value for each key.
    folder.append("metrics.jsonl", dict.fromkeys(folder.metrics()[-1], 0.5) | {"step": 4})
    succeed(copy, folder.path, home=tmp_path)
    rows, workspace = rows_of(folder), dashboard(folder, "a-team")
    assert workspace._to_model().spec
    panels = [panel for section in workspace.sections for panel in section.panels]
    for plot in (panel for panel in panels if hasattr(panel, "y")):
        assert any({plot.x, *plot.y} <= row.keys() for row in rows), plot.title
    table, samples = (panel.table_name for panel in panels if hasattr(panel, "table_name"))
    ((battle,),) = (panel.media_keys for panel in panels if hasattr(panel, "media_keys"))
    assert (column(rows, table), column(rows, battle)) == (["table-file"] * 4, ["html-file"] * 4)
    assert column(rows, samples) == ["table-file"] * 3
    assert len(column(rows, "own/turns")) == len(column(rows, "eval/max-damage/own/turns")) == 4


def test_rows_that_a_kill_tore_off_are_logged_again_and_replayed_steps_are_not(folder, tmp_path):
    for step in range(4, 200):  # several of the file's blocks
        folder.append("metrics.jsonl", folder.metrics()[0] | {"step": step})
    succeed(copy, folder.path, home=tmp_path)
    (file,) = folder.path.glob("wandb/offline-run-*/*.wandb")
    os.truncate(file, file.stat().st_size // 2)
    assert 50 < len(rows_of(folder)) < 150
    succeed(copy, folder.path, home=tmp_path)
    rows = rows_of(folder)
    assert (column(rows, "step"), column(rows, "eval/step")) == (list(range(1, 200)), [0, 1, 2, 3])


def test_the_dashboard_command_without_an_account_says_so(folder, tmp_path):
    code, output = run(pokecoord, "dashboard", folder.path, home=tmp_path)
    assert code == 2 and "Error: Run `wandb login` first." in output
