"""A user's function or template that never returns ends the battle with an error that names it."""

import asyncio
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.env import BattleEnv
from pokecoord_rl.game.prompts.template import render
from pokecoord_rl.game.settings import Style
from pokecoord_rl.players.function import FunctionPlayer


@pytest.fixture(scope="module")
def obs():
    with closing(BattleEnv()) as env:
        env.reset(0)
        return env.ask


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setenv("POKECOORD_FUNCTION_TIMEOUT", "1")


def blocks(obs):
    with suppress(Exception):
        threading.Event().wait(20)
    return "CHOOSE 1"


async def waits(obs):
    await asyncio.Event().wait()


async def blocks_the_loop(obs):
    await asyncio.sleep(0)
    return blocks(obs)


def exits(*_):
    sys.exit(0)


async def exits_later(obs):
    await asyncio.sleep(0)
    sys.exit(0)


def reply(function, obs):
    return asyncio.run(FunctionPlayer(function, Style()).reply(obs))


@pytest.mark.parametrize("function", [blocks, waits, blocks_the_loop, exits, exits_later])
def test_a_player_that_hangs_or_exits_is_named(obs, function):
    fault = "called sys.exit" if "exits" in function.__name__ else "did not finish in 1 seconds"
    with pytest.raises(PokecoordError, match=f"py:.*:{function.__name__} {fault}"):
        reply(function, obs)
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


@pytest.mark.parametrize("function", [blocks, exits])
def test_it_is_named_when_another_thread_plays(obs, function):
    with ThreadPoolExecutor(1) as thread, pytest.raises(PokecoordError, match=function.__name__):
        thread.submit(reply, function, obs).result()


def test_a_players_own_timeouts_stay_its_own(obs):
    async def gives_up(obs):
        with suppress(TimeoutError):
            await asyncio.wait_for(waits(obs), 0.01)
        return "CHOOSE 2"

    assert reply(gives_up, obs).text == "CHOOSE 2"


def test_a_channel_that_exits_is_named():
    with closing(BattleEnv(talk={"channel": exits})) as env, pytest.raises(PokecoordError, match=r"channel .*exits"):
        env.reset(0)
        env.step("SAY hello")


LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}BODY{% endfor %}{% endfor %}"


@pytest.mark.parametrize(
    "user",
    [LOOP.replace("BODY", ""), LOOP.replace("BODY", "{{ rules }}"), "{{ self.user() }}", "{{ range(10**9) }}"],
)
def test_a_template_that_loops_is_named(obs, user):
    with pytest.raises(PokecoordError, match="The prompt template"):
        render("{% block system %}{% endblock %}{% block user %}" + user + "{% endblock %}", obs, Style())
