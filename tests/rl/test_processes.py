"""Collecting in other processes, against collecting in the trainer's own."""

from contextlib import closing

import pytest
from transformers import AutoTokenizer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.bench.instant_server import instant_server
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.model import BySeat, WithEarlier
from pokecoord_rl.inference.vllm.client import VllmModel, VllmServer
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.processes import CollectorProcesses, processes_for
from pokecoord_rl.rl.settings import GameSettings, GroupSettings
from tests.tiny import turns

GAME = GameSettings(opponents={"bot:max-damage": 1, "earlier": 1})
GROUPS = GroupSettings(
    num_generations=3,
    skip_equal_groups=False,
    draws_per_step=3,
    forks={"lucks": 1},
    starts={"script": "max-damage", "share": 1},
)
UNASKED = "http://127.0.0.1:1"


def test_two_processes_collect_what_the_trainers_own_would_and_pass_on_its_errors():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    chat = Chat(tokenizer, thinking=False)
    with (
        instant_server(tokenizer.backend_tokenizer) as (url, _),
        closing(VllmServer(url, 8)) as server,
        RolloutCollector(GAME, GROUPS) as own,
        CollectorProcesses(own, [server], 2) as spread,
    ):
        own.load_players()
        first, second, earlier = (VllmModel(server, name, chat) for name in ("first", "second", "earlier"))
        models = [WithEarlier(BySeat(first, second), earlier)]
        for steps, rank, ranks in [(range(2), 0, 1), (range(2, 3), 1, 2)]:  # the second leaves a process idle
            collected = spread.play(models, steps, rank, ranks)
            assert collected == own.play(models, steps, rank, ranks)
            assert all({sample.place for sample in step.samples} == {0, 1} for step in collected)
        assert collected[0].draws == [7]

        no_vllm = [VllmModel(VllmServer(f"{url}/elsewhere", 1), "first", chat)]
        with pytest.raises(PokecoordError, match=r"could not sample\. It answered 404"):
            spread.play(no_vllm, range(1))
        with pytest.raises(PokecoordError, match="earlier batch"):
            spread.play(models, range(1))


@pytest.mark.parametrize(("failure", "told"), [(None, "has died"), ("It ended 4 times.", "It ended 4 times")])
def test_a_process_or_a_server_that_has_gone_stops_the_batch(failure, told):
    server = VllmServer(UNASKED, 1, failure=lambda: failure)
    with RolloutCollector(GAME, GROUPS) as own, CollectorProcesses(own, [server], 1) as spread:
        spread.children[0].process.kill()
        with pytest.raises(PokecoordError, match=told):
            spread.play([], range(1))


@pytest.mark.parametrize(
    ("cores", "game", "concurrency", "processes"),
    [(2, {}, 64, 0), (4, {}, 64, 2), (24, {}, 64, 4), (24, {}, 1, 1), (4, {"metrics": turns}, 64, 0)],
)
def test_processes_follow_the_cores_and_never_run_a_users_code(cores, game, concurrency, processes):
    with RolloutCollector(GameSettings(**game), GROUPS, cores) as own:
        assert processes_for(own, [VllmServer(UNASKED, concurrency)]) == processes
        assert processes_for(own, []) == 0
