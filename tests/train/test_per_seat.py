"""`adapters: per-seat`, and a run's earlier checkpoints as its partners."""

import asyncio
import random
import shutil
import signal

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from pokecoord_rl import read_episodes
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.inference.checkpoints import SEATS, fingerprint
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.players.specs import Roster, parse_spec
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.run.checks import check_inputs
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.run.stages import earlier_checkpoint
from pokecoord_rl.train.trainer.adapter import load_trainable, with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.sources import Checkpoint, InProcess
from pokecoord_rl.types import Prompt, Tokens
from tests.tiny import save_tiny, tiny_recipe
from tests.train import fixed_steps, interrupted
from tests.train.forked import adapter, launched_ranks, run, succeed, train, write_recipe
from tests.train.test_ranks import gradient
from tests.train.test_vllm import KEY, served_run

MINDS = {"adapters": "per-seat", "partners": {"self": 1, "earlier": 2}, "trained_seat": "alternate"}
SEATED = dict(zip(("p1", "p3", "p2", "p4"), SEATS * 2, strict=True))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def keys(model, tmp_path_factory):
    own = {"max_steps": 3, "beta": 0.01, "skip_equal_groups": False, "seats": {"second": {"system": {"text": "Hush."}}}}
    own["evaluation"] = {"battles": 0}
    return tiny_recipe(model, tmp_path_factory.mktemp("per-seat") / "run", **MINDS, **own)


@pytest.fixture(scope="module")
def unbroken(keys):
    return train(keys)


def new_trainer(start, home, adapters, **keys):
    settings = TrainerSettings(output_dir=str(home), adapters=adapters, epsilon=0.999, epsilon_high=1000, **keys)
    model, tokenizer = load_trainable(str(start), False)
    trainer = RowTrainer(with_adapter(model, settings), tokenizer, grpo_config(settings), settings, None)
    trainer.current_gradient_accumulation_steps = 1
    return trainer


def gradients(trainer, name):
    return torch.cat([weight.grad.flatten() for key, weight in trainer.model.named_parameters() if f".{name}." in key])


def replies(model):
    """To one prompt in all four seats, asked together so that they meet in the sampler and its cache."""

    async def ask():
        prompts = (Prompt("Rules.", "", (), "Your move.", seat=seat) for seat in SEATED)
        return await asyncio.gather(*(model.complete(prompt, Sampling(max_tokens=4), 0) for prompt in prompts))

    return dict(zip(SEATED, (reply.tokens for reply in asyncio.run(ask())), strict=True))


def assert_sampled_by(tokens, base, folder):
    plain = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), folder)
    scores = plain(torch.tensor([tokens.prompt + tokens.completion])).logits[0, len(tokens.prompt) - 1 : -1]
    expected = scores.log_softmax(-1)[range(len(scores)), list(tokens.completion)]
    assert tokens.logprobs == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("place", [0, 1])
def test_a_seat_s_tokens_move_only_its_own_adapter_and_as_they_would_move_it_alone(place, unbroken, tmp_path):
    rng, start, names = random.Random(0), unbroken.checkpoint(3), ("default", "second")
    tokens = [Tokens((5, 6, 7, 8), tuple(rng.choices(range(5, 200), k=3)), (-7.0,) * 3) for _ in range(4)]
    both = new_trainer(start, tmp_path, "per-seat", beta=1)
    alone = new_trainer(start / SEATS[place], tmp_path, "shared", beta=1)
    for trainer in (both, alone):
        trainer.learn(trainer.model, [Sample(each, n - 1, place) for n, each in enumerate(tokens)])
    assert gradients(alone, "default").norm() > 0.01
    torch.testing.assert_close(gradients(both, names[place]), gradients(alone, "default"))
    assert not gradients(both, names[1 - place]).any()


def test_both_seats_start_alike_and_each_is_scored_as_it_sampled(unbroken):
    start, end = ([adapter(unbroken.checkpoint(step) / seat) for seat in SEATS] for step in (0, 3))
    torch.testing.assert_close(*start, rtol=0, atol=0)
    assert not any(torch.equal(end[0][name], end[1][name]) for name in end[0])
    assert all(line["sampler_gap"] < 1e-4 for line in unbroken.metrics())


def test_a_killed_run_resumes_to_the_adapters_of_an_unbroken_one(keys, unbroken, tmp_path):
    keys = keys | {"output_dir": str(tmp_path / "run")}
    ended = run(interrupted.at_file, write_recipe(keys), "run/checkpoint-2/second/.pokecoord.json", 1, home=tmp_path)
    assert ended.code == -signal.SIGKILL and RunFolder(tmp_path / "run").steps() == [0, 1]
    resumed = train(keys)
    for seat in SEATS:
        found, expected = (adapter(folder.checkpoint(3) / seat) for folder in (resumed, unbroken))
        torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_checkpoint_seats_both_and_each_alone_as_plain_peft_loads_them(model, unbroken):
    checkpoint = unbroken.checkpoint(3)
    team = replies(Roster().player(parse_spec(f"hf:{checkpoint}")).model)
    assert team["p1"].logprobs != pytest.approx(team["p3"].logprobs, abs=1e-2)
    for seat, own in SEATED.items():
        assert_sampled_by(team[seat], model, checkpoint / own)
    alone = parse_spec(f"hf:{checkpoint / 'second'}")
    assert alone.style.system.text == "Hush." and not parse_spec(f"hf:{checkpoint / 'first'}", second=True).style.system
    assert_sampled_by(replies(Roster().player(alone).model)["p1"], model, checkpoint / "second")


def test_seats_whose_adapters_differ_in_shape_are_each_played_as_their_own(model, unbroken, tmp_path):
    team = shutil.copytree(unbroken.checkpoint(3), tmp_path / "team")
    write_json(config := team / "second/adapter_config.json", read_json(config) | {"lora_alpha": 64})
    assert_sampled_by(replies(Roster().player(parse_spec(f"hf:{team}")).model)["p3"], model, team / "second")


def test_a_change_to_the_second_seat_makes_another_player_and_its_loss_is_named(keys, unbroken, tmp_path):
    folder = RunFolder(shutil.copytree(unbroken.path, tmp_path / "run"))
    last, before = folder.checkpoint(3), fingerprint(str(unbroken.checkpoint(3)))
    shutil.copy(last / "first/adapter_model.safetensors", last / "second")
    assert fingerprint(str(last)) != before
    shutil.rmtree(last / "second")
    with pytest.raises(PokecoordError, match="second is missing"):
        parse_spec(f"hf:{last}")
    with pytest.raises(PokecoordError, match=r"second/adapter_model.safetensors is missing.*delete checkpoint-3"):
        folder.require_intact()


def test_earlier_plays_with_the_weights_of_its_checkpoint_and_leaves_the_policy_s_alone(model, unbroken, tmp_path):
    def play(models, *_):
        return [replies(models[0].earlier), replies(models[0])]

    source = InProcess(play, lambda *_: Checkpoint(1, unbroken.checkpoint(1)))
    played = source.batch(new_trainer(unbroken.checkpoint(3), tmp_path, "per-seat"), range(3, 4))
    for step, by_seat in zip((1, 3), played.steps, strict=True):
        for seat in ("p1", "p3"):
            assert_sampled_by(by_seat[seat], model, unbroken.checkpoint(step) / SEATED[seat])


def test_earlier_is_any_regular_checkpoint_so_far_so_save_steps_cannot_change(keys, unbroken):
    def picked(now, save_steps):
        settings = TrainerSettings(output_dir="", save_steps=save_steps)
        return {earlier_checkpoint(unbroken, settings, now, first).step for first in range(30)}

    assert (picked(0, 1), picked(2, 1), picked(3, 2)) == ({0}, {0, 1, 2}, {0, 2})
    with pytest.raises(PokecoordError, match="save_steps is 1, not 3"):
        unbroken.check(load_recipe(keys, {"save_steps": 3}))


def test_a_per_seat_checkpoint_is_trained_further_only_as_one(keys, unbroken):
    keys = keys | {"model": str(unbroken.checkpoint(3))}
    for changed, cause in [
        ({"adapters": "shared"}, "Set adapters: per-seat, or start from one seat's"),
        ({"warm_start.teacher": "bot:random"}, "A warm start teaches one model"),
        ({"mode": "central", "partners": {"self": 1}, "trained_seat": "first", "seats": {}}, "adapters must be shared"),
    ]:
        with pytest.raises(PokecoordError, match=cause):
            check_inputs(load_recipe(keys, changed))


def test_a_server_samples_each_seat_with_its_own_adapter_and_gets_earlier_ones_back(model, tmp_path, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", KEY)
    folder, (server,) = served_run(model, tmp_path / "run", 1, 0, max_steps=3, **MINDS)
    assert all(line["sampler_gap"] < 1e-4 for line in folder.metrics()) and not server.adapters
    names = [name.split("-", 2)[2] for name in server.sampled if name != model]
    assert set(names) == {f"{seat}-{step}" for seat in SEATS for step in range(4)}
    assert any(name.endswith("-0") for name in names[names.index("first-2") :])
    assert {call.seat for call in next(read_episodes(folder.evaluations()[-1].folder)).calls} == {"p1", "p3"}


def per_seat_steps(config, model, home):
    succeed(fixed_steps.train, model, home, False, "per-seat", home=home, ranks=launched_ranks(config, home))
    return home


@pytest.fixture(scope="module")
def one_rank(model, tmp_path_factory):
    home = tmp_path_factory.mktemp("single")
    succeed(fixed_steps.train, model, home, False, "per-seat", home=home)
    return home


@pytest.mark.parametrize(
    "config", ["zero3", *(pytest.param(each, marks=pytest.mark.full) for each in ("ddp", "zero2"))]
)
def test_ranks_with_different_seats_in_a_pass_give_each_adapter_the_gradient_of_one(config, model, one_rank, tmp_path):
    two_ranks = per_seat_steps(config, model, tmp_path)
    for step, (first_rank, second_rank) in enumerate(fixed_steps.ROWS):
        for seat, has_tokens in zip(SEATS, (first_rank, first_rank or second_rank), strict=True):
            found, expected = (gradient(home, step, seat) for home in (two_ranks, one_rank))
            assert expected.norm() > 0.1 if has_tokens else not expected.any()
            assert (found - expected).norm() <= 1e-4 * expected.norm()


@pytest.mark.full
@pytest.mark.parametrize("config", ["ddp", "zero2", "zero3"])
def test_ranks_that_are_stopped_resume_to_the_adapters_of_an_unbroken_run(config, keys, tmp_path):
    keys, ranks = keys | {"max_steps": 4, "save_steps": 2}, launched_ranks(config, tmp_path)
    whole, broken = (keys | {"output_dir": str(tmp_path / name)} for name in ("whole", "broken"))
    first_step = "checkpoint-0/.pokecoord.json", 1, signal.SIGUSR1
    succeed(interrupted.at_file, write_recipe(broken), *first_step, home=tmp_path, ranks=ranks)
    whole, broken = train(whole, ranks=ranks), train(broken, ranks=ranks)
    assert broken.steps() == [0, 1, 2, 4] and all(line["sampler_gap"] < 1e-4 for line in broken.metrics())
    for seat in SEATS:
        torch.testing.assert_close(*(adapter(each.checkpoint(4) / seat) for each in (whole, broken)), rtol=0, atol=0)
