"""A training recipe: what is played, how the trainer updates, and what comes before and after."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from pokecoord_rl.base.config import Settings, UserPath, read_recipe, undotted, validate, with_overrides
from pokecoord_rl.base.files import read_json
from pokecoord_rl.base.plugins import fingerprint, import_function
from pokecoord_rl.evaluate.study.settings import MAX_BATTLES
from pokecoord_rl.game.settings import Control
from pokecoord_rl.inference.checkpoints import base_of
from pokecoord_rl.inference.vllm.flags import training_flags
from pokecoord_rl.rl.settings import SELF, PlaySettings
from pokecoord_rl.train.nano.settings import NANO, Nano
from pokecoord_rl.train.trainer.settings import TrainerSettings


class WarmStart(Settings):
    teacher: str | None = None
    """Plays `battles` battles to learn from, unless `records` names recorded ones."""
    battles: int = Field(default=200, ge=2, le=MAX_BATTLES, multiple_of=2)
    records: UserPath | None = None
    replies_per_call: int = Field(default=1, ge=1, le=1024)
    """A bot can be asked each question several times. The replies share their prompt, so they cost little."""
    requests_per_message: int = Field(default=0, ge=0, le=1024)
    """Wherever a seat heard a message, it also learns to obey this many random requests, in varied English."""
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


class Evaluation(Settings):
    battles: int = Field(default=200, ge=0, le=MAX_BATTLES, multiple_of=2)
    opponents: list[str] = Field(default=["bot:max-damage"], min_length=1)
    controls: list[Control] = Field(default=["none"], min_length=1)
    """The arms in which a checkpoint plays beside itself."""
    partners: list[str] = Field(default=[SELF], min_length=1)
    """Any other than `self` takes the second seat, which in blind sight is the blind one, and plays heard only."""
    seed: int = 0
    temperature: NonNegativeFloat | None = None
    concurrency: int = Field(default=64, ge=1, le=4096)
    inline: bool = True
    """Off leaves the checkpoints to `pokecoord eval-checkpoints`."""
    talk_value: bool = True
    """Off saves the muted calls behind each step's `talk_value`."""

    @field_validator("controls")
    @classmethod
    def _heard_comes_first(cls, controls: list[Control]) -> list[Control]:
        """A study's first result is read as the checkpoint's own."""
        if "none" not in controls:
            raise ValueError("a control is measured against the team as it is heard, so list none too.")
        return sorted(set(controls), key=get_args(Control).index)

    @model_validator(mode="after")
    def _controls_are_played(self) -> Self:
        if len(self.controls) > 1 and SELF not in self.partners:
            raise ValueError("controls are played beside self, so list self in partners too.")
        return self

    @property
    def strangers(self) -> list[str]:
        return [partner for partner in self.partners if partner != SELF]

    @property
    def battles_per_checkpoint(self) -> int:
        """A swapped battle needs another, to take its messages from."""
        own = len(self.controls) + ("swap" in self.controls) if SELF in self.partners else 0
        return self.battles * len(self.opponents) * (own + len(self.strangers))


class Recipe(PlaySettings, TrainerSettings):
    model: UserPath
    nano: Nano = Nano()
    warm_start: WarmStart | None = None
    evaluation: Evaluation = Evaluation()
    report_to: Literal["none", "wandb"] = "none"
    wandb_project: str = "pokecoord-rl"

    @field_validator("report_to", mode="before")
    @classmethod
    def _as_trl_spells_it(cls, given: object) -> object:
        if isinstance(given, list) and len(given) < 2:
            given = given[0] if given else None
        return given or "none"

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if self.vllm.in_use and (self.model == NANO or (self.warm_start and self.warm_start.all_weights)):
            raise ValueError("vLLM serves the base model from the start, so it cannot be built by this run.")
        return self

    @model_validator(mode="after")
    def _can_be_evaluated(self) -> Self:
        if len(self.evaluation.controls) > 1 and not self.rules.talk.messages_per_seat:
            raise ValueError(f"evaluation.controls act on messages, and {self.mode} has none.")
        if self.evaluation.strangers and self.rules.talk.one_mind:
            raise ValueError("In central mode one model plays both seats, so there are no evaluation.partners.")
        return self

    def vllm_flags(self) -> list[str]:
        adapter = base_of(self.model) and read_json(Path(self.model) / "adapter_config.json")
        manners = self.manners().values()
        # A budget counts three characters as a token, and digits are a token each.
        context = max(2 * each.style.prompt_budget + each.sampling.max_tokens for each in manners)
        return training_flags(self.model, context, adapter["r"] if adapter else self.lora.r, self.bf16)

    def code_identity(self) -> dict[str, Any]:
        evaluation = self.evaluation
        others = [
            *evaluation.opponents,
            *evaluation.strangers,
            (self.warm_start.teacher if self.warm_start else None) or "",
        ]
        functions = (name.removeprefix("py:") for name in others if name.startswith("py:"))
        return super().code_identity() | {
            f"py:{name}": fingerprint(import_function(name, "A py: player")) for name in functions
        }


def load_recipe(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Recipe:
    keys = undotted(source) if isinstance(source, Mapping) else read_recipe(Path(source), Recipe)
    return validate(Recipe, with_overrides(keys, overrides))
