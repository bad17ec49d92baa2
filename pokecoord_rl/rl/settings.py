"""The keys of a recipe that say what is played, and how it is rewarded and credited."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from pokecoord_rl.base.config import Settings, UserPath
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import Function, fingerprint, function_identity
from pokecoord_rl.game.settings import Mode, Sight, Style, TeamRules
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.players.card import Manner
from pokecoord_rl.players.seats import OwnParts, Place
from pokecoord_rl.players.specs import Spec, overridden, parse_spec
from pokecoord_rl.sim.forks import Script
from pokecoord_rl.sim.value import BUILTIN, read_value_model

SELF = "self"


class Reward(Settings):
    win: float = 1
    hp_margin: float = 0
    invalid_reply: float = 0
    misquoted_option: float = 0
    """For a choice by name that is not a line of the prompt, as when it makes up the hint before the name."""
    no_request_followed: float = 0
    """For a team turn in which neither seat plays a move that the other asked for. It biases training on purpose."""
    thousand_tokens: float = 0
    function: Function | None = None
    """From an episode to a number, which is added."""
    value_model: UserPath | None = None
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
    lucks: int = Field(default=2, ge=1, le=1000)
    answers: int = Field(default=2, ge=2, le=1024)
    against: Literal["siblings", "silence"] = "siblings"


class Starts(Settings):
    puzzles: UserPath | None = None
    script: Script | None = None
    """Plays the team's side up to a random turn."""
    candidates: PositiveInt = 1
    turns: PositiveInt = 1
    """How many the policy then plays. From the second on, it meets what its own choices lead to."""
    share: float = Field(default=0.5, gt=0, le=1)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.puzzles is None) == (self.script is None):
            raise ValueError("give either puzzles or script.")
        return self


class PlaySettings(OwnParts):
    seed: int = Field(default=0, ge=0, lt=2**31)
    mode: Mode = "free-chat"
    sight: Sight = "full"
    announce: bool | None = None
    teams: UserPath | None = None
    style: Style = Style()
    sampling: Sampling = Sampling()
    opponents: dict[str, PositiveFloat] = Field(default={"bot:max-damage": 1}, min_length=1)
    partners: dict[str, PositiveFloat] = Field(default={SELF: 1}, min_length=1)
    starts: Starts | None = None

    credit: Function = "battle"
    forks: Forks = Forks()
    reward: Reward = Reward()
    num_generations: int = Field(default=8, ge=2, le=1024)
    scale_rewards: bool = False
    skip_equal_groups: bool = True
    draws_per_step: int = Field(default=8, ge=1, le=10_000)
    keep_episodes_mb: NonNegativeFloat = 200

    @field_validator("scale_rewards", mode="before")
    @classmethod
    def _scaling_as_trl_spells_it(cls, given: object) -> object:
        return {"group": True, "none": False}.get(given, given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.sampling.extra or not self.sampling.temperature:
            raise ValueError("Training samples the whole distribution: no sampling.extra, and a temperature above 0.")
        if self.credit == "message" and not self.rules.talk.messages_per_seat:
            raise ValueError(f"credit: message needs a mode with talk, not {self.mode}.")
        if self.rules.talk.one_mind and set(self.partners) != {SELF}:
            raise ValueError("In central mode one model plays both seats, so there are no partners.")
        self.require_used([self.mode])
        return self

    @property
    def rules(self) -> TeamRules:
        return TeamRules(self.mode, self.sight, announce=self.announce, changes=self.talk)

    def manners(self) -> dict[Place, Manner]:
        """Of the policy in each place. A place that it never takes has the first seat's."""
        taken: dict[Place, bool] = {"first": True, "second": SELF in self.partners, "opponent": SELF in self.opponents}
        shared = Manner(style=self.style, sampling=self.sampling)
        manners = {
            place: overridden(shared, {}, {}, self.seat(place if own else "first")) for place, own in taken.items()
        }
        for place, manner in manners.items():
            if manner.sampling != self.sampling.model_copy(update={"max_tokens": manner.sampling.max_tokens}):
                raise PokecoordError(
                    f"seats.{place}.sampling: the model under training has one distribution, so of its sampling "
                    "only max_tokens can differ by seat."
                )
        return manners

    def other_players(self) -> dict[tuple[Place, str], Spec]:
        mixes: dict[Place, dict[str, float]] = {"second": self.partners, "opponent": self.opponents}
        return {
            (place, name): parse_spec(name, {}, {}, self.seat(place), place == "second", self.style.prompt_version)
            for place, mix in mixes.items()
            for name in mix
            if name != SELF
        }

    def code_identity(self) -> dict[str, Any]:
        code = super().code_identity()
        if not isinstance(self.credit, str) or ":" in self.credit:
            code["credit"] = function_identity(self.credit, "credit")
        if self.reward.function:
            code["reward"] = function_identity(self.reward.function, "reward.function")
        if self.reward.value_model:
            code["value_model"] = fingerprint(sorted(read_value_model(self.reward.value_model).weights.items()))
        return code | {str(spec): fingerprint(spec.function) for spec in self.other_players().values() if spec.function}
