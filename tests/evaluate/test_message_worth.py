"""What each message was worth, for teams whose answer is known."""

import random
from dataclasses import dataclass

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.review import messages as reviewing
from pokecoord_rl.evaluate.review.messages import message_cost, read_worths, review_messages
from pokecoord_rl.game.prompts.labels import compact_partner_labels
from pokecoord_rl.players.bots import guide
from pokecoord_rl.report.paper.tidy import read_dataframe
from pokecoord_rl.rollout.records import read_episodes
from tests.evaluate.studies import play
from tests.inference.chat_server import completion, serving
from tests.report.test_outputs import pokecoord


def reviewed(out, **keys):
    play(out, **{"sight": "blind", "modes": ["one-message"], "workers": 1, **keys})
    return review_messages(out, progress=False)["results"]


def advises_at_random(obs):
    reply = guide(obs, "none")
    if not reply.startswith("SAY ("):
        return reply
    return f"SAY {random.Random(obs.seed).choice(compact_partner_labels(obs.view, 'tactics'))}"


def test_good_advice_is_worth_much_and_random_advice_that_is_followed_is_not(tmp_path):
    (good,) = reviewed(tmp_path / "good", team="bot:guide", battles=10)
    (bad,) = reviewed(tmp_path / "bad", team=advises_at_random, partner="bot:guide", battles=10)
    assert good["ci95"][0] > 0.005
    exported = read_dataframe(tmp_path / "good", "messages")
    assert exported["worth"].mean() == pytest.approx(good["worth"])
    assert (exported.query("message == 'help'")["worth"] == 0).all()  # the guide advises without being asked
    assert bad["changed_a_choice"] > 0.3 and bad["ci95"][0] < 0 and bad["worth"] < good["ci95"][0]


def test_for_a_partner_that_ignores_messages_each_is_worth_nothing(tmp_path):
    """The partner plays at random, so this holds only if both versions of a turn have the same random numbers."""
    results = reviewed(tmp_path, team="bot:talker", partner="bot:random", battles=2, controls=["none", "mute", "swap"])
    assert all(result["messages"] for result in results)
    assert {(each.worth, *each.unheard) for own in read_worths(tmp_path).values() for each in own} == {(0,)}


def warns_twice(obs):
    if obs.view.blind:
        return "SAY ok" if obs.may_speak and len(obs.sent) < 2 else f"CHOOSE {1 + ('Careful' in obs.received)}"
    return "SAY Careful" if obs.may_speak and len(obs.sent) < 2 else "CHOOSE 1"


def drops_everything_but_the_first(message, sender):
    return None if sender.sent else message


def test_a_lost_message_is_made_up_for_by_a_later_one_unless_the_channel_drops_that(tmp_path):
    keys = {"team": warns_twice, "modes": ["free-chat"], "battles": 2}
    (repeated,) = reviewed(tmp_path / "clear", talk={"opener": "first"}, **keys)
    (once,) = reviewed(tmp_path / "lossy", talk={"opener": "first", "channel": drops_everything_but_the_first}, **keys)
    assert repeated["changed_a_choice"] == 0 < once["changed_a_choice"]


@dataclass
class Listener:
    """A served model that takes option 2 if it is told to."""

    calls: int = 0

    def __call__(self, request):
        self.calls += 1
        asked = request["messages"][-1]["content"]
        return completion("CHOOSE 2" if "take two" in asked and "\n2. " in asked else "CHOOSE 1")


def asks_for_two(obs):
    return "SAY take two" if obs.may_speak and not obs.sent else "CHOOSE 1"


def test_the_cost_comes_first_and_a_stopped_review_asks_nothing_twice(tmp_path, monkeypatch):
    with serving(model := Listener()) as server:
        keys = {"modes": ["one-message"], "talk": {"opener": "first"}, "battles": 2, "concurrency": 1}
        play(tmp_path, team=asks_for_two, partner=f"openai:m@{server.url}", **keys)
        model.calls, cost = 0, message_cost(tmp_path)
        assert f"up to {cost.calls} model calls" in pokecoord("review", tmp_path, "--messages", "--dry-run")
        assert model.calls == 0 and not read_worths(tmp_path)
        whole = reviewing.without_each_message

        async def stoppable(worker, episode, *players):
            if episode.side:
                raise PokecoordError("stopped")
            return await whole(worker, episode, *players)

        with monkeypatch.context() as patch, pytest.raises(PokecoordError, match="stopped"):
            patch.setattr(reviewing, "without_each_message", stoppable)
            review_messages(tmp_path, progress=False)
        assert message_cost(tmp_path).battles == 1
        review_messages(tmp_path, progress=False)
    sent = sum(len(episode.messages) for episode in read_episodes(tmp_path))
    assert model.calls == sent <= cost.calls and message_cost(tmp_path).calls == 0
    assert review_messages(tmp_path, progress=False)["results"][0]["changed_a_choice"] > 0  # the server is gone


def test_flags_for_asking_players_need_messages(tmp_path):
    with pytest.raises(PokecoordError, match="--dry-run needs --messages"):
        pokecoord("review", tmp_path, "--dry-run")
