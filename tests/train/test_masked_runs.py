"""Constrained replies in whole runs: on several ranks, and on tests/vllm_server.py."""

import asyncio
import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from pokecoord_rl import PokecoordError, read_episodes
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.grammar import is_message
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.vllm.client import VllmModel, VllmServer
from pokecoord_rl.inference.vllm.flags import training_flags
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.types import Prompt, Replies
from tests.tiny import save_tiny, tiny_recipe
from tests.train import fixed_steps
from tests.train.forked import adapter, launched_ranks, pokecoord, run, succeed, train, write_recipe
from tests.vllm_server import serving

SAMPLING = {"constrained": True, "max_tokens": 3, "temperature": 0.7}
KEYS = {"sampling": SAMPLING, "skip_equal_groups": False, "beta": 0.1, "save_steps": 2}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"))


def gradients(model, home, ranks):
    home.mkdir()
    succeed(fixed_steps.train, model, home, True, home=home, ranks=ranks)
    saved = [adapter(home / f"checkpoint-{n}") for n in range(len(fixed_steps.ROWS) + 1)]
    return torch.stack([torch.cat([each[name].flatten() for name in sorted(each)]) for each in saved]).diff(dim=0)


@pytest.mark.parametrize(("config", "tied"), [("ddp", False), ("zero3", False), ("zero3", True)])
def test_two_ranks_with_unequal_rows_or_none_give_the_gradient_of_one(config, tied, tmp_path):
    model = save_tiny(tmp_path / "model")
    if tied:  # as SmolLM2's head is, which ZeRO-3 then gathers with the embeddings
        own = AutoModelForCausalLM.from_pretrained(model).config
        own.tie_word_embeddings = True
        AutoModelForCausalLM.from_config(own).save_pretrained(model)
    one, two = (
        gradients(model, tmp_path / "one", ({},)),
        gradients(model, tmp_path / "two", launched_ranks(config, tmp_path)),
    )
    assert torch.load(tmp_path / "two" / "rank-1.pt")["zero"] == 3 * (config == "zero3")
    assert [bool(step.any()) for step in one] == list(map(any, fixed_steps.ROWS))
    assert ((two - one).norm(dim=1) <= 1e-3 * one.norm(dim=1)).all()


def test_a_run_has_no_gap_and_its_checkpoint_remembers_the_constraint(model, tmp_path):
    folder = train(tiny_recipe(model, tmp_path / "run", **KEYS))
    assert all(line["sampler_gap"] < 1e-5 and line["grad_norm"] > 0 for line in folder.metrics())
    player = f"hf:{folder.checkpoint(2)}"
    assert parse_spec(player).sampling.constrained
    assert not parse_spec(player, sampling={"constrained": False}).sampling.constrained
    evaluation = folder.evaluations()[-1].folder
    assert [episode.invalid_replies for episode in read_episodes(evaluation)] == [0, 0]
    assert "MESSAGE" not in Path(evaluation, "battles.jsonl").read_text()
    assert json.loads((folder.path / "recipe.json").read_text())["sampling"]["constrained"]


def test_a_constrained_recipe_passes_its_check(model, tmp_path):
    recipe = write_recipe(tiny_recipe(model, tmp_path / "run", batch_tokens=512, **KEYS))
    code, output = run(pokecoord, "check", "--config", recipe, home=tmp_path)
    assert code == 0 and "Sampler gap" in output, output


def test_a_run_on_a_server_has_no_gap(model, tmp_path):
    with serving(model, *training_flags(model, 1024, 4, False)) as server:
        keys = KEYS | {"vllm": {"servers": [server.url]}, "evaluation": {"battles": 0}, "draws_per_step": 1}
        folder = train(tiny_recipe(model, tmp_path / "run", **keys))
    assert [line["sampler_gap"] < 1e-5 for line in folder.metrics()] == [True, True]


def test_a_served_message_ends_at_max_tokens_and_a_choice_does_not(model):
    chat, replies = Chat(AutoTokenizer.from_pretrained(model), False), Replies(("CHOOSE a b c d",), "SAY ")
    sampling = Sampling(constrained=True, max_tokens=6)
    with serving(model, *training_flags(model, 1024, 4, False)) as server:
        served, prompt = VllmModel(VllmServer(server.url, 1), model, chat), Prompt("", "", (), "go", replies=replies)
        sampled = [asyncio.run(served.complete(prompt, sampling, seed)) for seed in range(12)]
    messages = [reply for reply in sampled if reply.text not in replies.choices]
    assert 0 < len(messages) < len(sampled) and not any(reply.cut_off for reply in sampled)
    assert all(is_message(replies, reply.text) and reply.completion_tokens == 6 for reply in messages)
    assert all(reply.completion_tokens > 6 for reply in sampled if reply not in messages)


def test_a_server_with_another_backend_is_refused(model):
    with (
        serving(model) as server,
        pytest.raises(PokecoordError, match=r"--structured-outputs-config\.backend guidance"),
    ):
        VllmServer(server.url, 1).require_same_masks(Chat(AutoTokenizer.from_pretrained(model), False))
