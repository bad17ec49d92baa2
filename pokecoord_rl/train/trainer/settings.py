"""The keys of a recipe that the trainer reads. Those that TRL also has keep TRL's names."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from pokecoord_rl.base.config import Settings, UserPath
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.train.trainer.precision import AUTO, has_bf16


class Lora(Settings):
    r: int = Field(default=16, ge=1, le=4096)
    alpha: PositiveFloat = 32
    target_modules: list[str] | str = Field(default_factory=list)
    """Empty means every linear layer but the head, as `all-linear` does. peft reads other text as a pattern."""
    last_layers: PositiveInt | None = None
    """Adapts only that many layers from the top, and the backward pass stops there."""

    @field_validator("target_modules")
    @classmethod
    def _one_spelling_of_all(cls, modules: list[str] | str) -> list[str] | str:
        return [] if modules in ("all-linear", ["all-linear"]) else modules

    @model_validator(mode="after")
    def _names_its_modules(self) -> Self:
        if self.last_layers and (not self.target_modules or isinstance(self.target_modules, str)):
            raise ValueError("last_layers needs target_modules, such as [q_proj, v_proj, up_proj].")
        return self


def head_refused(name: str, brought: bool) -> PokecoordError:
    """`brought`: the adapter is the recipe's `model`, and not a new one."""
    remedy = "Merge the adapter into its model, and train that." if brought else "Leave it out of lora.target_modules."
    return PokecoordError(
        f"An adapter on {name} cannot be trained, since the loss reads the head's own weight. {remedy}"
    )


class Vllm(Settings):
    servers: list[str] = Field(default_factory=list)
    start: bool = False
    """Without `servers`, the run starts one on its own machine."""
    shared_card: float = Field(default=0.4, gt=0, lt=1)
    """The share of a card's memory that the server takes, if it has no card of its own."""
    max_staleness: NonNegativeInt = 0
    concurrency: int = Field(default=256, ge=1, le=4096)

    @property
    def starts_own(self) -> bool:
        return self.start and not self.servers

    @property
    def in_use(self) -> bool:
        return self.start or bool(self.servers)


def _may_be_automatic(given: object, as_bool: ValidatorFunctionWrapHandler) -> bool:
    try:
        return has_bf16() if given == AUTO else as_bool(given)
    except ValidationError:
        raise ValueError(f"give true, false or auto, not {given!r}.") from None


class TrainerSettings(Settings):
    output_dir: UserPath
    seed: int = Field(default=0, ge=0, lt=2**31)
    lora: Lora = Lora()
    adapters: Literal["shared", "per-seat"] = "shared"
    sampling: Sampling = Sampling()
    max_steps: int = Field(default=100, ge=1, le=1_000_000)
    steps_per_batch: int = Field(default=1, ge=1, le=1024)
    save_steps: PositiveInt = 20
    learning_rate: PositiveFloat = 1e-5
    lr_scheduler_type: Literal["constant", "constant_with_warmup", "linear", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0
    max_grad_norm: NonNegativeFloat = 1
    beta: NonNegativeFloat = 0
    epsilon: PositiveFloat = 0.2
    epsilon_high: PositiveFloat | None = None
    delta: float | None = Field(default=4, gt=1)
    """A token that has become this many times likelier since it was sampled is pushed down no further."""
    batch_tokens: PositiveInt = 4096
    bf16: Annotated[bool, WrapValidator(_may_be_automatic)] = False
    """A recipe may say `auto`, which is settled as it is read."""
    gradient_checkpointing: bool = False
    vllm: Vllm = Vllm()

    @model_validator(mode="after")
    def _has_whole_batches(self) -> Self:
        for key in ("max_steps", "save_steps"):
            if getattr(self, key) % self.steps_per_batch:
                raise ValueError(f"{key} must be a multiple of steps_per_batch ({self.steps_per_batch}).")
        return self
