"""What a study will cost, and stopping it at a budget."""

import asyncio
import signal
import threading
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.cli import app
from pokecoord_rl.evaluate.forecast import forecast
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.bots import max_damage
from pokecoord_rl.rollout.records import read_episodes
from pokecoord_rl.types import Reply
from tests.evaluate.studies import play, results, start, wait_until
from tests.inference.chat_server import legal_play, serving

TEAM = "openai:m@http://127.0.0.1:1/v1"


@dataclass
class Counted:
    tokens: int | None = 100
    spent: int = 0
    identity = "counted"

    async def complete(self, prompt, sampling, seed):
        self.spent += 2 * (self.tokens or 0)
        return Reply("CHOOSE 1", prompt, prompt_tokens=self.tokens, completion_tokens=self.tokens)


def test_a_budget_stops_a_run_that_then_resumes_to_the_same_end(tmp_path, capsys):
    whole, model, keys = Counted(), Counted(), {"team": TEAM, "opponent": TEAM, "battles": 8}
    play(tmp_path / "whole", models={"openai:m": whole}, **keys)
    for _ in range(2):  # the same budget again buys no more
        assert play(tmp_path / "run", models={"openai:m": model}, token_budget=whole.spent // 2, **keys) is None
        assert whole.spent // 4 < model.spent <= whole.spent // 2 + 200
    assert "Resume with a larger --token-budget" in capsys.readouterr().err
    play(tmp_path / "run", models={"openai:m": model}, **keys)
    assert results(tmp_path / "run") == results(tmp_path / "whole")


def test_a_budget_stops_even_the_first_battle_and_needs_counted_tokens(tmp_path):
    model = Counted()
    assert play(tmp_path, team=TEAM, models={"openai:m": model}, token_budget=1000) is None and model.spent == 1000
    with pytest.raises(PokecoordError, match="does not count tokens"):
        play(tmp_path, team=TEAM, models={"openai:m": Counted(None)}, token_budget=10**6)


def test_shards_share_one_budget(tmp_path):
    model, keys = Counted(), {"team": TEAM, "battles": 16, "token_budget": 9000}
    for index in range(4):
        play(tmp_path, shard=(index, 4), models={"openai:m": model}, **keys)
    assert 4500 < model.spent <= 9000


def test_calls_under_way_cannot_overshoot_the_budget(tmp_path):
    class Dearer(Counted):
        """Its first battle is cheap, so that many are then started at once."""

        async def complete(self, prompt, sampling, seed):
            reply = await super().complete(prompt, sampling, seed)
            await asyncio.sleep(0)
            return Reply("?", prompt, prompt_tokens=100, completion_tokens=100) if self.spent > 4000 else reply

    model = Dearer()
    assert play(tmp_path, team=TEAM, models={"openai:m": model}, battles=40, token_budget=30_000) is None
    assert 25_000 < model.spent <= 30_000


def test_the_budget_holds_over_a_kill_and_a_resume(tmp_path):
    requests, killed = [], threading.Event()

    def answer(request):
        requests.append(request)
        if len(requests) == 8:
            killed.wait(60)
        return legal_play(request)

    with serving(answer) as server:
        team = f"openai:m@{server.url}"
        with start("eval", "--team", team, "--token-budget", 1050, "--out", tmp_path) as run:
            wait_until(lambda: len(requests) == 8)
            run.send_signal(signal.SIGTERM)
        killed.set()
        assert play(tmp_path, team=team, battles=100, token_budget=1050) is None
    assert 105 * len(requests) == 1050


def test_the_forecast_is_near_what_such_a_team_then_uses(tmp_path):
    play(tmp_path, team=lambda obs: max_damage(obs, "none"), modes=["no-chat"], battles=20)
    calls = [call for episode in read_episodes(tmp_path) for call in episode.calls]
    characters = sum(len(message["content"]) for call in calls for message in call.reply.prompt.messages())
    expected = forecast(Study(team=TEAM, modes=["no-chat", "free-chat"], battles=20))
    (silent, _), (least, most) = expected.costs.values()
    assert (silent.calls, silent.prompt_tokens) == pytest.approx((len(calls), characters / 3), rel=0.2)
    assert silent.calls < least.calls < most.calls and expected.prompt == calls[0].reply.prompt.messages()


def test_a_dry_run_needs_no_server_and_no_folder():
    shown = CliRunner().invoke(app, ["eval", "--team", TEAM, "--battles", "400", "--dry-run"]).output
    assert "End with SAY" in shown and "Prompt tokens" in shown and "about 7.0 points" in shown
