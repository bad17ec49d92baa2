import signal

import pytest
import torch

from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.train.run.folder import RunFolder
from tests.tiny import save_tiny, tiny_recipe
from tests.train import fixed_steps, interrupted
from tests.train.forked import adapter, launched_ranks, succeed, train, unbroken_run

STAGES = {"ddp": 0, "zero2": 2, "zero3": 3}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("model"), "qwen3.5")


def fixed_run(config, model, home):
    succeed(fixed_steps.train, model, home, home=home, ranks=launched_ranks(config, home))
    return home


@pytest.fixture(scope="module")
def one_rank(model, tmp_path_factory):
    return fixed_run("single", model, tmp_path_factory.mktemp("single"))


@pytest.fixture(scope="module", params=STAGES)
def two_ranks(request, model, tmp_path_factory):
    home = fixed_run(request.param, model, tmp_path_factory.mktemp(request.param))
    found = torch.load(home / "rank-1.pt")
    assert (found["ranks"], found["zero"]) == (2, STAGES[request.param])
    return home


def gradient(home, step, seat=""):
    before, after = (adapter(home / f"checkpoint-{n}" / seat) for n in (step, step + 1))
    return torch.cat([(before[name] - after[name]).flatten() for name in sorted(before)]) / 0.01


def test_two_ranks_with_unequal_rows_or_none_give_the_gradient_of_one(one_rank, two_ranks):
    for step, rows in enumerate(fixed_steps.ROWS):
        expected = gradient(one_rank, step)
        assert expected.norm() > 1 if any(rows) else not expected.any()
        assert (gradient(two_ranks, step) - expected).norm() <= 1e-4 * expected.norm()


def test_the_saved_adapter_reproduces_the_trained_model(model, two_ranks):
    saved, untrained = (load_model(str(two_ranks / f"checkpoint-{n}"), torch.float32)[0] for n in (4, 0))
    for rank in (0, 1):
        trained = torch.load(two_ranks / f"rank-{rank}.pt")["logprobs"]
        assert (saved(fixed_steps.PROBE).logits.log_softmax(-1) - trained).abs().max() < 1e-5
        assert (untrained(fixed_steps.PROBE).logits.log_softmax(-1) - trained).abs().max() > 0.01


def test_the_base_weights_stay_bit_identical(two_ranks):
    fresh = dict(load_model(str(two_ranks / "checkpoint-0"), torch.float32)[0].named_parameters())
    base = torch.load(two_ranks / "rank-0.pt")["base"]
    assert base and all(torch.equal(weight, fresh[name]) for name, weight in base.items())


def test_publishing_copies_only_the_adapter_where_transformers_would_copy_the_base_model(two_ranks):
    found, published = torch.load(two_ranks / "rank-0.pt"), adapter(two_ranks / "published")
    base, own = (sum(weight.numel() for weight in weights.values()) for weights in (found["base"], published))
    assert found["copied to publish"] <= 2 * own < base
    assert found["copied by transformers"] >= base or not found["zero"]
    torch.testing.assert_close(published, adapter(two_ranks / "stock"), rtol=0, atol=0)


def test_ranks_share_out_the_draws_and_learn_what_one_rank_learns(tmp_path, tmp_path_factory):
    one = unbroken_run(tmp_path_factory)
    two = train(one.again(tmp_path / "run"), ranks=launched_ranks("ddp", tmp_path))
    assert two.read("draws.jsonl") == [{"step": n + 1, "draws": [2 * n, 2 * n + 1]} for n in range(3)]
    for key in ("reward", "grad_norm", "call_tokens", "equal_groups"):
        expected = [line[key] for line in one.folder.metrics()]
        assert [line[key] for line in two.metrics()] == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert [e.summary["results"] for e in two.evaluations()] == [e.summary["results"] for e in one.folder.evaluations()]


@pytest.mark.parametrize(
    ("config", "bf16"),
    [("zero3", False), *(pytest.param(config, True, marks=pytest.mark.full) for config in STAGES)],
)
def test_ranks_warm_start_sample_stop_and_resume_as_an_unbroken_run(config, bf16, model, tmp_path):
    keys = {"warm_start": {"teacher": "bot:random", "battles": 2, "rows_per_step": 2, "learning_rate": 0.01}}
    keys |= {"beta": 0.1, "bf16": bf16, "gradient_checkpointing": True, "skip_equal_groups": False}
    keys |= {"evaluation": {"battles": 0}, "save_steps": 2}
    keys["sampling"] = {"max_tokens": 28, "thinking": False}  # room for the teacher's replies
    ranks = launched_ranks(config, tmp_path)
    whole = train(tiny_recipe(model, tmp_path / "whole", **keys), ranks=ranks)
    # This opponent is loaded while ZeRO-3 is on, and must not be sharded.
    keys["evaluation"] = {"battles": 2, "opponents": [f"hf:{whole.checkpoint(0)}"]}
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "STOP").touch()
    assert train(tiny_recipe(model, tmp_path / "broken", **keys), ranks=ranks).steps() == []  # in the warm start
    recipe, first_step = tmp_path / "broken.yaml", ("checkpoint-0/.pokecoord.json", 1, signal.SIGUSR1)
    succeed(interrupted.at_file, recipe, *first_step, home=tmp_path, ranks=ranks)
    assert RunFolder(tmp_path / "broken").steps() == [0, 1]
    resumed = train(tiny_recipe(model, tmp_path / "broken", **keys), ranks=ranks)

    warm, first, last = (adapter(resumed.path / name) for name in ("warm-start", "checkpoint-0", "checkpoint-2"))
    assert all(weight.any() for weight in warm.values())
    torch.testing.assert_close(first, warm, rtol=0, atol=0)
    torch.testing.assert_close(last, adapter(whole.checkpoint(2)), rtol=0, atol=0)
    assert not any(torch.equal(last[name], first[name]) for name in first)
    at_start, later = (line["kl"] for line in resumed.metrics())
    assert at_start < 1e-6 < later  # the reference is the warm start, before the resume and after it
    assert all(line["sampler_gap"] < (0.1 if bf16 else 1e-4) for line in resumed.metrics())
    assert [evaluated.step for evaluated in resumed.evaluations()] == [0, 1, 2]
