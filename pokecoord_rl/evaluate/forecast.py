"""What a study will cost and what it can show, from its real prompts in a few scripted battles. No model is asked."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import HFValidationError
from tokenizers import Tokenizer

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.study.plan import Plan
from pokecoord_rl.evaluate.study.settings import Arm, Study
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import CHARACTERS_PER_TOKEN, compose
from pokecoord_rl.inference.checkpoints import base_of
from pokecoord_rl.inference.model import BACKENDS
from pokecoord_rl.players.bots import max_damage
from pokecoord_rl.players.specs import Spec
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Call, Observation, Reply
from pokecoord_rl.types.rules import TeamRules

_DRAWS = 10
_MESSAGE = (
    "The left foe looks faster than both of us and probably threatens a knockout this turn, so I would like to hit "
    "it with my strongest attack. Could you cover the right foe, or protect if you expect to be the target?"
)
_TOKENS_AROUND_A_MESSAGE = 5


class Cost(NamedTuple):
    calls: float
    prompt_tokens: float
    most_completion_tokens: float


class Forecast(NamedTuple):
    prompt: list[dict[str, str]]
    costs: dict[str, tuple[Cost, Cost]]
    """By arm, for all of its battles: with one message a seat and turn, and with all that are allowed."""
    counted_exactly: bool
    smallest_difference: float


@cache
def _tokenizer(model: str) -> Tokenizer | None:
    """Only one that is already on this machine."""
    base = model if Path(model, "tokenizer.json").is_file() else base_of(model) or model
    try:
        path = f"{base}/tokenizer.json" if Path(base).is_dir() else try_to_load_from_cache(base, "tokenizer.json")
    except HFValidationError:  # a server's own name for a model
        return None
    return Tokenizer.from_file(path) if isinstance(path, str) and Path(path).is_file() else None


def _counter(spec: Spec) -> Callable[[str], float]:
    tokenizer = _tokenizer(spec.name)
    return cache(lambda text: len(tokenizer.encode(text)) if tokenizer else len(text) / CHARACTERS_PER_TOKEN)


@dataclass(frozen=True)
class _StandIn:
    """Chooses as the max-damage bot does, and is charged as its seat's model would be at the most."""

    spec: Spec
    messages: int
    count: Callable[[str], float]

    async def reply(self, obs: Observation) -> Reply:
        text = f"SAY {_MESSAGE}" if obs.may_speak and len(obs.sent) < self.messages else max_damage(obs, "none")
        prompt = compose(obs, self.spec.style)
        if self.spec.kind not in BACKENDS:
            return Reply(text, prompt)
        read = sum(self.count(message["content"]) + _TOKENS_AROUND_A_MESSAGE for message in prompt.messages())
        return Reply(text, prompt, prompt_tokens=round(read), completion_tokens=self.spec.sampling.max_tokens)


def _calls(plan: Plan, worker: Worker, arm: Arm, messages: int) -> list[list[Call]]:
    study = plan.study
    first, second, foe = (_StandIn(spec, messages, _counter(spec)) for spec in (plan.team, plan.partner, plan.opponent))
    team = Lineup(first, second, TeamRules(arm.mode, plan.sight, "none", arm.announce, study.talk))
    foes, battles = Lineup(foe, foe, plan.opponent_rules), []
    for number in range(min(_DRAWS, study.battles // 2)):
        battle = Battle(worker, Draw(study.stream, study.seed, number, plan.pool).inputs(worker, number % 2))
        episode = asyncio.run(play(battle, number % 2, team, foes, number))
        battles.append([*episode.calls, *episode.opponent_calls])
    return battles


def _cost(battles: Sequence[Sequence[Call]], played: int) -> Cost:
    def total(amount: Callable[[Reply], int | None]) -> float:
        return played * fmean(sum(amount(call.reply) or 0 for call in calls) for calls in battles)

    calls = total(lambda reply: bool(reply.prompt_tokens))
    return Cost(calls, total(lambda reply: reply.prompt_tokens), total(lambda reply: reply.completion_tokens))


def forecast(study: Study) -> Forecast:
    plan, costs, prompt = Plan.of(study), {}, list[dict[str, str]]()
    with Worker() as worker:
        for arm in study.arms:
            allowed = TeamRules(arm.mode, changes=study.talk).talk.messages_per_seat
            by_talk = {messages: _calls(plan, worker, arm, messages) for messages in {1, max(1, allowed)}}
            played = study.battles * (2 if arm.control == "swap" else 1)  # with its donor battles
            costs[arm.name] = _cost(by_talk[1], played), _cost(by_talk[max(by_talk)], played)
            prompt = prompt or by_talk[1][0][0].reply.asked.messages()
    models = [spec for spec in (plan.team, plan.partner, plan.opponent) if spec.kind in BACKENDS]
    exact = all(_tokenizer(spec.name) for spec in models)
    return Forecast(prompt, costs, exact, stats.smallest_difference(study.battles, len(study.arms)))
