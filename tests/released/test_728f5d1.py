"""What the second release wrote opens, reports and resumes."""

import tarfile
from pathlib import Path

import pytest

from pokecoord_rl import PokecoordError, Study, read_episodes, run_study, run_training
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.review.run import read_reviews
from pokecoord_rl.report.page import write_report
from pokecoord_rl.rl.settings import Forks
from pokecoord_rl.train.run.folder import RunFolder, open_run


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name("728f5d1.tar.xz")) as archive:
        archive.extractall(filter="data")


def test_a_study_is_reported_and_extended():
    assert "Collaboration" in write_report(Path("bots")).read_text()
    before = Path("bots/battles.jsonl").read_bytes()
    run_study(Study(team="bot:talker", sight="blind", controls=["none", "mute"], battles=4), "bots", progress=False)
    assert Path("bots/battles.jsonl").read_bytes().startswith(before)
    assert [episode.draw for episode in read_episodes("bots")] == [0] * 4 + [1] * 4


def test_a_reviewed_study_is_reported_with_its_review():
    stored = read_json(Path("reviewed/review.json"))["battles"]
    read = read_reviews(Path("reviewed")).values()
    assert [[each.played for each in own] for own in read] == [[d["played"] for d in b["decisions"]] for b in stored]
    reviewed = write_report(Path("reviewed")).read_text()
    Path("reviewed/review.json").unlink()
    assert reviewed.lower().count("regret") > write_report(Path("reviewed")).read_text().lower().count("regret")


def test_an_unfinished_run_is_reported_and_finishes_with_its_own_settings(capsys):
    folder, code = RunFolder("run"), read_json(Path("run/recipe.json"))["code"]
    before = folder.metrics()
    assert not folder.finished and write_report(folder.path).exists()
    run_training("recipe.yaml")
    assert (folder.steps(), folder.metrics()[:1], len(folder.metrics())) == ([0, 1, 2], before, 2)
    groups = folder.recipe().groups
    assert (groups.forks, groups.reward.value_model) == (Forks(turns=2, script="max-damage", lucks=2), "builtin-v1")
    assert read_json(Path("run/recipe.json"))["code"] == code
    kept = "its delta is None, not 4.0; style.prompt_version is 2, not 3; forks.turns is 2, not 1"
    assert f"own settings: {kept}" in capsys.readouterr().err
    assert "0 to 2" in write_report(folder.path).read_text()


def test_builtin_is_the_value_model_that_the_run_began_with():
    for _ in range(2):  # the first resumption writes recipe.json anew
        recipe, folder, _ = open_run("recipe.yaml", {"reward.value_model": "builtin"})
        with folder.claimed(recipe):
            assert recipe.groups.reward.value_model == "builtin-v1"
    with pytest.raises(PokecoordError, match="holds another run"):
        folder.check(open_run("recipe.yaml", {"reward.value_model": "builtin-v2"}).recipe)
