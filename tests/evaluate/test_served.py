"""Whole studies against a chat server."""

import itertools
import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.server import ServerModel
from pokecoord_rl.rollout.records import read_records, shown
from tests.evaluate.studies import play, results, start, wait_until
from tests.inference.chat_server import completion, legal_play, serving

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out, requests = tmp_path_factory.mktemp("served"), []
    with serving(lambda request: requests.append(request) or legal_play(request)) as server:
        play(out, team=f"openai:m@{server.url}", concurrency=1)
    return out, requests


def test_records_hold_what_the_server_was_sent_and_what_it_counted(unbroken):
    out, requests = unbroken
    prompts = [shown(record["calls"], n) for record in read_records(out) for n in range(len(record["calls"]))]
    assert prompts == [request["messages"] for request in requests]
    (result,) = json.loads((out / "summary.json").read_text())["results"]
    assert result["prompt_tokens_per_battle"] == 100 * len(requests) / 4 and result["invalid_reply_rate"] == 0


def test_finished_study_asks_no_server(unbroken):
    before = results(unbroken[0])
    with serving(lambda request: (401, {})) as server:
        play(unbroken[0], team=f"openai:m@{server.url}")
    assert results(unbroken[0]) == before


def test_server_that_goes_down_costs_no_battle_and_changes_no_result(unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("POKECOORD_SERVER_ATTEMPTS", "1")
    calls, last = itertools.count(), len(next(read_records(unbroken[0]))["calls"]) + 1
    with serving(lambda request: legal_play(request) if next(calls) < last else (503, {})) as server:
        with pytest.raises(PokecoordError, match="503"):
            play(tmp_path, team=f"openai:m@{server.url}", concurrency=1)
        assert len(list(read_records(tmp_path))) == 1 and not (tmp_path / "summary.json").exists()
    with serving() as moved:
        play(tmp_path, team=f"openai:m@{moved.url}", concurrency=8)
    assert results(tmp_path) == results(unbroken[0])


def test_model_in_memory_stands_in_for_its_spec(tmp_path):
    with serving() as real, serving(lambda request: (401, {})) as named:
        models = {"openai:m": ServerModel("m", real.url, 2)}
        assert play(tmp_path, models=models, team=f"openai:m@{named.url}", battles=2)["results"][0]["battles"] == 2


def test_mistyped_model_leaves_the_folder_usable(tmp_path):
    with serving(lambda request: legal_play(request) if request["model"] == "m" else (404, {})) as server:
        with pytest.raises(PokecoordError, match="model's name"):
            play(tmp_path, team=f"openai:n@{server.url}", battles=2)
        assert play(tmp_path, team=f"openai:m@{server.url}", battles=2)["settings"]["team"]["spec"] == "openai:m"


def test_each_seat_asks_its_own_model_and_invalid_replies_are_counted_by_cause(tmp_path):
    answers = {"a": completion(None, reasoning="CHOOSE 1", usage=False), "b": completion("CHOOSE 1", "length")}
    with serving(lambda request: answers.get(request["model"]) or legal_play(request)) as server:
        team, partner, opponent = (f"openai:{name}@{server.url}" for name in "abc")
        (result,) = play(tmp_path, team=team, partner=partner, opponent=opponent, battles=2)["results"]
    calls = [call for record in read_records(tmp_path) for call in record["calls"]]
    first = sum(call["seat"] in ("p1", "p2") for call in calls)
    assert result["invalid_replies"] == {"empty": first, "cut_off": len(calls) - first}
    assert result["fallbacks"] == len(calls) / 3 and result["prompt_tokens_per_battle"] is None
    assert (result["invalid_reply_rate"], result["opponent_invalid_reply_rate"]) == (1, 0)


def test_slow_battle_holds_up_no_other(tmp_path):
    calls, others_done = itertools.count(), []

    def answer(request):
        if next(calls) == 0:
            wait_until(lambda: len(list(read_records(tmp_path))) == 3)
            others_done.append(True)
        return legal_play(request)

    with serving(answer) as server:
        play(tmp_path, team=f"openai:m@{server.url}", concurrency=2)
    assert others_done


@pytest.mark.full
def test_256_battles_keep_nine_tenths_of_their_requests_in_flight(tmp_path):
    delay, rounds, arrivals, enough = 5.0, 25, [], threading.Event()

    def answer(request):
        arrivals.append(time.monotonic())
        if len(arrivals) >= 256 * rounds:
            enough.set()
        time.sleep(delay)
        return legal_play(request)

    with serving(answer) as server:
        run = start("eval", f"--team=openai:m@{server.url}", "--battles=4000", "--concurrency=256", "--out", tmp_path)
        enough.wait(600)
        run.kill()
        run.communicate()
    # Requests come in bursts, so only the part of each that falls within the window counts.
    begin, end = arrivals[256], arrivals[256 * rounds - 1]
    in_flight = sum(max(0, min(at + delay, end) - max(at, begin)) for at in arrivals) / (end - begin)
    print(f"{in_flight:.1f} of 256 in flight")
    assert 0.9 * 256 <= in_flight <= 256


@pytest.fixture
def smollm_url(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOLLM, "--host=127.0.0.1", f"--port={port}"]
    log = tmp_path / "server.log"

    def answers():
        assert server.poll() is None, log.read_text()
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
        except OSError:
            return False

    with log.open("w") as output, subprocess.Popen([*command, "--device=cpu"], stdout=output, stderr=output) as server:
        try:
            wait_until(answers)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


@pytest.mark.full
def test_four_mode_study_against_transformers_serve(smollm_url, tmp_path):
    """Pokémon that faint as they move end a battle in three turns, whatever the model says."""
    teams = tmp_path / "teams.txt"
    teams.write_text(
        "\n\n".join(f"{name}\nAbility: Static\n- Explosion" for name in ("Voltorb", "Electrode", "Geodude"))
    )
    modes = ["free-chat", "central", "one-message", "no-chat"]
    keys = {
        "modes": modes,
        "battles": 2,
        "teams": teams,
        "style": {"wording": "compact"},
        "sampling": {"max_tokens": 4},
    }
    summary = play(tmp_path / "run", team=f"openai:{SMOLLM}@{smollm_url}", concurrency=2, **keys)
    assert [result["mode"] for result in summary["results"]] == modes and len(summary["differences"]) == 6
    for result in summary["results"]:
        assert result["prompt_tokens_per_battle"] > result["completion_tokens_per_battle"] > 0
    with pytest.raises(PokecoordError, match="answered 40"):
        play(tmp_path / "wrong", team=f"openai:{SMOLLM}@{smollm_url}/nowhere", **keys)
