import asyncio

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import SCRIPTS, Bot
from pokecoord_rl.report.viewer.story import story
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.types.rules import TeamRules


def random_battle(worker, number, **limits):
    bot, draw = Bot(SCRIPTS["random"]), Draw("eval", 0, number)
    team, battle = Lineup(bot, bot, TeamRules()), Battle(worker, draw.inputs(worker, 0), **limits)
    return asyncio.run(play(battle, number % 2, team, team, number))


@pytest.mark.parametrize("battles", [20, pytest.param(500, marks=pytest.mark.full)])
def test_the_last_hp_bars_give_the_simulators_margin(worker, battles):
    for episode in (random_battle(worker, number) for number in range(battles)):
        told = story(episode)
        assert [len(step["calls"]) for step in told["steps"]] == [
            sum(call.turn == turn for call in episode.calls) for turn in range(1, episode.turns + 2)
        ]
        # A spectator is not told of these.
        if not any(ability in "".join(episode.input_log) for ability in ("Regenerator", "Illusion")):
            seats = told["steps"][-1]["seats"]
            ours, theirs = (sum(sum(seats[seat]["hp"].values()) for seat in told[side]) for side in ("team", "foes"))
            assert (ours - theirs) / 600 == pytest.approx(episode.hp_margin, abs=0.01)


def test_a_battle_stopped_at_the_cap_has_no_extra_turn(worker):
    told = story(random_battle(worker, 0, max_turns=2))
    assert (told["result"], len(told["steps"])) == ("tie", 3)
