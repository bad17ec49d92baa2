"""The keys of a training recipe. Those that TRL also has keep TRL's names."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from pokecoord_rl.config import Settings, read_recipe, validate, with_overrides
from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.game.settings import Mode, Sight, Style, TeamRules
from pokecoord_rl.players.llm import Sampling
from pokecoord_rl.sim.forks import Script
from pokecoord_rl.sim.value import BUILTIN

NANO = "nano"
SELF = "self"


class Nano(Settings):
    layers: PositiveInt = 2
    width: int = Field(default=96, ge=16, multiple_of=8)


class Lora(Settings):
    r: PositiveInt = 16
    alpha: PositiveFloat = 32
    target_modules: list[str] = Field(default_factory=list)
    """Empty means every linear layer but the head."""
    last_layers: PositiveInt | None = None
    """Adapts only that many layers from the top, and the backward pass stops there."""

    @model_validator(mode="after")
    def _names_its_modules(self) -> Self:
        if self.last_layers and not self.target_modules:
            raise ValueError("last_layers needs target_modules, such as [q_proj, v_proj, up_proj].")
        return self


class WarmStart(Settings):
    teacher: str | None = None
    """Plays `battles` battles to learn from, unless `records` names recorded ones."""
    battles: int = Field(default=200, ge=2, multiple_of=2)
    records: str | None = None
    replies_per_call: PositiveInt = 1
    """A bot can be asked each question several times. The replies share their prompt, so they cost little."""
    only_wins: bool = False
    epochs: PositiveFloat = 1
    rows_per_step: PositiveInt = 16
    learning_rate: PositiveFloat = 2e-4
    all_weights: bool = False
    """Trains the whole model with Muon, for one that starts from nothing. Otherwise trains the adapter."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.teacher is None) == (self.records is None):
            raise ValueError("give either teacher or records.")
        if self.replies_per_call > 1 and not (self.teacher or "").startswith("bot:"):
            raise ValueError("replies_per_call needs a bot as the teacher.")
        return self


class Reward(Settings):
    win: float = 1
    hp_margin: float = 0
    invalid_reply: float = 0
    thousand_tokens: float = 0
    function: str | None = None
    """`module:name` of a function from an Outcome to a number, which is added."""
    value_model: str | None = None
    """With one, `win` counts an unfinished fork at its chance of winning. Without, such a fork counts as a tie."""

    @model_validator(mode="after")
    def _default_gives_a_signal(self) -> Self:
        """A recipe that spells out its reward gets what it says and no more."""
        if not self.model_fields_set & {"win", "hp_margin", "function", "value_model"}:
            self.__dict__["value_model"] = BUILTIN
        return self


class Forks(Settings):
    turns: PositiveInt | None = 2
    script: Script = "max-damage"
    lucks: PositiveInt = 2
    answers: int = Field(default=2, ge=2)
    against: Literal["siblings", "silence"] = "siblings"


class Starts(Settings):
    puzzles: str | None = None
    script: Script | None = None
    """Plays the team's side up to a random turn."""
    candidates: PositiveInt = 1
    share: float = Field(default=0.5, gt=0, le=1)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.puzzles is None) == (self.script is None):
            raise ValueError("give either puzzles or script.")
        return self


class Evaluation(Settings):
    battles: int = Field(default=200, ge=0, multiple_of=2)
    opponents: list[str] = Field(default=["bot:max-damage"], min_length=1)
    seed: int = 0
    temperature: NonNegativeFloat | None = None
    concurrency: PositiveInt = 64
    inline: bool = True
    """Off leaves the checkpoints to `pokecoord eval-checkpoints`."""


class Vllm(Settings):
    servers: list[str] = Field(default_factory=list)
    max_staleness: NonNegativeInt = 0
    concurrency: PositiveInt = 256


class Recipe(Settings):
    model: str
    output_dir: str
    seed: int = Field(default=0, ge=0, lt=2**31)
    nano: Nano = Nano()
    lora: Lora = Lora()
    warm_start: WarmStart | None = None

    mode: Mode = "free-chat"
    sight: Sight = "full"
    announce: bool | None = None
    teams: str | None = None
    style: Style = Style()
    sampling: Sampling = Sampling()
    opponents: dict[str, PositiveFloat] = Field(default={"bot:max-damage": 1}, min_length=1)
    partners: dict[str, PositiveFloat] = Field(default={SELF: 1}, min_length=1)
    starts: Starts | None = None

    credit: str = "battle"
    forks: Forks = Forks()
    reward: Reward = Reward()
    num_generations: int = Field(default=8, ge=2)
    scale_rewards: bool = False
    skip_equal_groups: bool = True

    max_steps: PositiveInt = 100
    draws_per_step: PositiveInt = 8
    steps_per_batch: PositiveInt = 1
    learning_rate: PositiveFloat = 1e-5
    lr_scheduler_type: Literal["constant", "constant_with_warmup", "linear", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0
    max_grad_norm: NonNegativeFloat = 1
    beta: NonNegativeFloat = 0
    epsilon: PositiveFloat = 0.2
    epsilon_high: PositiveFloat | None = None
    batch_tokens: PositiveInt = 4096
    bf16: bool = False
    gradient_checkpointing: bool = False
    vllm: Vllm = Vllm()

    save_steps: PositiveInt = 20
    evaluation: Evaluation = Evaluation()
    report_to: Literal["none", "wandb"] = "none"
    wandb_project: str = "pokecoord-rl"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for key in ("max_steps", "save_steps"):
            if getattr(self, key) % self.steps_per_batch:
                raise ValueError(f"{key} must be a multiple of steps_per_batch ({self.steps_per_batch}).")
        if self.sampling.extra or not self.sampling.temperature:
            raise ValueError("Training samples the whole distribution: no sampling.extra, and a temperature above 0.")
        if self.credit == "message" and not self.rules.talk.messages_per_seat:
            raise ValueError(f"credit: message needs a mode with talk, not {self.mode}.")
        if self.rules.talk.one_mind and set(self.partners) != {SELF}:
            raise ValueError("In central mode one model plays both seats, so there are no partners.")
        if self.vllm.servers and (self.model == NANO or (self.warm_start and self.warm_start.all_weights)):
            raise ValueError("vllm.servers must already serve the base model, so it cannot be built by this run.")
        return self

    @property
    def rules(self) -> TeamRules:
        return TeamRules(self.mode, self.sight, announce=self.announce)


def load_recipe(path: Path, overrides: Mapping[str, Any] = {}) -> Recipe:
    return validate(Recipe, with_overrides(read_recipe(path), overrides))


def import_function(path: str, key: str) -> Callable[..., Any]:
    """A user's function, by `module:name`. Modules in the working folder are found."""
    if "" not in sys.path:
        sys.path.append("")
    try:
        function = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise PokecoordError(f"{key}: cannot import {path!r} ({error}). Write it as module:function.") from None
    if not callable(function):
        raise PokecoordError(f"{key}: {path!r} is not a function.")
    return function
