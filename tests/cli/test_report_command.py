from html.parser import HTMLParser

import pytest
from typer.testing import CliRunner

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli import app
from pokecoord_rl.rollout.records import read_records
from tests.report.folders import Chatterbox, play_model


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "run"
    play_model(out, Chatterbox(), modes=["free-chat", "no-chat"], battles=2)
    return out


def pokecoord(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def replay_log(path):
    """As Showdown's player reads it."""
    parser, texts = HTMLParser(), []
    parser.handle_data = lambda text: texts.append(text) if "battle-log-data" in parser.get_starttag_text() else None
    parser.feed(path.read_text(encoding="utf-8").partition("\n")[2])
    return texts[0].replace("\\/", "/").split("\n")


def test_report_writes_one_file_into_the_folder(run):
    before = set(run.iterdir())
    assert pokecoord("report", run).stdout == f"Wrote {run / 'report.html'}\n"
    assert set(run.iterdir()) - before == {run / "report.html"}


def test_a_replay_has_the_spectators_log_and_the_chat_as_plain_text(run, tmp_path):
    pokecoord("replay", run, "--side", 1, "--arm", "free-chat", "--out", tmp_path / "replay.html")
    record = next(r for r in read_records(run) if (r["side"], r["arm"]) == (1, "free-chat"))
    log = replay_log(tmp_path / "replay.html")
    private = {m for n, line in enumerate(record["log"]) if line.startswith("|split|") for m in (n, n + 1)}
    public = [line for n, line in enumerate(record["log"]) if n not in private and line != "|"]
    assert [line for line in log if not line.startswith("|c|")] == public
    assert log[log.index("|turn|1") + 1].startswith('|c|Seat 2|"/html ‹/script>')


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "several arms"), (["--arm", "nochat"], "Did you mean 'no-chat'"), (["--draw", 7], "no battle of draw 7")],
)
def test_a_replay_of_no_single_battle_is_refused(run, tmp_path, words, message):
    with pytest.raises(PokecoordError, match=message):
        pokecoord("replay", run, "--out", tmp_path / "replay.html", *words)


def test_a_replay_overwrites_nothing(run):
    with pytest.raises(PokecoordError, match="already exists"):
        pokecoord("replay", run, "--arm", "no-chat", "--out", run / "battles.jsonl")
