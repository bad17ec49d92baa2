"""What a talkative battle costs in the full wording, by a real tokenizer."""

from itertools import takewhile

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.players.bots import max_damage
from pokecoord_rl.types import Reply, Said
from tests.game.playing import random_opening, talk_state

MESSAGE = (
    "The left foe looks faster than both of us and probably threatens a knockout on my side this turn, so I would "
    "like to hit it with my strongest attack right now. Could you cover the right foe, or protect if you expect to be "
    "the target? Tell me what you plan to do."
)


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def talkative_replies(worker, seed):
    """Each seat of side 0 sends two messages a turn, then chooses as the max-damage bot does."""
    conversations, last_talk = {}, ()
    with Battle(worker, random_opening(worker, seed)) as battle:
        while not battle.ended:
            ours, theirs = talk_state(battle, conversations=conversations), talk_state(battle, 1, mode="no-chat")
            ours.last_talk = last_talk
            while theirs.waiting:
                theirs.answer(obs := theirs.observe(seed), Reply(max_damage(obs, "none")))
            while ours.waiting:
                obs = ours.observe(seed)
                text = f"SAY {MESSAGE}" if obs.may_speak and len(obs.sent) < 2 else max_damage(obs, "none")
                yield ours.answer(obs, Reply(text, compose(obs, Style()))).reply
            conversations = ours.conversations
            last_talk = tuple(event for event in ours.events if isinstance(event, Said)) or last_talk
            battle.step(ours.commands | theirs.commands)


def token_counts(tokenizer, replies, rules):
    """Prompt tokens, and those of them that are in neither the seat's last call nor the shared rules."""
    read = new = 0
    cached = {}
    for reply in replies:
        prompt = tokenizer.apply_chat_template(reply.asked.messages(), add_generation_prompt=True, tokenize=False)
        ids = tokenizer.encode(prompt)
        read += len(ids)
        pairs = zip(ids, cached.get(reply.asked.seat, rules), strict=False)
        new += len(ids) - len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        cached[reply.asked.seat] = ids + tokenizer.encode(reply.text)
        if not rules:
            rules += tokenizer.encode(prompt[: prompt.index(reply.asked.sheet)])
    return read, new


@pytest.mark.parametrize("battles", [20, pytest.param(100, marks=pytest.mark.full)])
def test_a_talkative_battle_is_cheap_and_mostly_cached(worker, tokenizer, battles):
    assert len(tokenizer.encode(MESSAGE)) == 60
    rules = []
    counts = [token_counts(tokenizer, talkative_replies(worker, seed), rules) for seed in range(battles)]
    read, new = (sum(column) / battles for column in zip(*counts, strict=True))
    print(f"{read:.0f} prompt tokens a battle, {new:.0f} new to a prefix cache: {read / new:.2f} times fewer")
    assert read <= 92_000
    assert new <= 92_000 / 5  # not a share of `read`, which would fail whenever the cached part got shorter
