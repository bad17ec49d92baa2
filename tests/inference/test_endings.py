"""What becomes of a served reply that is not known to be whole, from the server's answer to the record."""

import asyncio

import pytest

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.grammar import PROBE_REPLIES
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.server import ServerModel
from pokecoord_rl.players.bots import Bot, max_damage
from pokecoord_rl.players.llm import Teammate
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.rollout.records import from_record, to_record
from pokecoord_rl.sim.teams import draw_teams
from pokecoord_rl.sim.worker import opening_inputs
from pokecoord_rl.types.rules import TeamRules
from tests.inference.chat_server import completion, serving

GOOD = completion("CHOOSE 2")


def first_turn(worker, *answers, **sampling):
    """The recorded calls, when the server gives these answers and then good ones."""
    left = list(answers)
    battle = Battle(worker, opening_inputs(draw_teams(worker, 0, []), showdown_seed(0, "luck")), max_turns=1)
    with serving(lambda request: left.pop(0) if left else GOOD) as server:
        model, bot = Teammate(ServerModel("m", server.url, 1), Style(), Sampling(**sampling)), Bot(max_damage)
        episode = asyncio.run(play(battle, 0, Lineup(model, model, TeamRules()), Lineup(bot, bot, TeamRules()), 0))
    record = to_record(episode)
    assert to_record(from_record(record))["calls"] == record["calls"] and record["prompt_tokens"]
    return record["calls"]


FILTERED = (400, {"error": {"message": "The prompt was not accepted", "code": "content_filter"}})


@pytest.mark.parametrize(
    ("answer", "cause", "detail"),
    [
        (completion("CHOOSE 1", "content_filter"), "filtered", "content_filter"),
        (completion("CHOOSE 1", "insufficient_system_resource"), "interrupted", "insufficient_system_resource"),
        (completion("CHOOSE 1", "tool_calls"), "interrupted", "tool_calls"),
        (completion("CHOOSE 1", None), "interrupted", "none"),
        (completion(None, refusal="I cannot help."), "refusal", "I cannot help."),
        (completion([{"type": "refusal", "refusal": "No."}]), "refusal", "No."),
        ({"choices": [{"finish_reason": "content_filter"}]}, "filtered", "content_filter"),
        (
            {"choices": [GOOD["choices"][0] | {"native_finish_reason": "SAFETY"}], "usage": GOOD["usage"]},
            "filtered",
            "safety",
        ),
        (FILTERED, "filtered", "not accepted"),
        ((403, {"error": {"message": "Your input was flagged"}}), "filtered", "flagged"),
    ],
)
def test_it_is_invalid_with_its_cause_and_the_battle_goes_on(worker, answer, cause, detail):
    first, second, *_ = first_turn(worker, answer)
    assert (first["kind"], first["error"], second["kind"]) == ("invalid", cause, "choose")
    assert detail in first["error_detail"]


def test_a_filter_is_not_taken_for_a_server_that_ignores_the_grammar(worker):
    assert (
        first_turn(worker, completion(PROBE_REPLIES.choices[0]), FILTERED, constrained=True)[0]["error"] == "filtered"
    )


@pytest.mark.parametrize(("ending", "error"), [("eos_token", None), ("STOP", None), ("max_tokens", "cut_off")])
def test_other_servers_words_for_an_ending_are_understood(worker, ending, error):
    assert first_turn(worker, completion("CHOOSE 1", ending))[0].get("error") == error


@pytest.mark.parametrize(
    "answer",
    [
        completion("CHOOSE 1", reasoning_content="Hm."),
        completion("<think>Hm.</think>CHOOSE 1"),
        completion(
            [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "x"}]
        ),
        GOOD | {"usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 900}},
    ],
)
def test_thinking_that_was_turned_off_is_recorded_and_said_once(worker, capsys, answer):
    assert first_turn(worker, answer, answer, thinking=False)[0]["unasked_thinking"]
    assert capsys.readouterr().err.count("though thinking is off") == 1
    assert "unasked_thinking" not in first_turn(worker, answer)[0]


def test_an_empty_thought_is_no_thinking(worker):
    assert "unasked_thinking" not in first_turn(worker, completion("<think>\n\n</think>CHOOSE 1"), thinking=False)[0]
