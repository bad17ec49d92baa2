"""A win rate is shown only with what it rests on, and an export says what it lacks."""

import csv
import io
import json
import re
import shutil

import pandas as pd
import pytest

from pokecoord_rl import read_dataframe
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import write_json
from pokecoord_rl.evaluate.study.folder import read_summary
from pokecoord_rl.evaluate.study.listening import measure_listening
from pokecoord_rl.evaluate.talk.annotate import annotate
from pokecoord_rl.inference.checkpoints import CARD
from pokecoord_rl.report.page import write_report
from pokecoord_rl.report.paper import export
from pokecoord_rl.report.tables import print_summary
from pokecoord_rl.report.training import print_outcome
from pokecoord_rl.rollout import records
from pokecoord_rl.train.run.folder import RunFolder
from tests.evaluate.studies import play
from tests.inference.chat_server import completion, serving
from tests.report.test_outputs import pokecoord


def mumbles(obs):
    return "hm"


def stumbles(obs):
    return "hm" if obs.view.turn == 1 else "CHOOSE 1"


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    home = tmp_path_factory.mktemp("studies")
    players = {"team": {"team": mumbles}, "opponent": {"opponent": mumbles}, "some": {"team": stumbles}, "sound": {}}
    for name, keys in players.items():
        play(home / name, **keys)
    return home


def outputs(study, beside, out, capsys):
    """All that shows the study's win rate, as text on one line."""
    print_summary(read_summary(study))
    shown = [capsys.readouterr().out, pokecoord("table", study), pokecoord("table", study, "--format", "latex")]
    shown += [pokecoord("compare", beside, study), pokecoord("leaderboard", study, beside)]
    pokecoord("plot", study, beside, "--kind", "wins", "--out", out / "wins.svg")
    shown.append(" ".join(re.findall(r">([^<]*)</text>", (out / "wins.svg").read_text())))
    shown.append(re.search(r'id="finding".*', write_report(study, 1, out / "report.html").read_text())[0])
    return [" ".join(text.replace("\\%", "%").split()) for text in shown]


@pytest.mark.parametrize("role", ["team", "opponent"])
def test_random_play_is_shown_under_nobody_s_name(studies, tmp_path, capsys, role):
    assert all("no valid result" in text for text in outputs(studies / role, studies / "sound", tmp_path, capsys))
    (row,) = csv.DictReader(io.StringIO(pokecoord("table", studies / role, "--format", "csv")))
    assert (row["win_rate"], row["wins"], row["valid"]) == ("", "", "False")
    pokecoord("leaderboard", studies / role, "--out", tmp_path)
    board = json.loads((tmp_path / "leaderboard.json").read_text())
    assert not board["ratings"] and not board["head_to_head"] and len(board["left_out"]) == 1
    with pytest.raises(PokecoordError, match="no valid result to draw"):
        pokecoord("plot", studies / role, "--out", tmp_path / "alone.svg")


def test_a_smaller_share_of_fallbacks_stands_beside_every_win_rate(studies, tmp_path, capsys):
    share = read_summary(studies / "some")["results"][0]["fallback_share"]
    for text in outputs(studies / "some", studies / "sound", tmp_path, capsys):
        assert 0 < share < 0.5 and f"{share:.1%}" in text and "no valid result" not in text
    assert (read_dataframe(studies / "some")["fallback_share"] > 0).all()


def test_a_central_arm_of_a_blind_study_has_full_sight(tmp_path):
    play(tmp_path, sight="blind", modes=["no-chat", "central"], battles=2)
    rows = csv.DictReader(io.StringIO(pokecoord("table", tmp_path, "--format", "csv")))
    sights = {"no-chat": "blind", "central": "full"}
    assert {row["arm"]: row["sight"] for row in rows} == sights
    assert dict(read_dataframe(tmp_path)[["arm", "sight"]].to_numpy()) == sights
    assert "blind sight (full in central)" in write_report(tmp_path).read_text()


@pytest.fixture
def trained(studies, tmp_path):
    """Its first checkpoint gave no valid reply."""
    run = RunFolder(tmp_path / "run")
    for step, name in enumerate(["team", "sound"]):
        shutil.copytree(studies / name, run.evaluation(step, "bot:max-damage"))
        run.checkpoint(step).mkdir()
        write_json(run.checkpoint(step) / CARD, {})
    write_json(run.path / "recipe.json", {"format_version": 1, "model": "nano", "output_dir": "", "max_steps": 1})
    return run


def test_an_untaught_checkpoint_has_no_valid_result_and_no_gain_is_claimed(trained, tmp_path, capsys):
    print_outcome(trained)
    assert re.search(r"Wins \(%\) +no valid result +[\d.]+ +- +-", capsys.readouterr().out)
    finding = re.search(r'id="finding".*', write_report(trained.path).read_text())[0]
    assert "no valid result at step 0" in finding and "a change of" not in finding
    pokecoord("plot", trained.path, "--out", tmp_path / "curve.svg")
    assert (tmp_path / "curve.svg").read_text().count("×") == 2  # the mark, and its meaning


@pytest.mark.parametrize("part", ["", "eval/checkpoint-1/max-damage", "eval/checkpoint-1/max-damage/battles.jsonl"])
def test_a_run_s_evaluations_give_no_training_data(trained, tmp_path, part):
    assert "There is no chat.jsonl" in pokecoord("export", trained.path / part, "--out", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"battles.csv", "calls.csv", "messages.csv"}
    with pytest.raises(PokecoordError, match="draws that judge training"):
        pokecoord("value", "fit", "--records", trained.path / part, "--out", tmp_path / "value.json")


def test_each_figure_of_an_extended_study_says_how_many_battles_it_covers(tmp_path):
    play(tmp_path, team="bot:talker", sight="blind")
    measure_listening(tmp_path, progress=False)
    with serving(lambda request: completion("[]")) as server:
        annotate(tmp_path, f"openai:judge@{server.url}", progress=False)
    play(tmp_path, team="bot:talker", sight="blind", battles=6)
    page = write_report(tmp_path).read_text()
    assert "openai:judge</b> in 4 of 6 battles" in page and "<td>4 of 6</td>" in page
    readers = read_dataframe(tmp_path, "messages").groupby("draw")["reader"].first()
    assert list(readers) == ["openai:judge", "openai:judge", "rules"]


def test_an_export_of_an_unfinished_study_says_what_is_missing(studies, tmp_path):
    study = shutil.copytree(studies / "sound", tmp_path / "study")
    (study / "summary.json").unlink()
    (study / "battles.jsonl").write_bytes(b"".join((study / "battles.jsonl").read_bytes().splitlines(True)[:3]))
    assert "free-chat has 3 of 4 battles" in pokecoord("export", study)
    assert "3 of 4" in (study / "export/MISSING.txt").read_text()
    with pytest.warns(UserWarning, match="3 of 4"):
        read_dataframe(study)
    play(study)
    assert "unfinished" not in pokecoord("export", study) and not (study / "export/MISSING.txt").exists()


def test_an_export_leaves_the_old_files_whole_until_the_new_are(studies, tmp_path, monkeypatch):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    export.export(studies / "sound", tmp_path / "out")
    (tmp_path / "out/mine.txt").write_text("mine")
    old, as_a_kill_would_leave_it, to_csv = files(), [], pd.DataFrame.to_csv

    def watched(*arguments, **options):
        to_csv(*arguments, **options)
        as_a_kill_would_leave_it.append(files())

    (tmp_path / ".out.draft/new").mkdir(parents=True)
    (tmp_path / ".out.draft/new/calls.parquet").write_text("of an export that was killed")
    monkeypatch.setattr(pd.DataFrame, "to_csv", watched)
    export.export(studies / "some", tmp_path / "out")
    assert as_a_kill_would_leave_it == [old] * 3 and [path.name for path in tmp_path.iterdir()] == ["out"]
    assert files().keys() == old.keys() and files()["calls.csv"] != old["calls.csv"]


def test_an_export_of_a_model_reads_each_battle_once_and_starts_no_simulator(studies, tmp_path, monkeypatch):
    read, from_record = [], records.from_record
    monkeypatch.setattr(records, "from_record", lambda record: read.append(record) or from_record(record))
    monkeypatch.setattr(export, "Worker", None)
    export.export(studies / "some", tmp_path)
    assert len(read) == 4 and (tmp_path / "chat.jsonl").stat().st_size


def test_the_viewer_is_capped_by_bytes_and_keeps_the_same_first_draws_of_each_arm(tmp_path):
    def held(megabytes):
        page = write_report(tmp_path, megabytes=megabytes).read_text()
        (study,) = json.loads(re.search(r'id="catalogue"[^>]*>(.*?)</script>', page, re.DOTALL)[1])
        weight = sum(map(len, re.findall(r'id="battle-\d+"[^>]*>(.*?)</', page))) / 1e6
        return weight, [[(each["draw"], each["side"]) for each in arm["battles"]] for arm in study["arms"].values()]

    play(tmp_path, modes=["no-chat", "central"], battles=6)
    whole, (every, _) = held(40)
    weight, (one, other) = held(whole / 2)
    assert 0 < weight <= whole / 2 and one == other == every[: len(one)] and len(every) == 6
