"""That release wrote the archive, by `leaderboard --player bot:random --player bot:talker --suite smoke-v1`."""

import tarfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.study import run
from tests.report.test_outputs import pokecoord


@pytest.fixture
def board(tmp_path, worker, monkeypatch):
    monkeypatch.setattr(run, "Worker", lambda: nullcontext(worker))
    with tarfile.open(Path(__file__).with_name("728f5d1-board.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "oldboard"


def ratings(board):
    return {row["player"]: row["rating"] for row in read_json(board / "leaderboard.json")["ratings"]}


def test_a_board_is_read_to_its_ratings_and_gets_a_page(board):
    stored = ratings(board)
    pokecoord("leaderboard", board, "--out", board)
    assert ratings(board) == pytest.approx(stored) and "bot:talker" in (board / "leaderboard.html").read_text()


def test_a_board_resumes_with_only_the_pairings_that_it_lacks(board):
    stored, battles = ratings(board), {path: path.read_bytes() for path in board.glob("pairings/*/battles.jsonl")}
    pokecoord("leaderboard", "--player", "bot:talker", "--player", "bot:random", "--suite", "smoke-v1", "--out", board)
    assert ratings(board) == pytest.approx(stored) and battles == {path: path.read_bytes() for path in battles}
    new = {
        path.parent.name.partition("_vs_")[0] for path in set(board.glob("pairings/*/battles.jsonl")) - battles.keys()
    }
    assert new == {"talker_muted", "talker_with_random", "max-damage_with_random", "max-damage_with_talker"}
    assert {read_json(path)["settings"]["prompt_version"] for path in board.glob("pairings/*/summary.json")} == {2}
