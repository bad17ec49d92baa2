"""A run stops, or is refused, rather than learn from wrong numbers."""

import asyncio
import math
import os
import sys
from contextlib import nullcontext

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from pokecoord_rl import PokecoordError, Study, run_study, run_training
from pokecoord_rl.inference.local.model import LocalModel, load_model
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.check.dry_run import estimate
from pokecoord_rl.train.check.footprint import Hardware
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.run.warm_start import check_teacher
from pokecoord_rl.train.trainer.adapter import load_trainable, with_adapter
from pokecoord_rl.train.trainer.agreement import gap_and_count
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.types import Prompt
from tests.tiny import save_tiny, tiny_recipe
from tests.train.forked import launched_ranks, pokecoord, run, write_recipe
from tests.vllm_server import serving

SHORT = {"max_steps": 1, "draws_per_step": 1, "evaluation": {"battles": 0}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"))


def skew_the_sampler(setattr):
    complete = LocalModel.complete

    async def hotter(self, prompt, sampling, seed):
        return await complete(self, prompt, sampling.model_copy(update={"temperature": 1.02}), seed)

    setattr(LocalModel, "complete", hotter)


def test_a_new_run_stops_on_a_gap_though_it_has_nothing_to_learn(model, tmp_path, monkeypatch):
    skew_the_sampler(monkeypatch.setattr)
    with pytest.raises(PokecoordError, match="sampler and the trainer disagree"):
        run_training(tiny_recipe(model, tmp_path / "run", **SHORT, reward={"win": 0}))
    assert RunFolder(tmp_path / "run").steps() == [0]


def test_a_resumed_run_stops_on_a_gap(model, tmp_path, monkeypatch):
    keys = tiny_recipe(model, tmp_path / "run", **SHORT)
    folder = RunFolder(run_training(keys))
    skew_the_sampler(monkeypatch.setattr)
    with pytest.raises(PokecoordError, match="sampler and the trainer disagree"):
        run_training(keys, {"max_steps": 2})
    assert (folder.steps(), len(folder.metrics())) == ([0, 1], 1)


def test_a_server_with_other_weights_stops_the_run(model, tmp_path):
    other = AutoModelForCausalLM.from_pretrained(served := save_tiny(tmp_path / "other"))
    other.lm_head.weight.data *= -1
    other.save_pretrained(served)
    with serving(served, "--enable-lora") as server, pytest.raises(PokecoordError, match=r"disagree.*the server"):
        run_training(tiny_recipe(model, tmp_path / "run", **SHORT, vllm={"servers": [server.url], "max_staleness": 1}))


def skewed_on_the_second_rank(recipe):
    if os.environ["RANK"] == "1":
        skew_the_sampler(setattr)
    with pytest.raises(SystemExit):
        pokecoord("train", "--config", recipe)
    print("This rank has stopped.", file=sys.stderr, flush=True)


def test_a_gap_on_one_rank_stops_them_all(model, tmp_path):
    recipe = write_recipe(tiny_recipe(model, tmp_path / "run", **SHORT | {"draws_per_step": 2}))
    _, output = run(skewed_on_the_second_rank, recipe, home=tmp_path, ranks=launched_ranks("zero3", tmp_path))
    assert "disagree" in output and output.count("This rank has stopped.") == 2, output


def test_forced_tokens_do_not_dilute_the_gap_and_nan_is_no_agreement():
    sampled, scored = torch.tensor([-1.0] + [0.0, -1e-4] * 50), torch.tensor([-1.5] + [0.0, -2e-4] * 50)
    assert gap_and_count(sampled, scored).tolist() == [0.5, 1]
    gap, count = gap_and_count(torch.zeros(1), torch.tensor([math.nan])).tolist()
    assert math.isnan(gap) and count == 1


def saved_adapter(base, folder, **config):
    torch.manual_seed(0)
    lora = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **config)
    get_peft_model(load_model(base, torch.float32)[0], lora).save_pretrained(folder)
    return str(folder)


def test_dropout_in_an_adapter_or_in_attention_is_off_in_training(tmp_path):
    base = save_tiny(tmp_path / "base")
    AutoModelForCausalLM.from_pretrained(base, attention_dropout=0.5).config.save_pretrained(base)
    settings = TrainerSettings(output_dir=str(tmp_path / "run"))
    arguments = grpo_config(settings)
    adapted, tokenizer = load_trainable(saved_adapter(base, tmp_path / "adapter", lora_dropout=0.5), False)
    trainer = RowTrainer(with_adapter(adapted, settings), tokenizer, arguments, settings, None)
    trainer.current_gradient_accumulation_steps = 1
    with trainer.local_model() as local:
        reply = asyncio.run(local.complete(Prompt("Rules.", "", (), "Question"), Sampling(max_tokens=8), 0))
    trainer.learn(trainer.model, [Sample(reply.tokens, 1)], fresh=True)
    assert trainer.step_figures["sampler_gap"] < 1e-4


@pytest.mark.parametrize("targets", [["q_proj", "lm_head"], ".*(q_proj|head)"])
def test_an_adapter_on_the_head_is_refused_by_name(model, tmp_path, targets):
    recipe = load_recipe(tiny_recipe(model, tmp_path / "run", lora={"target_modules": targets}))
    with pytest.raises(PokecoordError, match=r"on lm_head.*lora\.target_modules"):
        check_inputs(recipe)
    with pytest.raises(PokecoordError, match=r"on lm_head.*lora\.target_modules"):
        with_adapter(load_model(model, torch.float32)[0], recipe.trainer)
    brought = saved_adapter(model, tmp_path / "adapter", target_modules=targets)
    with pytest.raises(PokecoordError, match=r"on lm_head.*Merge"):
        check_inputs(load_recipe(tiny_recipe(brought, tmp_path / "run")))


def taught(home, warm_start, **keys):
    return tiny_recipe("nano", home / "run", warm_start=warm_start, nano={"width": 16}, **SHORT | keys)


def test_a_teacher_whose_replies_exceed_max_tokens_is_refused_by_the_dry_run_and_the_run(tmp_path):
    keys = taught(tmp_path, {"teacher": "bot:babbler", "battles": 2})
    with pytest.raises(PokecoordError, match=r"would be cut off.*max_tokens is 2"):
        run_training(keys)
    with check_inputs(load_recipe(keys)) as collector, pytest.raises(PokecoordError, match="would be cut off"):
        estimate(load_recipe(keys), collector, Hardware(1, 0, 1, 1e9))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("mode", "refused"), [("no-chat", False), ("one-message", True)])
def test_under_a_constraint_only_a_teachers_messages_must_fit(tmp_path, mode, refused):
    keys = taught(tmp_path, {"records": str(tmp_path / "records")}, mode=mode)
    study = Study(team="bot:babbler", modes=[mode], battles=2, teams=keys["teams"], stream="teacher")
    run_study(study, tmp_path / "records", progress=False)
    with pytest.raises(PokecoordError, match="messages would be cut off") if refused else nullcontext():
        check_teacher(load_recipe(keys, {"sampling": {"max_tokens": 1, "constrained": True}}))
