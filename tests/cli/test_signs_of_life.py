import io
import time

from pokecoord_rl.base import progress
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from tests.report.folders import Chatterbox


def test_a_log_hears_of_a_study_before_its_first_reply_and_before_its_first_battle_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr", log := io.StringIO())
    awaited = ["starting the players", "replies: 1"]

    class Slow(Chatterbox):
        """Holds up its thread, as a model in the same process does, until the log has told of it."""

        async def complete(self, *question):
            deadline = time.monotonic() + 30
            while len(self.read) < 2 and awaited[len(self.read)] not in log.getvalue() and time.monotonic() < deadline:
                time.sleep(0.01)
            return await super().complete(*question)

    (tmp_path / "config.json").write_text("{}")
    spec = f"hf:{tmp_path}"
    run_study(Study(team=spec, battles=2, concurrency=1), tmp_path / "run", models={spec: Slow()})
    told = [line.partition("  ")[2] for line in log.getvalue().splitlines() if line.startswith("0/2, ")]
    assert set(awaited) <= set(told)
