import pickle
import random
from contextlib import closing

import pytest
from pettingzoo.test import api_test, seed_test

from pokecoord_rl import BattleEnv, PokecoordError
from pokecoord_rl.players.bots import any_option, max_damage
from tests.game.playing import mon, opening


@pytest.fixture(scope="module")
def env():
    with closing(BattleEnv(memory="battle")) as env:
        yield env


@pytest.fixture(scope="module")
def twin():
    with closing(BattleEnv(memory="battle")) as env:
        yield env


def untidy(obs):
    """Talks, errs and chooses, by the question's own seed."""
    rng = random.Random(obs.seed)
    return rng.choice([f"SAY {obs.seed}", "hm", any_option(obs, "none"), *[max_damage(obs, "none")] * 5])


def play_out(env, steps=2**63):
    seen = []
    for agent in env.agent_iter(steps):
        observation, reward, terminated, truncated, _ = env.last()
        seen.append((agent, hash(observation), reward))
        env.step(None if terminated or truncated else untidy(env.ask))
    return seen


@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
def test_it_passes_the_api_test(env):
    api_test(env, num_cycles=1000)
    assert env.possible_agents == ["p1", "p2", "p3", "p4"]


def test_it_passes_the_seed_test():
    seed_test(BattleEnv, num_cycles=30)


def test_seeds_give_different_battles_and_unseeded_resets_follow_the_last_seed(env):
    def two_openings(seed):
        env.reset(seed)
        first = env.last()[0]
        env.reset()
        return [first, env.last()[0]]

    assert two_openings(1) == two_openings(1)
    assert len({*two_openings(1), *two_openings(2)}) == 4


@pytest.mark.parametrize("battles", [15, pytest.param(2000, marks=pytest.mark.full)])
def test_a_restored_battle_continues_exactly_as_the_original(env, twin, battles):
    for seed in range(battles):
        env.reset(seed)
        for _ in range(random.Random(seed).randrange(60)):
            if not env.battle.ended:
                env.step(untidy(env.ask))
        snapshot = env.snapshot()
        original = play_out(env)
        twin.restore(pickle.loads(pickle.dumps(snapshot)))
        assert play_out(twin) == original, seed
        assert twin.battle.sim.log == env.battle.sim.log, seed


def test_a_snapshot_in_mid_talk_can_be_restored_twice(env):
    env.reset(3)
    env.step("SAY go left")
    snapshot, before = env.snapshot(), env.last()
    assert "go left" in before[0]
    for message in ("SAY yes", "SAY no"):
        env.step(message)
        play_out(env, 12)
        env.restore(snapshot)
        assert env.last() == before


def test_a_snapshot_of_other_settings_is_refused_by_name(env):
    env.reset(0)
    with closing(BattleEnv(mode="central", memory="battle")) as other:
        with pytest.raises(PokecoordError, match="mode is 'free-chat', not 'central'"):
            other.restore(env.snapshot())
        other.reset(0)
        assert {agent for agent, *_ in play_out(other)[:-4]} == {"p1", "p2"}


def test_a_seat_that_lost_all_three_gets_the_teams_reward(env):
    frail = [mon(name, "memento") for name in ("Abra", "Ralts", "Natu")]
    weak = [mon(name, level=1) for name in ("Caterpie", "Weedle", "Wurmple")]
    env.reset(0, {"input_log": opening(frail, weak, [mon("Mewtwo", "aurasphere")], weak)})
    rewards = {}
    for agent in env.agent_iter():
        _, rewards[agent], terminated, _, _ = env.last()
        env.step(None if terminated else "CHOOSE 1")
    assert env.battle.tracker.left["p1"] == 0
    assert rewards == {"p1": 1, "p3": 1, "p2": -1, "p4": -1}


def test_the_turn_cap_truncates():
    with closing(BattleEnv(max_turns=1)) as env:
        env.reset(0, {"input_log": opening()})
        for _ in range(4):
            env.step("CHOOSE 1")
        assert env.last()[1:] == (0, False, True, {"result": "tie", "hp_margin": pytest.approx(0)})


def test_mistakes_get_one_clear_line(env):
    with pytest.raises(PokecoordError, match="Did you mean 'free-chat'"):
        BattleEnv(mode="freechat")
    env.reset(0)
    with pytest.raises(PokecoordError, match="'CHOOSE 1', not 3"):
        env.step(3)
