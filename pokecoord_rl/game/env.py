"""A battle as a PettingZoo environment: four seats read text and reply with text."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Text
from pettingzoo import AECEnv
from pydantic import Field

from pokecoord_rl.base.config import differences, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.game.any_text import AnyText
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.match import Match
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import MAX_TURNS, Style
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.sim.teams import draw_teams, read_teams
from pokecoord_rl.sim.worker import SEATS, Worker, opening_inputs
from pokecoord_rl.types import Observation, Reply, TeamTurn
from pokecoord_rl.types.position import View, side_of
from pokecoord_rl.types.rules import Mode, Sight, Talk, TeamRules

_REWARDS = {"win": 1.0, "loss": -1.0, "tie": 0.0}


class PromptText(str):
    """A string with the `dtype` that PettingZoo expects of every observation."""

    dtype = np.dtype(str)


class EnvSettings(Style):
    mode: Mode = "free-chat"
    sight: Sight = "full"
    control: Literal["none", "mute"] = "none"
    announce: bool | None = None
    talk: Talk = Talk()
    sides: tuple[Literal[0, 1], ...] = (0, 1)
    """The sides that the five rules above apply to. Another plays under the defaults."""
    max_turns: int = Field(default=MAX_TURNS, ge=1)

    def rules(self, side: int) -> TeamRules:
        own = TeamRules(self.mode, self.sight, self.control, self.announce, self.talk)
        return own if side in self.sides else TeamRules()


@dataclass(frozen=True)
class Snapshot:
    """Plain data: it can be pickled, and restored any number of times in any environment of the same settings."""

    settings: EnvSettings
    seed: int
    input_log: tuple[str, ...]
    states: tuple[TalkState, ...]
    team_turns: tuple[tuple[TeamTurn, ...], ...] = ((), ())
    """The latest closed ones, whose talk a prompt may recall."""


def _no_referee(view: View, commands: Sequence[str]) -> View | None:
    raise PokecoordError("A snapshot cannot be played. Restore it first.")


class BattleEnv(AECEnv):
    """The agents are p1 to p4. Any string is a legal action: an invalid reply is asked again, then falls back."""

    metadata = {"name": "pokecoord_v0", "render_modes": ["ansi"], "is_parallelizable": False}  # noqa: RUF012

    def __init__(self, teams: str | Path | None = None, **settings: Any) -> None:
        super().__init__()
        self.settings = validate(EnvSettings, settings)
        self.render_mode = "ansi"
        self.possible_agents = list(SEATS)
        self.observation_spaces = {seat: AnyText() for seat in SEATS}
        self.action_spaces = {seat: AnyText() for seat in SEATS}
        self._worker = Worker()
        try:
            self._pool = read_teams(self._worker, Path(teams)) if teams else []
        except PokecoordError:
            self.close()
            raise
        self._seed = secrets.randbits(63)
        self._match: Match | None = None

    def observation_space(self, agent: str) -> Text:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Text:
        return self.action_spaces[agent]

    @property
    def battle(self) -> Battle:
        return self._playing.battle

    @property
    def _playing(self) -> Match:
        if self._match is None:
            raise PokecoordError("There is no battle yet. Call reset() first.")
        return self._match

    @property
    def ask(self) -> Observation:
        """The selected agent's observation as data, which is what bots read."""
        return self._state.observe(self._seed)

    @property
    def _state(self) -> TalkState:
        return next(state for state in self._playing.states if state.waiting)

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        """`options["input_log"]` starts from a recorded position instead of a new draw."""
        self._seed = derive("env", self._seed if seed is None else seed)
        inputs = (options or {}).get("input_log") or opening_inputs(
            draw_teams(self._worker, self._seed, self._pool), showdown_seed(self._seed, "luck")
        )
        self._open(inputs)
        self._select()

    def _open(self, inputs: Sequence[str]) -> None:
        if self._match:
            self.battle.sim.close()
        battle = Battle(self._worker, inputs, self.settings.max_turns)
        self._match = Match(battle, [self.settings.rules(side) for side in (0, 1)])
        self.agents = list(SEATS)
        self.rewards, self._cumulative_rewards = dict.fromkeys(SEATS, 0.0), dict.fromkeys(SEATS, 0.0)
        self.terminations, self.truncations = dict.fromkeys(SEATS, False), dict.fromkeys(SEATS, False)
        self._skip_agent_selection = None

    def _select(self) -> None:
        """Plays on until a seat has something to decide, or to the end."""
        battle, match = self.battle, self._playing
        while not battle.ended and not any(state.waiting for state in match.states):
            match.advance()
        self.infos: dict[str, dict[str, Any]] = {seat: {} for seat in SEATS}
        if battle.ended:
            self._finish()
            return
        obs = self.ask
        self._prompt = compose(obs, self.settings)
        self.agent_selection = self._state.mind(obs.view.seat)
        self.infos[self.agent_selection] = {
            "messages": self._prompt.messages(),
            "options": len(obs.view.options),
            "may_speak": obs.may_speak,
        }

    def _finish(self) -> None:
        battle = self.battle
        flags = self.truncations if battle.capped else self.terminations
        for seat in SEATS:
            result = battle.result(side_of(seat))
            flags[seat], self.rewards[seat] = True, _REWARDS[result]
            self.infos[seat] = {"result": result, "hp_margin": battle.margin(side_of(seat))}
        self._accumulate_rewards()
        self.agent_selection = SEATS[0]

    def observe(self, agent: str) -> PromptText:
        """The agent's whole prompt, or nothing if it is not being asked."""
        return PromptText(
            "\n\n".join(
                "You replied: " * (message["role"] == "assistant") + message["content"]
                for message in self.infos.get(agent, {}).get("messages", ())
            )
        )

    def step(self, action: str | None) -> None:
        if self.battle.ended:
            self._was_dead_step(action)
            return
        if not isinstance(action, str):
            raise PokecoordError(f"An action is a reply such as 'CHOOSE 1', not {action!r}.")
        self._state.answer(self.ask, Reply(action, self._prompt))
        self._select()

    def snapshot(self) -> Snapshot:
        inputs = tuple(self.battle.sim.inputs)
        states = tuple(replace(state.copy(), referee=_no_referee) for state in self._playing.states)
        closed = (tuple(t for t in own if t.turn >= self.battle.turn - 1) for own in self._playing.team_turns)
        return Snapshot(self.settings, self._seed, inputs, states, tuple(closed))

    def restore(self, snapshot: Snapshot) -> None:
        if changed := differences(snapshot.settings.model_dump(), self.settings.model_dump()):
            raise PokecoordError(f"The snapshot has other settings: {'; '.join(changed)}.")
        self._seed = snapshot.seed
        self._open(snapshot.input_log)
        self._playing.states = [replace(state.copy(), referee=self.battle.refusal) for state in snapshot.states]
        for closed, kept in zip(self._playing.team_turns, snapshot.team_turns, strict=True):
            closed += kept
        self._select()

    def render(self) -> str:
        """The public log."""
        return "\n".join(self.battle.tracker.lines)

    def close(self) -> None:
        self._worker.close()
