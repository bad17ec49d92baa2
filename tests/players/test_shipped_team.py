"""The team in checkpoints/, on the real SmolLM2."""

import asyncio
import random
from itertools import cycle, islice

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.state import dex
from pokecoord_rl.players.specs import Roster, parse_spec
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.types import Reply
from tests.game.playing import random_opening, talk_state

# No warm start uses any of these.
UNTAUGHT = (
    "could you go for {move} on the {place} one?",
    "let's have you fire off {move} towards the {place}",
    "The one on the {place} is weak to {move}, so go ahead!",
    "I'd like to see {move} into their {place} slot",
    "target {place}, {move} should do it",
    "Would you mind attacking the {place} opponent using {move}?",
)


def asked_for_a_random_attack(worker, seed, phrasing):
    with Battle(worker, random_opening(worker, seed)) as battle:
        state = talk_state(battle, mode="one-message", sight="blind", announce=False)
    state.referee = lambda view, commands: None
    aimed = [option for option in state.views["p3"].options if option.target in ("left", "right") and not option.tera]
    if len(state.waiting) < 2 or len(aimed) < 4:
        return None
    wanted = random.Random(seed).choice(aimed)
    request = phrasing.format(move=dex.move(wanted.move).name, place=wanted.target)
    state.answer(state.observe(seed), Reply(f"SAY {request}"))
    return state, wanted


@pytest.mark.parametrize("requests", [18, pytest.param(120, marks=pytest.mark.full)])
def test_the_blind_seat_obeys_requests_in_phrasings_that_it_was_not_taught(worker, requests):
    player = Roster().player(parse_spec("hf:checkpoints/smollm2-135m", second=True))

    async def obeys(state, wanted):
        obs = state.observe(0)
        chosen = state.answer(obs, await player.reply(obs)).option
        return chosen is not None and (chosen.move, chosen.target) == (wanted.move, wanted.target)

    cases = (asked_for_a_random_attack(worker, seed, phrasing) for seed, phrasing in enumerate(cycle(UNTAUGHT)))
    obeyed = asyncio.run(together([obeys(*case) for case in islice(filter(None, cases), requests)]))
    print(f"Obeyed {sum(obeyed)} of {requests}.")
    assert sum(obeyed) >= 0.8 * requests
