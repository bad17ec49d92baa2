"""A study keeps its finished battles, whatever happens to its folder."""

import asyncio
import resource
import subprocess

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.evaluate.study.run import merge_shards
from pokecoord_rl.game.settings import Style
from pokecoord_rl.rollout import records
from pokecoord_rl.rollout.records import read_episodes, read_records, shown, to_line
from pokecoord_rl.rollout.reenact import reenact
from tests.evaluate.studies import COMMAND, play, results


class Meddler:
    """A metric, which is the one part of a study that runs between its battles."""

    identity = "meddler"

    def __init__(self, after=None, deed=None):
        self.left, self.deed = after, deed

    def __call__(self, episode):
        self.left = self.left and self.left - 1
        if self.left == 0:
            self.left = None
            self.deed()


def interrupt():
    raise InterruptedError


def test_a_renamed_study_leaves_the_one_that_took_its_name_alone(tmp_path):
    out, renamed, second = tmp_path / "run", tmp_path / "renamed", {}

    def take_its_name():
        out.rename(renamed)
        subprocess.run([*COMMAND, "eval", "--team=bot:random", "--battles=2", f"--out={out}"], check=True)
        second.update(results(out))

    play(out, metrics=Meddler(2, take_its_name))
    play(tmp_path / "undisturbed", metrics=Meddler())
    assert results(out) == second and results(renamed) == results(tmp_path / "undisturbed")


def test_a_finished_study_outlives_an_interrupted_extension_whose_battles_are_kept_too(tmp_path):
    out, calm = tmp_path / "run", {"concurrency": 1, "metrics": Meddler()}
    summary, finished = play(out, **calm), results(out)
    with pytest.raises(PokecoordError, match="InterruptedError"):
        play(out, **calm | {"battles": 4000, "metrics": Meddler(3, interrupt)})
    assert results(out) == finished and compare(out, out)["battles"] == 4 and merge_shards(out) == summary
    assert play(out, **calm) == summary and results(out) == finished
    play(out, **calm | {"battles": 6, "metrics": Meddler(1, interrupt)})  # it has no battle left to play
    play(tmp_path / "direct", **calm | {"battles": 6})
    assert results(out) == results(tmp_path / "direct") and not (out / "extension.jsonl").exists()


def test_a_study_that_never_finished_can_be_cut_short_without_losing_a_battle(tmp_path):
    with pytest.raises(PokecoordError, match="InterruptedError"):
        play(tmp_path, battles=4000, concurrency=1, metrics=Meddler(6, interrupt))
    assert play(tmp_path, metrics=Meddler(1, interrupt))["results"][0]["battles"] == 4
    assert [len(list(read_records(tmp_path / name))) for name in ("battles.jsonl", "extension.jsonl")] == [4, 1]


def test_a_full_disk_names_the_file_and_the_run_resumes(tmp_path):
    command = [*COMMAND, "eval", "--team=bot:max-power", "--battles=4", f"--out={tmp_path / 'run'}"]
    ran = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2),
    )
    assert f"Error: Cannot write {tmp_path}/run/battles.jsonl: File too large." in ran.stderr
    assert "the same command resumes" in ran.stderr
    assert play(tmp_path / "run") == play(tmp_path / "roomy")


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    play(tmp_path)
    monkeypatch.setattr(records, "MAX_LINE_BYTES", 1000)
    with pytest.raises(PokecoordError, match="line 1, is over the limit"):
        next(read_records(tmp_path))


def speaks_as_it_chooses(obs):
    return "SAY I go first.\nCHOOSE 1" if obs.conversation or obs.notice else "hm"


def test_a_message_with_a_choice_is_recorded_counted_and_replayed(tmp_path, worker):
    keys = {"team": speaks_as_it_chooses, "battles": 2, "style": {"memory": "battle"}}
    (result,) = play(tmp_path, **keys)["results"]
    calls = [call for record in read_records(tmp_path) for call in record["calls"]]
    said = sum(call["kind"] == "say" for call in calls)
    assert said and said + result["unsent_messages"] == sum(call["kind"] == "choose" for call in calls)
    assert b"".join(map(to_line, read_episodes(tmp_path))) == results(tmp_path)["battles.jsonl"]
    record, episode = next(read_records(tmp_path)), next(read_episodes(tmp_path))
    again = [
        each.reply.prompt.messages() for each in asyncio.run(reenact(worker, episode, [Style(memory="battle")] * 2))
    ]
    assert again == [shown(record["calls"], n) for n, call in enumerate(record["calls"]) if "prompt" in call]
