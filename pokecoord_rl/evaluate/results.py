"""What a study's `summary.json` holds. `run_study` returns the same."""

from typing import Literal, NotRequired, TypedDict

from pokecoord_rl.base.version import Software
from pokecoord_rl.evaluate.metrics import Measured
from pokecoord_rl.evaluate.own_metrics import MetricMean
from pokecoord_rl.evaluate.validity import Validity
from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.rollout.draws import Stream
from pokecoord_rl.types.rules import Control, Mode, Sight

Role = Literal["team", "partner", "opponent"]
TEAM_ROLES: tuple[Role, ...] = ("team", "partner")
ROLES: tuple[Role, ...] = (*TEAM_ROLES, "opponent")


class Identity(TypedDict):
    """A player. Its style and its sampling stand beside these keys."""

    spec: str
    weights: NotRequired[str | None]


class Played(TypedDict):
    """The settings that decided a study's results. Fingerprints of a user's own code stand beside these keys."""

    team: Identity
    partner: Identity
    opponent: Identity
    modes: list[Mode]
    controls: list[Control]
    announce: bool | None
    factorial: bool
    opponent_mode: Mode
    sight: Sight
    opponent_sight: NotRequired[Sight]
    """Left out, it is full."""
    battles: int
    seed: int
    stream: Stream
    teams: str | None
    """A fingerprint of the team file."""
    max_turns: int
    prompt_version: PromptVersion
    showdown_version: str


class Wins(TypedDict):
    win_rate: float
    ci95: list[float]


class ArmResult(Wins, Validity, Measured):
    mode: Mode
    control: Control
    announce: bool
    wins: int
    ties: int
    hp_margin: float
    hp_margin_ci95: list[float]
    prompt_tokens_per_battle: float | None
    completion_tokens_per_battle: float | None
    """Both are None if a player did not count its tokens."""
    invalid_reply_rate: float
    invalid_replies: dict[str, int]
    fallbacks: int
    unsent_messages: NotRequired[int]
    cut_messages: NotRequired[int]
    unasked_thinking: NotRequired[int]
    """Replies in which a model thought, though it was told not to."""
    opponent_invalid_reply_rate: float
    own_metrics: NotRequired[dict[str, MetricMean]]


class Tested(TypedDict):
    """A difference in win rate, paired by draw."""

    difference: float
    ci95: list[float]
    p: float
    p_holm: float
    more_battles: int | None


class Difference(Tested):
    """Arm `a` less arm `b`."""

    a: str
    b: str


class Effect(Tested):
    effect: str


class Summary(TypedDict):
    format_version: int
    settings: Played
    results: list[ArmResult]
    differences: list[Difference]
    effects: NotRequired[list[Effect]]
    """Of a factorial."""
    software: NotRequired[list[Software]]
