"""A task is a battle of a study, and an episode plays it with the study's own loop."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson
import verifiers.v1 as vf
from verifiers.v1.configs.client import TrainClientConfig

from pokecoord_rl.base.config import validate
from pokecoord_rl.evaluate.study.plan import Key, Plan, SeatedPlan
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.evaluate.validity import Fallbacks
from pokecoord_rl.game.settings import Hints, Memory, Wording
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rollout.records import from_record, result_name
from pokecoord_rl.sim.install import find_node, install
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Episode, Prompt, Reply
from pokecoord_rl.types.rules import MODES, Mode, Sight
from pokecoord_verifiers.seat import Exchange, SeatedAgent

_SEATED: ContextVar[Mapping[str, SeatedAgent]] = ContextVar("seated")
_IN_THIS_PROCESS = vf.AgentConfig(runtime=vf.SubprocessConfig())


class BattleData(vf.TaskData):
    draw: int
    side: int


class Battle(vf.Task[BattleData, Exchange, vf.TaskConfig]):
    pass


class BattlesConfig(vf.TasksetConfig):
    battles: int = 100
    """Two for each draw of Pokémon, which is played from both sides."""
    seed: int = 0
    """Picks the draws."""


class Battles(vf.Taskset[Battle, BattlesConfig]):
    def load(self) -> Iterator[Battle]:
        for number in range(self.config.battles):
            draw, side = divmod(number, 2)
            data = BattleData(name=f"draw {draw}, side {side}", draw=draw, side=side)
            yield Battle(data, self.config.task)


class BattleEnvConfig(vf.EnvConfig):
    first: vf.AgentConfig = _IN_THIS_PROCESS
    second: vf.AgentConfig = _IN_THIS_PROCESS
    mode: Mode = "free-chat"
    sight: Sight = "full"
    control: Literal["none", "mute"] = "none"
    opponent: str = "bot:max-damage"
    partner: str | None = None
    """A player of pokecoord's, such as bot:talker, in place of the second agent."""
    teams: Path | None = None
    wording: Wording = "full"
    hints: Hints = "none"
    memory: Memory = "turn"
    stream: Literal["eval", "train"] | None = None
    """Whose draws are played. None is train under a training client, and otherwise eval."""
    seeded: bool = False
    """Sends each call the sampling seed that `pokecoord eval` sends."""
    margin_weight: float = 0.0
    """Adds this much of the HP margin, from -1 to 1, to the reward of 1 for a win."""


@dataclass(frozen=True)
class _AgentIn:
    """A plan is seated once, and each battle has its own agents."""

    seat: str

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await _SEATED.get()[self.seat].complete(prompt, sampling, seed)


class BattleEnv(vf.Env[BattleEnvConfig]):
    def __init__(self, config: BattleEnvConfig) -> None:
        super().__init__(config)
        self._seats = ("first",) if config.partner or MODES[config.mode].one_mind else ("first", "second")
        self._plans = {stream: Plan.of(self._study(stream)) for stream in ("eval", "train")}
        self._roster = Roster(models={f"openai:{seat}-agent": _AgentIn(seat) for seat in self._seats})
        self._begun, self._held = Counter[tuple[str, Key]](), ExitStack()

    def _study(self, stream: str) -> Study:
        """The agents stand in it as served models, and `_roster` answers for them."""
        config, taskset = self.config, self.config.taskset
        team, *second = (f"openai:{seat}-agent@http://verifiers.invalid" for seat in self._seats)
        keys = config.model_dump(include={"sight", "opponent", "teams"}) | {"stream": stream, "seed": taskset.seed}
        keys |= {"team": team, "partner": second[0] if second else config.partner, "system": taskset.system_prompt}
        style = config.model_dump(include={"wording", "hints", "memory"}, exclude_defaults=True)
        return validate(Study, keys | {"modes": [config.mode], "controls": [config.control], "style": style})

    async def start(self) -> None:
        find_node()
        install()
        worker = self._held.enter_context(Worker())
        self._seated = {stream: SeatedPlan(plan, self._roster, worker) for stream, plan in self._plans.items()}

    async def stop(self) -> None:
        self._held.close()

    async def run(self, task: Battle, agents: vf.Agents) -> None:
        trains = any(isinstance(getattr(agents, seat).ctx.client, TrainClientConfig) for seat in self._seats)
        stream = self.config.stream or ("train" if trains else "eval")
        key = Key(task.data.draw, task.data.side, self._plans[stream].study.arms[0].name)
        repeat = self._begun[stream, key] if self.config.seeded else None
        self._begun[stream, key] += 1
        async with AsyncExitStack() as interactions:
            seated = {
                seat: SeatedAgent(
                    await interactions.enter_async_context(getattr(agents, seat).interaction(task)), repeat
                )
                for seat in self._seats
            }
            _SEATED.set(seated)
            episode = from_record(orjson.loads(await self._seated[stream].play(key)))
        for agent in seated.values():
            self._score(agent.interaction.trace, episode, stream)

    def _score(self, trace: vf.Trace, episode: Episode, stream: str) -> None:
        """The team shares one reward."""
        trace.record_reward("win", episode.result == 1)
        trace.record_reward("hp_margin", episode.hp_margin, self.config.margin_weight)
        fallbacks = Fallbacks()
        fallbacks.add(episode)
        counts = {"turns": episode.turns, "messages": len(episode.messages), "invalid_replies": episode.invalid_replies}
        trace.record_metrics({**counts, "fallback_share": fallbacks.team_share})
        trace.info |= {"result": result_name(episode), "stream": stream, "input_log": list(episode.input_log)}
