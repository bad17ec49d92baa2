import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from pokecoord_rl import read_episodes
from tests.evaluate.studies import play
from tests.inference.chat_server import legal_play, serving
from tests.tiny import TEAMS

ROOT = Path(__file__).parents[2]
VF_EVAL = ROOT / ".venv/verifiers/bin/vf-eval"


def answer(request):
    """verifiers insists on every field of the API."""
    body = legal_play(request)
    body["choices"][0]["index"], body["usage"]["total_tokens"] = 0, 105
    return body | {"id": "0", "object": "chat.completion", "created": 0, "model": request["model"]}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The requests and results of the manual's command, with two rollouts of one battle, and of the same study."""
    if not VF_EVAL.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run tests/other_trainers/setup.sh first.")
    home, requests = tmp_path_factory.mktemp("verifiers"), []
    manual = (ROOT / "docs/verifiers.md").read_text().replace("\\\n", "")
    with serving(lambda request: requests.append(request) or answer(request)) as server:
        command = re.search(r"^vf-eval (.*)", manual, re.MULTILINE)[1].replace("http://127.0.0.1:8000/v1", server.url)
        (teams := home / "teams.txt").write_text(TEAMS)
        more = ["--env.teams", teams, "-n", "1", "-r", "2", "-c", "1", "--no-rich", "-o", "out", "--run.name", "run"]
        subprocess.run([VF_EVAL, *shlex.split(command), *more], cwd=home, check=True, stdout=subprocess.DEVNULL)
        theirs = requests.copy()
        requests.clear()
        play(
            home / "study",
            team=f"openai:Qwen/Qwen3.5-9B@{server.url}",
            sight="split",
            teams=teams,
            battles=2,
            concurrency=1,
        )
    episodes = [json.loads(line) for line in (home / "out/run/traces.jsonl").read_text().splitlines()]
    return episodes, theirs, next(iter(read_episodes(home / "study"))), requests


def test_vf_eval_sends_the_requests_and_gets_the_result_of_pokecoord_eval(played):
    (episode, _), theirs, battle, ours = played
    assert theirs[: len(battle.calls)] == ours[: len(battle.calls)] and battle.messages
    assert episode["ok"] and {trace["agent"]["name"] for trace in episode["traces"]} == {"first", "second"}
    for trace in episode["traces"]:
        assert trace["info"]["input_log"] == list(battle.input_log)
        scores = {name: reward["score"] for name, reward in trace["rewards"].items()}
        assert scores == {"win": battle.result == 1, "hp_margin": battle.hp_margin}


def test_an_agent_s_trace_holds_only_its_own_seat_s_prompts(played):
    (episode, _), _, battle, _ = played
    for trace in episode["traces"]:
        seat = {"first": "p1", "second": "p3"}[trace["agent"]["name"]]
        asked = {node["message"]["content"] for node in trace["nodes"] if node["message"]["role"] == "user"}
        assert asked == {call.reply.asked.user for call in battle.calls if call.seat == seat}


def test_two_rollouts_of_a_battle_begin_alike_and_are_sampled_apart(played):
    one, other = (episode["traces"][0]["info"]["input_log"] for episode in played[0])
    assert one[:5] == other[:5] and one != other
