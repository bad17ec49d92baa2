"""How vLLM is to serve the model of a training run."""

import os
from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.base.files import read_json
from pokecoord_rl.inference.checkpoints import ADAPTER_CONFIG, SEATS, base_of, first_of
from pokecoord_rl.inference.vllm.flags import training_flags
from pokecoord_rl.rl.settings import GameSettings
from pokecoord_rl.train.trainer.settings import TrainerSettings


class Serving(NamedTuple):
    base: str
    flags: list[str]


def serving(model: str, game: GameSettings, trainer: TrainerSettings, shares_card: bool = False) -> Serving:
    base = base_of(model)
    rank = read_json(Path(first_of(model)) / ADAPTER_CONFIG)["r"] if base else trainer.lora.r
    # A budget counts three characters as a token, and digits are a token each.
    context = max(2 * each.style.prompt_budget + each.sampling.max_tokens for each in game.manners.values())
    requests = trainer.vllm.concurrency * int(os.environ.get("WORLD_SIZE", 1))
    share = trainer.vllm.shared_card if shares_card else None
    # While sampling runs ahead of training, one version plays a batch and another is evaluated.
    adapters = (2 + game.meets_earlier) * (len(SEATS) if trainer.adapters == "per-seat" else 1)
    return Serving(base or model, training_flags(model, context, rank, trainer.bf16, requests, share, adapters))
