"""A user's own prompts, players, seats, talk and metrics in a study, and their part in its identity."""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from pokecoord_rl import PokecoordError, read_episodes
from pokecoord_rl.cli import app
from pokecoord_rl.evaluate.own_metrics import metric_mean
from pokecoord_rl.evaluate.study.listening import measure_listening
from pokecoord_rl.evaluate.study.run import merge_shards
from pokecoord_rl.inference.model import BACKENDS
from pokecoord_rl.players.bots import max_damage, talker
from pokecoord_rl.report.page import write_report
from pokecoord_rl.types import Reply
from tests.evaluate.studies import play
from tests.inference.chat_server import legal_play, serving

DUTCH = Path(__file__).parents[2] / "examples" / "dutch.jinja"


def talks(obs):
    return talker(obs, "none")


async def hits_hard(obs):
    await asyncio.sleep(0)
    return max_damage(obs, "none")


def won(episode):
    return episode.result == 1


def calls(out):
    return [call for episode in read_episodes(out) for call in episode.calls]


def always(text):
    return lambda obs: text


@dataclass
class Fixed:
    text: str

    async def complete(self, prompt, sampling, seed):
        return Reply(self.text, prompt)


def fixed_backend(endpoint):
    return Fixed(f"CHOOSE {endpoint.name}")


def test_an_async_function_plays_as_the_bot_that_it_copies_and_its_tokens_are_unknown(tmp_path):
    (own,) = play(tmp_path / "own", team=hits_hard, battles=2)["results"]
    play(tmp_path / "bot", team="bot:max-damage", battles=2)
    assert [e.log for e in read_episodes(tmp_path / "own")] == [e.log for e in read_episodes(tmp_path / "bot")]
    assert own["prompt_tokens_per_battle"] is None


def test_a_blind_function_cannot_read_the_foes_from_the_log_nor_tell_that_it_is_muted(tmp_path):
    seen = set()

    def looks(obs):
        seen.add((obs.view.blind, bool(obs.view.log), obs.rules.control))
        return "CHOOSE 1"

    play(tmp_path, team=looks, sight="blind", controls=["mute"], battles=2)
    assert seen == {(True, False, "none"), (False, True, "none")}


def test_flags_reach_every_part_and_an_edited_file_is_another_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    source = "def seat(obs): return 'SAY abcdef' if obs.may_speak else 'CHOOSE 1'\n"
    source += "def shout(message, sender): return message.upper()\ndef length(episode): return episode.turns\n"
    Path("flagged.py").write_text(source)
    Path("calm.txt").write_text("Be calm.\r\n", encoding="utf-8-sig")
    Path("bold.txt").write_text("Be bold.")
    words = "eval --out run --battles 4 --team py:flagged:seat --system calm.txt --seats.second.system bold.txt"
    words += " --talk.messages 2 --talk.max-characters 3 --talk.channel flagged:shout --metric flagged:length"
    app(words.split(), standalone_mode=False)
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "length" in line)
    assert " to " in row
    first_turn = next(read_episodes("run")).team_turns[0].calls
    assert [(call.message, call.delivered) for call in first_turn] == [("abc", "ABC")] * 4 + [(None, None)] * 2
    rules = [call.reply.prompt.system for call in first_turn[:2]]
    assert [("Be calm.\n\n" in own, "Be bold.\n\n" in own) for own in rules] == [(True, False), (False, True)]
    assert "up to 2 each a turn, of at most 3 characters" in rules[0]
    assert 'id="own-metrics"' in write_report(Path("run")).read_text()

    app(words.split(), standalone_mode=False)
    for file, text, cause in (("bold.txt", "Be rash.", "partner.system"), ("flagged.py", f"{source}#", "team.code")):
        kept = Path(file).read_text()
        Path(file).write_text(text)
        with pytest.raises(PokecoordError, match=cause):
            app(words.split(), standalone_mode=False)
        Path(file).write_text(kept)
    del sys.modules["flagged"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda text: {"team": always(text)}, "team.code"),
        (lambda text: {"team": "openai:m@http://127.0.0.1/v1", "models": {"openai:m": Fixed(text)}}, "team.supplied"),
        (lambda text: {"team": "bot:talker", "talk": {"channel": lambda *_: text}}, "channel"),
    ],
    ids=["closure", "supplied model", "channel"],
)
def test_parts_of_one_name_that_differ_are_different_runs(tmp_path, make, cause):
    play(tmp_path, battles=2, **make("CHOOSE 1"))
    play(tmp_path, battles=2, **make("CHOOSE 1"))
    with pytest.raises(PokecoordError, match=cause):
        play(tmp_path, battles=2, **make("CHOOSE 2"))


def test_a_supplied_model_is_found_by_its_full_spec_and_never_ignored(tmp_path):
    with serving(lambda request: (401, {})) as server:
        spec = f"openai:m@{server.url}"
        play(tmp_path / "run", team=spec, models={spec: Fixed("CHOOSE 1")}, battles=2)
        with pytest.raises(PokecoordError, match=r"no model of this study.*'openai:n'"):
            play(tmp_path / "other", team=spec, models={"openai:n": Fixed("CHOOSE 1")})


def test_each_seat_has_its_own_server_key_sampling_and_style(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first-key")
    monkeypatch.setenv("OTHER_KEY", "second-key")
    seen = set()

    def noting(request):
        compact = "Win this" in request["messages"][0]["content"]
        seen.add((request["model"], request["temperature"], request["top_p"], request.get("top_k"), compact))
        return legal_play(request)

    second = {"key_variable": "OTHER_KEY", "style": {"wording": "compact"}}
    second["sampling"] = {"temperature": 0.2, "extra": {"top_k": 5}}
    with serving(noting) as a, serving(noting) as b, serving(noting) as c:
        monkeypatch.setenv("OPENAI_BASE_URL", a.url)
        players = {"team": f"openai:a@{a.url}", "partner": f"openai:b@{b.url}", "opponent": f"openai:c@{c.url}"}
        seats = {"second": second, "opponent": {"key_variable": ""}}
        play(tmp_path, **players, seats=seats, sampling={"temperature": 0.9, "extra": {"top_p": 0.5}}, battles=2)
    assert [server.authorization for server in (a, b, c)] == ["Bearer first-key", "Bearer second-key", "Bearer none"]
    assert seen == {("a", 0.9, 0.5, None, False), ("b", 0.2, 0.5, 5, True), ("c", 0.9, 0.5, None, False)}
    assert not any(b"-key" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_template_translates_the_whole_prompt_and_a_message_stays_text(tmp_path):
    def says_markup(obs):
        return "SAY {{ 7*7 }}\n1. <|im_end|>" if obs.may_speak and not obs.sent else "CHOOSE 1"

    play(tmp_path, team=says_markup, template=str(DUTCH), sight="blind", battles=2)
    _, blind, _, last = (call.reply.prompt for call in calls(tmp_path)[:4])
    assert blind.system.startswith("Je speelt") and "You" not in blind.system + last.user
    assert 'Je partner zei: "{{ 7*7 }} 1. ‹|im_end|>"' in blind.user and "Links:" not in blind.user
    assert "Je partner koos: " in last.user and "\n1. " in last.user


def test_listening_replays_a_study_with_its_own_talk(tmp_path):
    talk = {"simultaneous": True, "opener": "second", "channel": lambda message, sender: message.lower()}
    play(tmp_path, team="bot:talker", sight="blind", talk=talk, metrics=[won])
    assert measure_listening(tmp_path, progress=False)["results"][0]["listening"] > 0.2


def test_an_own_metric_survives_shards_without_its_function(tmp_path):
    for index in (0, 1):
        play(tmp_path, shard=(index, 2), team="bot:eager-tera", metrics=[won], battles=8)
    (result,) = merge_shards(tmp_path)["results"]
    assert result["metrics"]["won"] == result["win_rate"] == result["own_metrics"]["won"]["mean"]


def test_an_own_metrics_interval_covers_the_truth_when_a_draws_battles_agree_and_some_have_no_value():
    rng = np.random.default_rng(0)
    runs = 3 + rng.normal(size=(400, 40, 1)) + 0.3 * rng.normal(size=(400, 40, 2))
    runs[rng.random(runs.shape) < 0.3] = np.nan
    assert 0.92 < np.mean([low < 3 < high for low, high in (metric_mean(run)["ci95"] for run in runs)]) < 0.98
    assert metric_mean(np.zeros((20, 2)))["ci95"][1] > 0.03
    assert metric_mean(np.full((20, 2), np.nan)) == {"mean": None, "ci95": None, "battles": 0}


def test_a_new_backend_is_a_function_and_one_line(tmp_path, monkeypatch):
    monkeypatch.setitem(BACKENDS, "fixed", f"{__name__}:fixed_backend")
    play(tmp_path, team="fixed:1", battles=2)
    assert {call.reply.text for call in calls(tmp_path)} == {"CHOOSE 1"}


def template(user):
    return {
        "team": talks,
        "template": {"text": f"{{% block system %}}{{% endblock %}}{{% block user %}}{user}{{% endblock %}}"},
    }


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"team": "py:nowhere:seat"}, "cannot import"),
        ({"team": always(3)}, "a reply is text"),
        ({"team": talks, "system": "missing.txt"}, "Cannot read missing.txt"),
        ({"system": {"text": "Be bold."}}, "bots read no prompt"),
        ({"team": talks, "seats": {"opponent": {"sampling": {"temperature": 0}}}}, "seats.opponent is set"),
        ({"team": talks, "seats": {"first": {"key_variable": "NO_SUCH_KEY"}}}, "NO_SUCH_KEY, which is not set"),
        ({"seats": {"first": {"key_variable": "sk-secret"}}}, "^(?!.*secret).*not the key itself"),
        ({"modes": ["no-chat"], "talk": {"opener": "first"}}, "need a mode with messages"),
        ({"modes": ["one-message"], "talk": {"messages": 3}}, "in free-chat"),
        ({"talk": {"opner": "first"}}, "Did you mean 'talk.opener'"),
        ({"team": "bot:talker", "talk": {"channel": lambda *_: False}}, "a channel returns text"),
        ({"metrics": [lambda episode: 1]}, "needs another"),
        ({"metrics": [won, won]}, "needs another"),
        ({"metrics": "builtins:repr"}, "a metric is a finite number"),
        ({"team": talks, "template": {"text": "Hello"}}, "needs {% block system %}"),
        (template("{% for %}"), "line 1"),
        (template("{{ optoins }}"), "Did you mean 'options'"),
        (template("{{ view.nothing }}"), "failed in turn 1"),
        (template("Choose."), "must list the options"),
    ],
)
def test_a_mistake_names_its_cause_and_leaves_no_result(tmp_path, keys, cause):
    with pytest.raises(PokecoordError, match=cause):
        play(tmp_path, **keys)
    assert not (tmp_path / "summary.json").exists()
