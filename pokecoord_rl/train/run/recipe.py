"""A training recipe. Its keys are read here, once, into parts, and each stage and lower folder gets only its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    create_model,
    field_validator,
    model_serializer,
    model_validator,
)

from pokecoord_rl.base.config import Settings, UserPath, read_recipe, undotted, validate, with_overrides
from pokecoord_rl.base.plugins import Named
from pokecoord_rl.evaluate.study.settings import MAX_BATTLES
from pokecoord_rl.players.seating import SELF
from pokecoord_rl.rl.settings import GameSettings, GroupSettings
from pokecoord_rl.train.nano.settings import NANO, Nano
from pokecoord_rl.train.trainer.settings import TrainerSettings
from pokecoord_rl.train.trainer.trl_names import TRL_NAMES
from pokecoord_rl.types.rules import Control


class WarmStart(Settings):
    teacher: str | None = None
    """Plays `battles` battles to learn from, unless `records` names recorded ones."""
    battles: int = Field(default=200, ge=2, le=MAX_BATTLES, multiple_of=2)
    records: UserPath | None = None
    replies_per_call: int = Field(default=1, ge=1, le=1024)
    """A bot can be asked each question several times. The replies share their prompt, so they cost little."""
    requests_per_message: int = Field(default=0, ge=0, le=1024)
    """Wherever a seat heard a message, it also learns to obey this many random requests, in varied English.

    From a bot it also learns half as many replies to the same position without the message.
    """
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
    """Any other than `self` plays heard only, in the second seat unless that is the `trained_seat`."""
    seed: int = 0
    teams: UserPath | None = None
    """Without it, some of the recipe's `teams` are set aside for evaluation, if there are enough."""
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


def _as_trl_spells_reporting(given: object) -> object:
    if isinstance(given, list) and len(given) < 2:
        given = given[0] if given else None
    return given or "none"


class Recipe(Settings):
    """Made from, and dumped as, the keys that a user writes. There, `trainer`, `game` and `groups` are no headings."""

    trainer: TrainerSettings
    game: GameSettings
    groups: GroupSettings
    model: UserPath
    nano: Nano = Nano()
    warm_start: WarmStart | None = None
    evaluation: Evaluation = Evaluation()
    report_to: Annotated[Literal["none", "wandb"], BeforeValidator(_as_trl_spells_reporting)] = "none"
    wandb_project: str = "pokecoord-rl"

    @model_validator(mode="before")
    @classmethod
    def _from_keys(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """A key goes to every part that declares it, as `seed` does."""
        keys = dict(validate(RecipeKeys, given))

        def taken_by(kind: type[Settings]) -> dict[str, Any]:
            return {key: value for key, value in keys.items() if key in kind.model_fields}

        return taken_by(cls) | {name: validate(part, taken_by(part)) for name, part in _PARTS.items()}

    @model_serializer(mode="wrap")
    def _as_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        own = dump(self)
        return {key: value for name in _PARTS for key, value in own.pop(name).items()} | own

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        mode, talk = self.game.mode, self.game.rules.talk
        if self.groups.credit == "message" and not talk.messages_per_seat:
            raise ValueError(f"credit: message needs a mode with talk, not {mode}.")
        if self.trainer.vllm.in_use and (self.model == NANO or (self.warm_start and self.warm_start.all_weights)):
            raise ValueError("vLLM serves the base model from the start, so it cannot be built by this run.")
        if len(self.evaluation.controls) > 1 and not talk.messages_per_seat:
            raise ValueError(f"evaluation.controls act on messages, and {mode} has none.")
        if self.trainer.adapters == "per-seat" and talk.one_mind:
            raise ValueError("In central mode one model plays both seats, so adapters must be shared.")
        if self.evaluation.strangers and talk.one_mind:
            raise ValueError("In central mode one model plays both seats, so there are no evaluation.partners.")
        return self

    @property
    def max_steps(self) -> int:
        return self.trainer.max_steps

    @property
    def save_steps(self) -> int:
        return self.trainer.save_steps

    @property
    def metrics(self) -> list[Named]:
        return self.game.metrics

    @property
    def split_by(self) -> int | None:
        """The seed by which `teams` is split, if it is. Runs that differ only in their own seed are judged alike."""
        evaluation = self.evaluation
        return evaluation.seed if self.game.teams and evaluation.battles and not evaluation.teams else None

    @property
    def stage_players(self) -> list[str]:
        """Those of the evaluation and the warm start."""
        teacher = [self.warm_start.teacher] if self.warm_start and self.warm_start.teacher else []
        return [*self.evaluation.opponents, *self.evaluation.strangers, *teacher]


class _BesideTrl(Settings):
    foreign_keys = TRL_NAMES


_PARTS: dict[str, type[Settings]] = {"trainer": TrainerSettings, "game": GameSettings, "groups": GroupSettings}
_DECLARING: list[type[Settings]] = [*_PARTS.values(), Recipe]
_KEYS: dict[str, Any] = {
    key: (field.annotation, field)
    for kind in _DECLARING
    for key, field in kind.model_fields.items()
    if key not in _PARTS
}
RecipeKeys: type[Settings] = create_model("RecipeKeys", __base__=_BesideTrl, **_KEYS)
"""The keys of all parts as a user writes them, so that an error names a key in that spelling."""


def read_keys(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> dict[str, Any]:
    keys = undotted(source) if isinstance(source, Mapping) else read_recipe(Path(source), RecipeKeys)
    return with_overrides(keys, overrides)


def load_recipe(source: str | Path | Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Recipe:
    """With today's defaults, whatever its output_dir holds. `open_run` gives the recipe to train with."""
    return validate(Recipe, read_keys(source, overrides))
