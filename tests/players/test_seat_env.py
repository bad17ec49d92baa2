from contextlib import closing

import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv

from pokecoord_rl import PokecoordError, SeatEnv
from pokecoord_rl.players.bots import talker


def test_it_passes_gymnasiums_checks_and_plays_to_a_reward():
    with closing(SeatEnv()) as env:
        check_env(env, skip_render_check=True, skip_close_check=True)
        env.reset(seed=1)
        terminated = False
        while not terminated:
            _, reward, terminated, _, info = env.step("CHOOSE 1")
        assert reward == {"win": 1, "loss": -1}[info["result"]]


def test_a_blind_seat_hears_its_scripted_partner_and_the_foes_are_not_blind():
    def foe(obs):
        assert not obs.view.blind
        return "CHOOSE 1"

    with closing(SeatEnv("p4", partner=lambda obs: talker(obs, "none"), foes=foe, sight="blind")) as env:
        observation, _ = env.reset(seed=0)
    assert "You cannot see the foes." in observation
    assert 'Your partner says: "I see left' in observation


@pytest.mark.parametrize(
    ("settings", "line"), [({"seat": "p5"}, "Unknown seat"), ({"seat": "p3", "mode": "central"}, "p1")]
)
def test_a_seat_that_would_never_be_asked_is_refused(settings, line):
    with pytest.raises(PokecoordError, match=line):
        SeatEnv(**settings)


def test_in_other_processes_it_shows_what_it_shows_alone():
    with closing(AsyncVectorEnv([SeatEnv] * 2)) as together, closing(SeatEnv()) as alone:
        first, _ = together.reset(seed=[0, 1])
        second = together.step(["SAY Allez, 加油!"] * 2)[0]
        assert (first[1], second[1]) == (alone.reset(seed=1)[0], alone.step("SAY Allez, 加油!")[0])
    assert first[0] != first[1] and "é" in first[0] and "加油" in second[0]
