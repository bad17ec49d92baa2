"""The keys of a recipe that say what is played, and how it is rewarded and credited."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from pokecoord_rl.base.config import Settings, UserPath
from pokecoord_rl.base.plugins import Function
from pokecoord_rl.game.settings import Style
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.players.card import Card, Manner
from pokecoord_rl.players.seating import EARLIER, SELF, Entrant, Seating
from pokecoord_rl.players.seats import OwnParts, Place
from pokecoord_rl.sim.forks import Script
from pokecoord_rl.sim.value import BUILTIN
from pokecoord_rl.types.rules import Mode, Sight, TeamRules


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
    value_model: UserPath | None = BUILTIN
    """With one, `win` counts an unfinished fork at its chance of winning. Without, such a fork counts as a tie."""


class Forks(Settings):
    turns: PositiveInt | None = 1
    script: Script = "all-round"
    lucks: int = Field(default=4, ge=1, le=1000)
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


class GameSettings(OwnParts):
    """Who plays, how they are addressed, and by which rules."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    mode: Mode = "free-chat"
    sight: Sight = "full"
    announce: bool | None = None
    teams: UserPath | None = None
    style: Style = Style()
    sampling: Sampling = Sampling()
    opponents: dict[str, PositiveFloat] = Field(default={"bot:max-damage": 1}, min_length=1)
    partners: dict[str, PositiveFloat] = Field(default={SELF: 1}, min_length=1)
    trained_seat: Literal["first", "second", "alternate"] = "first"
    """The policy's seat beside a partner that is not `self`."""

    @model_validator(mode="after")
    def _is_playable(self) -> Self:
        if self.sampling.extra or not self.sampling.temperature:
            raise ValueError("Training samples the whole distribution: no sampling.extra, and a temperature above 0.")
        if self.rules.talk.one_mind and set(self.partners) != {SELF}:
            raise ValueError("In central mode one model plays both seats, so there are no partners.")
        if self.trained_seat != "first" and set(self.partners) == {SELF}:
            raise ValueError("trained_seat is the policy's seat beside a frozen partner, and partners names none.")
        self.require_used([self.mode])
        return self

    @property
    def meets_earlier(self) -> bool:
        return EARLIER in self.partners or EARLIER in self.opponents

    @property
    def strangers_place(self) -> Place:
        """In an evaluation. A checkpoint takes the seat that it trains in, or the first if it trains in both."""
        return "first" if self.trained_seat == "second" else "second"

    def partners_place(self, draw: int) -> Place:
        """Sides alternate with each draw. Seats go first, second, second, first, so that each meets both sides."""
        first = (draw + draw // 2) % 2 == 0 if self.trained_seat == "alternate" else self.trained_seat == "first"
        return "second" if first else "first"

    @property
    def rules(self) -> TeamRules:
        return TeamRules(self.mode, self.sight, announce=self.announce, changes=self.talk)

    @property
    def seating(self) -> Seating:
        alone: dict[str, float] = {SELF: 1}
        first, second = {"first": (alone, self.partners), "second": (self.partners, alone)}.get(
            self.trained_seat, (alone | self.partners,) * 2
        )
        mixes: dict[Place, dict[str, float]] = {"first": first, "second": second, "opponent": self.opponents}
        entrants = {place: [Entrant(*each) for each in mix.items()] for place, mix in mixes.items()}
        return Seating(entrants, self.seats_by_place(), self.style.prompt_version)

    @property
    def manners(self) -> dict[Place, Manner]:
        """Of the model under training, in each place."""
        return self.seating.manners(Manner(style=self.style, sampling=self.sampling))

    @property
    def card(self) -> Card:
        manners = self.manners
        return Card.of(self.rules, manners["first"], manners["second"])


def _as_trl_spells_scaling(given: object) -> object:
    return {"group": True, "none": False}.get(given, given) if isinstance(given, str) else given


class GroupSettings(Settings):
    """How the versions of a draw are played, rewarded and compared."""

    starts: Starts | None = None
    credit: Function = "turn"
    forks: Forks = Forks()
    reward: Reward = Reward()
    num_generations: int = Field(default=8, ge=2, le=1024)
    scale_rewards: Annotated[bool, BeforeValidator(_as_trl_spells_scaling)] = False
    skip_equal_groups: bool = True
    draws_per_step: int = Field(default=8, ge=1, le=10_000)
    keep_episodes_mb: NonNegativeFloat = 200
