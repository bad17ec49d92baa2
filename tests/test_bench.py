"""The benchmarks compare like with like. Their timings are not asserted."""

import torch

from pokecoord_rl.bench import peers, sampling, training
from pokecoord_rl.bench.shapes import random_model
from pokecoord_rl.bench.timing import line
from pokecoord_rl.bench.workload import Step
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.train.run.recipe import load_recipe
from tests.tiny import save_tiny, tiny_recipe

RULES = tuple(range(1, 30))


def script(n):
    sheet = RULES + (100 + n,) * 9
    return [Step("p1", None, sheet + (7,) * n, 5), Step("p1", 0, (8, 9), 3), Step("p1", None, (*sheet, 6), 4)]


def test_the_sampler_gives_the_replies_and_logprobs_of_generate():
    model, scripts = random_model("tiny").eval(), [script(n) for n in (1, 4)]
    (ours, _), plain = sampling.with_sampler(model, scripts), sampling.with_generate(model, scripts)
    assert [[call[:2] for call in battle] for battle in ours] == [[call[:2] for call in battle] for battle in plain]
    assert sampling.largest_gap(ours, plain) < 1e-4


def test_rows_give_the_gradient_of_padded_calls():
    model = random_model("tiny").eval()
    samples = [Sample(tokens, n - 0.5) for n, tokens in enumerate(sampling.with_sampler(model, [script(2)])[0][0])]
    model = training.trainable(model)
    ours, plain = training.with_rows(model, samples), training.with_padded_calls(model, samples)
    assert torch.dist(ours, plain) < 1e-4 * plain.norm()


def test_forked_turns_give_the_gradient_of_stock_trl(tmp_path):
    keys = tiny_recipe(save_tiny(tmp_path / "model"), tmp_path / "run", num_generations=4)
    blind = {"mode": "one-message", "sight": "blind", "style.wording": "facts", "sampling.constrained": True}
    recipe = load_recipe(keys, blind | {"credit": "call", "starts": {"script": "all-round", "share": 1}})
    (row,) = peers.trl(recipe, 1)
    assert 0 < float(row["what"].removesuffix(")").split()[-1]) < 1e-4


def test_a_line_gives_the_median_ratio_and_its_range():
    result = line("what", "s", [(4, 2), (9, 3), (8, 1)], 3)
    assert (result["ratio"], result["range"]) == (3, "2.00 to 8.00")
