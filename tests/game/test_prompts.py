import re
from itertools import pairwise

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import CHARACTERS_PER_TOKEN
from tests.game.playing import answer, mon, opening, play, talk_state, text_of


def prompts_of_p1(worker, turns, padding="", **style):
    """Both seats talk up to the cap on every turn."""
    conversations = {}
    with Battle(worker, opening(p1=[mon("Mew", "splash,tackle")])) as battle:
        for _ in range(turns):
            state = talk_state(battle, conversations=conversations)
            while state.waiting:
                call = answer(state, padding + ("SAY hello" if state.observe(0).may_speak else "CHOOSE 1"), **style)
                if call.seat == "p1":
                    yield call.turn, call.reply.asked.messages()
            conversations = state.conversations
            play(battle)


@pytest.mark.parametrize("memory", ["turn", "battle"])
def test_calls_only_append_until_the_memory_starts_afresh(worker, memory):
    for (turn, earlier), (next_turn, later) in pairwise(prompts_of_p1(worker, 3, memory=memory)):
        assert later[0] == earlier[0]
        assert (later[: len(earlier)] == earlier) == (memory == "battle" or turn == next_turn)


@pytest.mark.parametrize("wording", ["full", "facts", "brief", "compact"])
def test_every_last_message_lists_every_option(worker, wording):
    for _, messages in prompts_of_p1(worker, 2, wording=wording):
        assert re.findall(r"^(\d+)\. ", messages[-1]["content"], re.MULTILINE) == [str(n) for n in range(1, 11)]


@pytest.mark.parametrize("padding", ["", "word " * 500 + "\n", "word " * 5000 + "\n"])
def test_the_budget_drops_the_oldest_history_and_never_the_rules_the_state_or_the_options(worker, padding):
    for turn, messages in prompts_of_p1(worker, 10, padding, memory="battle", prompt_budget=3000):
        text = "".join(message["content"] for message in messages)
        assert len(text) <= 3000 * CHARACTERS_PER_TOKEN + 2
        assert text.startswith("You are playing")
        assert "\n10. " in messages[-1]["content"]
        shown = [int(number) for number in re.findall(r"Turn (\d+)\.", text)]
        assert shown == list(range(shown[0], turn + 1))
    assert shown[0] > 1


def test_a_brief_hint_calls_protect_safe_unless_it_has_just_worked(worker):
    with Battle(worker, opening(p1=[mon("Mew", "protect,splash")])) as battle:
        hints = []
        for move in ("Protect", "Splash", "Splash"):
            hints += re.findall(r"1\. (\w+) Protect", text_of(battle, "p1", wording="brief", hints="damage"))
            play(battle, p1=move)
    assert hints == ["safe", "harmless", "safe"]
