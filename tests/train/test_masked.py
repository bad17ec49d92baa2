"""The trainer scores a constrained reply as the sampler drew it: among the tokens that the grammar allowed."""

import asyncio

import pytest
import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.grammar import grammar_of
from pokecoord_rl.inference.local.model import load_model
from pokecoord_rl.inference.masks import masks_of
from pokecoord_rl.rl.rows import Merging, Sample, build_rows
from pokecoord_rl.train.trainer.adapter import with_adapter
from pokecoord_rl.train.trainer.grpo import RowTrainer, grpo_config
from pokecoord_rl.train.trainer.packing import masked_head
from pokecoord_rl.train.trainer.packing.forward import backbone_of, collate, score
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.types import Prompt, Replies, Tokens
from tests.tiny import save_tiny

TEMPERATURE = 0.7
CHOICES = ("CHOOSE 1", "CHOOSE 12", "CHOOSE surf left", "CHOOSE surf right")
# The last two differ only in their replies, so that one position has two masks.
PROMPTS = [
    Prompt("Rules.", "", (), user, replies=Replies(choices, say))
    for user, choices, say in [("you: go", CHOICES, None), ("foes:", CHOICES, "SAY "), ("foes:", CHOICES[:2], None)]
]


@pytest.fixture(scope="module", params=["qwen3", "qwen3.5"])
def trainer(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("masked")
    sampling = {"constrained": True, "max_tokens": 8, "temperature": TEMPERATURE}
    settings = TrainerSettings(output_dir=str(home / "run"), sampling=sampling, beta=0.1)
    model, tokenizer = load_model(save_tiny(home, request.param), torch.float32)
    trainer = RowTrainer(with_adapter(model, settings), tokenizer, grpo_config(settings), settings, None)
    trainer.current_gradient_accumulation_steps = 1
    for name, weight in trainer.model.named_parameters():
        if "lora_B.default" in name:  # the reference stays the base model
            weight.data.normal_(0, 0.02)
    return trainer


@pytest.fixture(scope="module")
def samples(trainer):
    async def sample(model):
        calls = (model.complete(prompt, trainer.settings.sampling, seed) for prompt in PROMPTS for seed in range(10))
        return await asyncio.gather(*calls)

    with trainer.local_model() as model:
        replies = asyncio.run(sample(model))
    assert {reply.text[:3] for reply in replies} == {"SAY", "CHO"}
    return [Sample(reply.tokens, n % 5 - 1.5) for n, reply in enumerate(replies)]


def plainly(trainer, samples):
    """Each reply alone, with all logits and a new matcher. The log-probabilities and the entropies, in one line."""
    tokenizer, logprobs, entropies = from_tokenizer(trainer.processing_class), [], []
    for prompt, completion, _, grammar in (sample.tokens for sample in samples):
        matcher = LLMatcher(tokenizer, grammar)
        logits = trainer.model(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 : -1] / TEMPERATURE
        for own, token in zip(logits, completion, strict=True):
            allowed = torch.tensor(list(matcher.compute_logit_bias()))[: len(own)] > 0
            logprobs.append(own[token] - own[allowed].logsumexp(0))
            entropies.append(torch.distributions.Categorical(logits=own[allowed]).entropy())
            matcher.consume_token(token)
    return torch.stack(logprobs), torch.stack(entropies)


def taken_gradient(model):
    gradient = torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad])
    model.zero_grad()
    return gradient


@pytest.mark.parametrize("logits_at_once", [1 << 24, 20_000])
def test_the_loss_is_that_of_a_plain_masked_softmax(trainer, samples, logits_at_once, monkeypatch):
    monkeypatch.setattr(masked_head, "_LOGITS", logits_at_once)
    logprobs, entropies = plainly(trainer, samples)
    with torch.no_grad(), trainer.model.disable_adapter():
        reference = plainly(trainer, samples)[0]
    sampled = torch.tensor([logprob for sample in samples for logprob in sample.tokens.logprobs])
    advantages = torch.tensor([sample.advantage for sample in samples for _ in sample.tokens.completion])
    ratio, kl = (logprobs - sampled).exp(), (reference - logprobs).exp() - (reference - logprobs) - 1
    (0.1 * kl * (ratio if trainer.args.use_bias_correction_kl else 1) - advantages * ratio).mean().backward()
    expected = taken_gradient(trainer.model)

    trainer.learn(trainer.model, samples)
    assert (taken_gradient(trainer.model) - expected).norm() < 1e-4 * expected.norm()
    assert trainer.step_figures["sampler_gap"] < 1e-5
    torch.testing.assert_close(sampled, logprobs, rtol=0, atol=1e-4)
    logged = trainer._metrics["train"]
    assert logged["kl"][-1] == pytest.approx(kl.mean().item(), rel=1e-3) and kl.mean() > 1e-3
    assert logged["entropy"][-1] == pytest.approx(entropies.mean().item(), rel=1e-4)


def test_the_head_scores_each_place_once_and_no_forced_token(trainer, samples, monkeypatch):
    masks, linear, scored = masks_of(trainer.processing_class), torch.nn.functional.linear, []
    batch = collate(build_rows(samples, Merging(4096, 4096)), masks)
    places = {(p, c[:n], masks.after(g, c[:n])) for (p, c, _, g), *_ in samples for n in range(len(c))}

    def counting(hidden, *weights):
        scored.append(len(hidden) * (hidden.dim() == 2))  # the layers' inputs have three dimensions
        return linear(hidden, *weights)

    monkeypatch.setattr(torch.nn.functional, "linear", counting)
    score(trainer.model, backbone_of(trainer.model), batch)
    assert sum(scored) == sum(mask.forced is None for *_, mask in places) < len(places)


def test_a_step_of_forced_tokens_alone_has_a_gradient_of_zero(trainer):
    tokenizer = trainer.processing_class
    ids = (*tokenizer.encode("CHOOSE 1"), tokenizer.eos_token_id)
    forced = Tokens((5, 6), ids, (0.0,) * len(ids), grammar_of(Replies(CHOICES[:1], None)))
    for step in ([Sample(forced, 1)], []):
        trainer.learn(trainer.model, step)
        assert not taken_gradient(trainer.model).any()


def test_tokens_are_never_scored_against_the_wrong_distribution(trainer, samples):
    def collated(tokens, masks):
        return collate(build_rows([Sample(tokens, 1)], Merging(4096, None)), masks)

    tokens, masks = samples[0].tokens, masks_of(trainer.processing_class)
    with pytest.raises(ValueError, match="scored with masks"):
        collated(tokens, None)
    with pytest.raises(PokecoordError, match="not constrained"):
        collated(tokens._replace(grammar=None), masks)
    with pytest.raises(PokecoordError, match="does not allow the tokens 'CHOOSE"):
        collated(tokens._replace(grammar=grammar_of(Replies(("Pass",), None))), masks)
