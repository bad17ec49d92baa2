"""What a study is asked to play. These are also the keys of an eval recipe."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.plugins import PlayerName
from pokecoord_rl.evaluate.results import Played
from pokecoord_rl.game.settings import PROMPT_VERSION, PromptVersion, Style
from pokecoord_rl.inference.model import UNDER_EXTRA
from pokecoord_rl.players.seating import Entrant, Seating
from pokecoord_rl.players.seats import OwnParts
from pokecoord_rl.players.specs import card_of
from pokecoord_rl.rollout.draws import Stream
from pokecoord_rl.types.rules import MODES, Control, Mode, Sight, Talk, TeamRules

MAX_BATTLES = 1_000_000
_BY_TALK = ("free-chat", "one-message", "no-chat", "central")


class Arm(NamedTuple):
    """One way for the team to play the draws."""

    mode: Mode
    control: Control
    announce: bool

    @classmethod
    def of(cls, mode: Mode, control: Control, announce: bool | None) -> "Arm":
        """A setting that cannot matter in a mode is dropped, so that no arm is played twice under two names."""
        talks = MODES[mode].messages_per_seat
        return cls(mode, control if talks else "none", TeamRules(mode, announce=announce).announces)

    @property
    def name(self) -> str:
        parts: list[str] = [self.mode]
        if self.control != "none":
            parts.append(self.control)
        if self.announce != MODES[self.mode].announce_choice:
            parts.append("announce" if self.announce else "no-announce")
        return "+".join(parts)


_ELSEWHERE = {"model": "team", "mode": "modes", "control": "controls", "max_new_tokens": "sampling.max_tokens"}
_ELSEWHERE |= {name: f"sampling.{name}" for name in ("temperature", "max_tokens")}
_ELSEWHERE |= {"base_url": "team, as openai:MODEL@BASE_URL", "api_key": "seats.first.key_variable"}
_CLIENT_NAMES = {name: f"Here the key for that is {ours}." for name, ours in _ELSEWHERE.items()}


class Study(OwnParts):
    foreign_keys = _CLIENT_NAMES | UNDER_EXTRA

    team: PlayerName
    partner: PlayerName | None = None
    opponent: PlayerName = "bot:max-damage"
    modes: list[Mode] = Field(default=["free-chat"], min_length=1)
    """Left out, it is what the team's checkpoint remembers. So are `announce` and each key of `talk`."""
    controls: list[Control] = Field(default=["none"], min_length=1)
    announce: bool | None = None
    """None leaves it to each mode."""
    factorial: bool = False
    """Plays the chat mode and `no-chat`, each with and without the announcement."""
    opponent_mode: Mode | None = None
    """Left out, it is what the opponent's checkpoint remembers, or else the one of `modes` with the most talk."""
    sight: Sight | None = None
    """None is what the team's checkpoint remembers."""
    opponent_sight: Sight = "full"
    battles: int = Field(default=100, ge=2, le=MAX_BATTLES)
    seed: int = Field(default=0, ge=-(2**63), lt=2**63)
    teams: Path | None = None
    stream: Stream = "eval"
    prompt_version: PromptVersion | None = None
    """For players that remember none. None is the newest, or that of the run which is resumed."""
    style: dict[str, Any] = Field(default_factory=dict)
    sampling: dict[str, Any] = Field(default_factory=dict)
    """`style` and `sampling` are for every player but a checkpoint that is the opponent. `seats` override them."""
    token_budget: int | None = Field(default=None, ge=1)
    """For the whole run, over all the times that it is resumed."""
    concurrency: int = Field(default=32, ge=1, le=4096)
    workers: int | None = Field(default=None, ge=1, le=1024)

    @field_validator("battles")
    @classmethod
    def _whole_draws(cls, battles: int) -> int:
        if battles % 2:
            raise ValueError(f"each draw is played from both sides, so give an even number, such as {battles + 1}.")
        return battles

    @model_validator(mode="after")
    def _as_trained_and_playable(self) -> Self:
        remembered = self._remembered()
        self.__dict__.update(remembered)
        if "opponent_mode" not in self.model_fields_set and (card := card_of(self.opponent)):
            self.__dict__["opponent_mode"] = card.mode
        try:
            self._require_playable()
        except ValueError as error:
            advice = f" The team's checkpoint was trained in {self.modes[0]}; --mode plays it in another."
            raise ValueError(f"{error}{advice * ('modes' in remembered)}") from None
        return self

    def _remembered(self) -> dict[str, Any]:
        """What the team's card fills in. Its announcement and talk count only if its mode is played."""
        told, told_of_talk = self.model_fields_set, self.talk.model_fields_set | {"channel"}
        all_told = told >= {"modes", "announce"} and told_of_talk >= Talk.model_fields.keys()
        card = None if all_told else card_of(self.team)
        if not card or not card.mode or (self.factorial and not MODES[card.mode].messages_per_seat):
            return {}
        if "modes" in told and card.mode not in self.modes:
            return {}
        keys = {"modes": [card.mode], "announce": None if self.factorial else card.announce}
        talk = self.talk.model_copy(update=card.talk.model_dump(exclude=told_of_talk))
        return {key: value for key, value in keys.items() if key not in told} | {"talk": talk}

    def _require_playable(self) -> None:
        if self.partner is not None and any(MODES[mode].one_mind for mode in self.modes):
            raise ValueError("In central one player controls both seats, so it cannot have a partner.")
        self.require_used(self.modes)
        if self.factorial:
            if len(self._chat_modes) != 1 or any(MODES[mode].one_mind for mode in self.modes):
                raise ValueError("The factorial crosses one mode, free-chat or one-message, with no-chat.")
            if self.announce is not None or self.controls != ["none"]:
                raise ValueError("The factorial sets talk and announcement itself; drop announce and control.")

    def alike_for_opponent(self) -> Self:
        """`style` and `sampling` then reach an opponent that is a checkpoint too."""
        if not card_of(self.opponent):
            return self
        own = self.seats.opponent
        extra = self.sampling.get("extra", {}) | own.sampling.get("extra", {})
        sampling = self.sampling | own.sampling | ({"extra": extra} if extra else {})
        seat = own.model_copy(update={"style": self.style | own.style, "sampling": sampling})
        return self.model_copy(update={"seats": self.seats.model_copy(update={"opponent": seat})})

    def as_begun(self, played: Played) -> Self:
        """What this study leaves open is as the stored one has it. The order of its arms is left open too."""
        stored = dict[str, Any](played)
        own = {key: stored[key] for key in ("modes", "controls") if set(stored[key]) == set(getattr(self, key))}
        own["prompt_version"] = self.prompt_version or stored["prompt_version"]
        # Up to release 728f5d1, the opponent had the first of the modes.
        if self.opponent_mode is None and self.foes_mode != stored["opponent_mode"] == stored["modes"][0]:
            own["opponent_mode"] = stored["opponent_mode"]
        study = self.model_copy(update=own)
        if not card_of(self.opponent):
            return study
        # Up to release 728f5d1, `style` and `sampling` reached every opponent.
        alike = study.alike_for_opponent()
        spec = alike.seating.spec("opponent", self.opponent)
        manner = spec.style.model_dump(mode="json") | spec.sampling.model_dump(mode="json")
        return alike if all(stored["opponent"].get(key, value) == value for key, value in manner.items()) else study

    @property
    def foes_mode(self) -> Mode:
        return self.opponent_mode or min(self.modes, key=_BY_TALK.index)

    @property
    def seating(self) -> Seating:
        partner = self.team if self.partner is None else self.partner
        version = self.prompt_version or PROMPT_VERSION
        if "prompt_version" in self.style:
            version = validate(Style, self.style).prompt_version
        return Seating(
            {"first": [Entrant(self.team)], "second": [Entrant(partner)], "opponent": [Entrant(self.opponent)]},
            self.seats_by_place(),
            version,
            self.style,
            self.sampling,
        )

    @property
    def _chat_modes(self) -> set[Mode]:
        return {mode for mode in self.modes if MODES[mode].messages_per_seat}

    @property
    def arms(self) -> list[Arm]:
        """In a factorial: both, talk alone, the announcement alone, neither."""
        if self.factorial:
            modes: list[Mode] = [*self._chat_modes, "no-chat"]
            return [Arm.of(mode, "none", announce) for mode, announce in product(modes, (True, False))]
        crossed = product(self.modes, self.controls)
        return list(dict.fromkeys(Arm.of(mode, control, self.announce) for mode, control in crossed))
