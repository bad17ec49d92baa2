import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pokecoord_rl import read_episodes
from pokecoord_rl.train.run.folder import RunFolder
from tests.inference.chat_server import serving
from tests.tiny import TEAMS

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path):
    def run(name, *words):
        done = subprocess.run([sys.executable, EXAMPLES / name, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_there_are_five_and_each_is_short():
    assert [len(path.read_text().splitlines()) <= 40 for path in EXAMPLES.glob("*.py")] == [True] * 5


def test_a_persona_reaches_one_seat(run, tmp_path):
    with serving() as server:
        assert "plan" in run("persona.py", f"openai:m@{server.url}")
    calls = [call for episode in read_episodes(tmp_path / "runs/persona") for call in episode.calls]
    told = {(call.seat, "blunt veteran" in call.reply.prompt.system) for call in calls}
    assert told == {("p1", False), ("p2", False), ("p3", True), ("p4", True)}


def test_a_lossy_channel_loses_half(run, tmp_path):
    assert "lossy: wins" in run("lossy_channel.py")
    for name, share in (("clear", 0), ("lossy", 0.5)):
        calls = [call for episode in read_episodes(tmp_path / "runs" / name) for call in episode.calls if call.message]
        assert sum(call.delivered is None for call in calls) / len(calls) == pytest.approx(share, abs=0.1)


def test_a_python_player_plays_and_resumes(run, tmp_path):
    assert run("python_player.py") == run("python_player.py")
    episodes = list(read_episodes(tmp_path / "runs/focus"))
    assert {message for episode in episodes for message in episode.messages} == {"left", "right"}
    assert not any(episode.invalid_replies for episode in episodes)


def test_an_own_metric_gets_an_interval(run):
    mean, low, high = map(float, re.findall(r"\d\.\d\d", run("own_metric.py")))
    assert low < mean < high


def test_an_own_reward_and_credit_rule_train(run, tmp_path):
    (tmp_path / "teams.txt").write_text(TEAMS)
    small = {"nano.width": 16, "warm_start.battles": 2, "teams": "teams.txt", "num_generations": 4}
    small |= {"max_steps": 1, "steps_per_batch": 1, "evaluation.battles": 0}
    run("own_reward.py", *(word for key, value in small.items() for word in (f"--{key}", str(value))))
    folder = RunFolder(tmp_path / "runs/own-reward")
    turns = [turn for episode in folder.episodes.read(1) for turn in episode.team_turns]
    pushed = [(turn, branch) for turn in turns for branch in turn.branches if branch.calls[0].advantage]
    assert pushed and all(branch.reward == max(b.reward for b in turn.branches) for turn, branch in pushed)
    assert {"credit", "reward"} <= json.loads((folder.path / "recipe.json").read_text())["code"].keys()
