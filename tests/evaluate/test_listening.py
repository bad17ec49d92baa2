import random
import re
from zlib import crc32

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json
from pokecoord_rl.evaluate.study.listening import measure_listening
from pokecoord_rl.players import bots
from pokecoord_rl.rollout.records import read_records, shown
from tests.evaluate.studies import play
from tests.inference.chat_server import completion, serving


def listening(out, **keys):
    play(out, **keys)
    return measure_listening(out, progress=False)["results"]


def talks_then_chooses(pick, prompts):
    """Sends one message a turn, then takes the option that `pick` gives for the messages in its prompt."""

    def answer(request):
        prompts.append(messages := request["messages"])
        if "SAY" in messages[-1]["content"].splitlines()[-1] and len(messages) == 2:
            return completion(f"SAY code{request['seed']}")
        return completion(f"CHOOSE {pick(codes(messages, 'user')) % 2 + 1}")

    return answer


def codes(messages, role):
    """Of this turn's talk."""
    text = "\n".join(message["content"] for message in messages if message["role"] == role)
    return set(re.findall(r"code\d+", re.sub(r"In the last talk .*", "", text)))


def test_blind_talker_listens_unless_muted(tmp_path):
    heard, muted = listening(tmp_path, team="bot:talker", sight="blind", controls=["none", "mute"], battles=8)
    assert heard["ci95"][0] > 0.2 and heard["noise"] == 0
    assert (muted["decisions"], muted["listening"]) == (0, None)
    assert read_json(tmp_path / "listening.json")["results"] == [heard, muted]


def test_bot_that_talks_but_does_not_listen_scores_zero(tmp_path, monkeypatch):
    def deaf(obs, hints):
        reply = bots.talker(obs, hints)
        return reply if reply.startswith("SAY") else bots.any_option(obs, hints)

    monkeypatch.setitem(bots.SCRIPTS, "deaf", deaf)
    (result,) = listening(tmp_path, team="bot:deaf")
    assert result["decisions"] > 20 and (result["listening"], result["ci95"]) == (0, [0, 0])


def test_server_that_ignores_seeds_does_not_pass_for_a_listener(tmp_path):
    rng = random.Random(0)
    with serving(talks_then_chooses(lambda heard: rng.randrange(2), [])) as server:
        (result,) = listening(tmp_path, team=f"openai:m@{server.url}", concurrency=1, battles=10)
    three_errors = 3 * 0.45 / result["decisions"] ** 0.5
    assert abs(result["listening"]) < three_errors < result["changed"] / 3


def test_server_whose_luck_follows_the_prompt_does_not_pass_for_a_listener(tmp_path):
    prompts = []

    def luck(heard):
        return random.Random(repr([message["content"].strip() for message in prompts[-1]])).randrange(2)

    with serving(talks_then_chooses(luck, prompts)) as server:
        (result,) = listening(tmp_path, team=f"openai:m@{server.url}", concurrency=1, battles=10)
    assert result["changed"] > 0.4 and abs(result["listening"]) < 3 * 0.45 / result["decisions"] ** 0.5


def test_model_is_asked_its_own_prompt_and_one_with_no_trace_of_the_message(tmp_path):
    prompts = []
    with serving(talks_then_chooses(lambda heard: crc32(repr(sorted(heard)).encode()) >> 8, prompts)) as server:
        (result,) = listening(tmp_path, team=f"openai:m@{server.url}", concurrency=1)
    recorded = [shown(r["calls"], n) for r in read_records(tmp_path) for n in range(len(r["calls"]))]
    again = prompts[len(recorded) :]
    assert result["listening"] > 0.3 and len(again) == 4 * result["decisions"]
    for original, replaced in zip(again[::4], again[2::4], strict=True):
        assert original in recorded
        heard, instead = (codes(prompt, "user") - codes(prompt, "assistant") for prompt in (original, replaced))
        assert instead and heard.isdisjoint(instead)


def test_other_player_is_refused(tmp_path):
    play(tmp_path)
    with pytest.raises(PokecoordError, match=r"team\.spec"):
        measure_listening(tmp_path, overrides={"team": "bot:talker"})
