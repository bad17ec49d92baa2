"""A training run survives a move and a full disk, and notices damage."""

import resource
import shutil

import pytest

from pokecoord_rl import PokecoordError, run_training
from pokecoord_rl.evaluate.study.listening import measure_listening
from pokecoord_rl.report.page import write_report
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.reevaluation import evaluate_checkpoints
from tests.tiny import tiny_recipe

SMALL = {"nano": {"layers": 1, "width": 16}, "max_steps": 1, "draws_per_step": 1, "evaluation": {"battles": 4}}
SMALL["lora"] = {"r": 256, "alpha": 8}  # so that the optimiser is the largest file of a checkpoint


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return run_training(tiny_recipe("nano", tmp_path_factory.mktemp("runs") / "run", **SMALL))


@pytest.fixture
def run(trained, tmp_path):
    """A copy, and the recipe that goes on with it."""
    shutil.copytree(trained, tmp_path / "run")
    return tmp_path / "run", tiny_recipe("nano", trained, **SMALL) | {"output_dir": str(tmp_path / "run")}


def test_whoever_can_read_a_runs_recipe_can_read_its_weights(trained):
    weights = list(trained.rglob("*.safetensors"))
    assert {"base", "checkpoint-0", "checkpoint-1"} <= {file.parent.name for file in weights}
    assert {file.stat().st_mode for file in weights} == {(trained / "recipe.json").stat().st_mode}


@pytest.mark.parametrize("by_training", [True, False])
def test_a_run_that_was_killed_in_an_evaluation_goes_on_where_it_is_moved_to(trained, run, by_training):
    folder, recipe = run
    home = folder / "eval/checkpoint-1/max-damage"
    whole = (home / "battles.jsonl").read_bytes()
    (home / "summary.json").unlink()
    (home / "battles.jsonl").write_bytes(whole[: whole.index(b"\n") + 50])
    hidden = trained.rename(trained.with_name("elsewhere"))
    try:
        run_training(recipe) if by_training else evaluate_checkpoints(RunFolder(folder), watch=False)
        assert measure_listening(folder / "eval/checkpoint-0/max-damage", progress=False)["results"]
    finally:
        hidden.rename(trained)
    assert (home / "summary.json").exists() and (home / "battles.jsonl").read_bytes().count(b"\n") == 4


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "checkpoint-1/adapter_config.json",
            lambda data: data.replace(b'a": 8', b'a": 64'),
            "lora_alpha is 64.*delete",
        ),
        ("checkpoint-1/adapter_model.safetensors", lambda data: data[:-9], "damaged. Restore it, or delete"),
        ("checkpoint-1/optimizer.pt", lambda data: data[:999], "damaged"),
        ("metrics.jsonl", lambda data: b"{oops\n" + data, "line 1, is damaged. Delete that line"),
        ("teams.txt", lambda data: data.replace(b"Tackle", b"Ember"), "not those now in"),
    ],
)
def test_damage_is_named_with_the_way_on(run, name, damage, message):
    folder, recipe = run
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(PokecoordError, match=f"{name}.*{message}"):
        run_training(recipe | {"max_steps": 2})
    if name == "metrics.jsonl":
        with pytest.raises(PokecoordError, match=message):
            write_report(folder)


@pytest.mark.parametrize("failing", ["adapter_model.safetensors", "optimizer.pt"])
def test_a_full_disk_names_the_checkpoint_and_the_run_resumes(run, failing):
    folder, recipe = run
    recipe |= {"max_steps": 2, "keep_episodes_mb": 0}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((folder / "checkpoint-1" / failing).stat().st_size - 1, limits[1]))
    try:
        with pytest.raises(PokecoordError, match=r"Cannot write .*checkpoint-2: .*the same command resumes"):
            run_training(recipe)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert RunFolder(run_training(recipe)).steps() == [0, 1, 2]


def test_a_run_whose_folder_is_renamed_stops_and_leaves_its_old_name_alone(tmp_path):
    out = tmp_path / "run"

    def take_its_name(episode):
        if not (tmp_path / "renamed").exists():
            out.rename(tmp_path / "renamed")
            out.mkdir()
            (out / "STOP").touch()
        return 0

    with pytest.raises(PokecoordError, match="was moved"):
        run_training(tiny_recipe("nano", out, **SMALL | {"reward": {"function": take_its_name}}))
    assert [path.name for path in out.iterdir()] == ["STOP"]
