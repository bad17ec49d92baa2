"""What each message was worth: the team's chance of winning after its turn, less that had the message been lost."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from pokecoord_rl.base.progress import progress_bar, working
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.review.decisions import Choices, win_chances
from pokecoord_rl.evaluate.review.stored import Findings, ReviewFile, Scope, Underway
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.listening import plan_to_ask_again
from pokecoord_rl.evaluate.study.plan import Key
from pokecoord_rl.game.prompts.labels import full_name
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.loop import Lineup, commands_at
from pokecoord_rl.rollout.records import FORMAT_VERSION
from pokecoord_rl.rollout.unheard import Unheard, without_each_message
from pokecoord_rl.sim.forks import Scorer
from pokecoord_rl.sim.value import BUILTIN, ValueModel, read_value_model
from pokecoord_rl.sim.worker import Worker, available_cores
from pokecoord_rl.types import Episode

MESSAGE_REVIEW = ReviewFile("message-review.json", "messages")
_VERSION = 1
_LUCKS = 8


class MessageWorth(NamedTuple):
    call: int
    """Its place among the battle's calls."""
    worth: float
    """From -1 to 1. It is 0 if the message never arrived."""
    unheard: dict[str, str]
    """By seat, what would have been chosen without it, where that differs."""


Worths = Mapping[Key, Sequence[MessageWorth]]


class ArmWorth(TypedDict):
    """The figures are None if no message was sent."""

    arm: str
    battles: int
    messages: int
    worth: float | None
    ci95: list[float] | None
    changed_a_choice: float | None


class MessageReview(TypedDict):
    format_version: int
    value_model: str
    reviewer: str
    results: list[ArmWorth]
    battles: list[dict[str, object]]


class Cost(NamedTuple):
    """Of the battles that are left, if each turn goes on for as long as it did. Tokens are None if not counted."""

    battles: int
    messages: int
    calls: int
    prompt_tokens: int | None
    completion_tokens: int | None


def _cost(episodes: Iterable[Episode]) -> Cost:
    battles = messages = 0
    asked: list[tuple[int | None, int | None]] = []
    for episode in episodes:
        battles += 1
        for calls in (team_turn.calls for team_turn in episode.team_turns):
            for later in (calls[n + 1 :] for n, call in enumerate(calls) if call.delivered is not None):
                messages += 1
                asked += [(c.reply.prompt_tokens, c.reply.completion_tokens) for c in later if c.reply.prompt]
    counts = [each[0] for each in asked], [each[1] for each in asked]
    read, written = (None if None in own else sum(filter(None, own)) for own in counts)
    return Cost(battles, messages, len(asked), read, written)


def message_cost(out: str | Path, battles: int | None = None, value_model: str = BUILTIN) -> Cost:
    """What `review_messages` would ask of the team's models."""
    scope, model = Scope.of(out, battles), read_value_model(value_model)
    with folder.sole_writer(scope.out) as held:
        return _cost(Underway(held, MESSAGE_REVIEW, scope, _VERSION, model).remaining())


def review_messages(
    out: str | Path,
    battles: int | None = None,
    value_model: str = BUILTIN,
    overrides: Mapping[str, Any] = {},
    progress: bool = True,
) -> MessageReview:
    """Of each arm's first `battles` battles, or of all. `overrides` are study keys, for a player that has moved."""
    scope, model = Scope.of(out, battles), read_value_model(value_model)
    with folder.sole_writer(scope.out) as held:
        underway = Underway(held, MESSAGE_REVIEW, scope, _VERSION, model)
        if len(underway.done) < scope.battles:
            _review_the_rest(underway, scope, model, overrides, progress)
        entries = underway.entries()
        written: MessageReview = {
            "format_version": FORMAT_VERSION,
            "value_model": model.fitted_on,
            "reviewer": underway.reviewer,
            "results": [_result(arm, scope.draws, _typed(underway.done)) for arm in scope.arms],
            "battles": entries,
        }
        underway.write(written)
    return written


def _review_the_rest(
    underway: Underway, scope: Scope, model: ValueModel, overrides: Mapping[str, Any], progress: bool
) -> None:
    plan, talk = plan_to_ask_again(scope.out, overrides), folder.read_study(scope.out)[0].talk
    specs, roster = (plan.team, plan.partner), Roster(plan.study.concurrency)
    with working("Starting the players", progress):
        first, second = map(roster.player, specs)
    with (
        Worker() as worker,
        Scorer(available_cores()) as scorer,
        progress_bar(scope.battles, len(underway.done), lambda: "battles' messages", progress) as advance,
    ):

        async def review(episode: Episode) -> None:
            team, lost = Lineup(first, second, replace(episode.rules, changes=talk)), list[Unheard]()
            if any(call.delivered is not None for call in episode.calls):
                lost = await without_each_message(worker, episode, team, [spec.style for spec in specs])
            underway.add(episode, [each._asdict() for each in await _worths(scorer, episode, lost, model)])
            advance()

        asyncio.run(collect(underway.remaining(), review, plan.study.concurrency))


async def _worths(scorer: Scorer, episode: Episode, lost: Sequence[Unheard], model: ValueModel) -> list[MessageWorth]:
    """Both versions of a turn meet the same choices of the foes, and the same luck."""
    changed = [each for each in lost if each.unheard.commands != each.heard.commands]
    versions: list[tuple[int, Sequence[Choices]]] = []
    for call, _, unheard in changed:
        played = commands_at(episode.input_log, call.at)
        versions.append((call.at, [played, played | unheard.commands]))
    chances = await win_chances(scorer, episode, versions, model, "judge", _LUCKS) if versions else []
    found = {
        each.call: (round(float(heard - unheard), 4), _other_choices(each))
        for each, (heard, unheard) in zip(changed, chances, strict=True)
    }
    return [MessageWorth(n, *found.get(call, (0.0, {}))) for n, call in enumerate(episode.calls) if call.message]


def _other_choices(lost: Unheard) -> dict[str, str]:
    views, choices, heard = lost.unheard.views, lost.unheard.choices, lost.heard.choices
    return {seat: full_name(views[seat], option) for seat, option in choices.items() if option != heard[seat]}


def _typed(stored: Mapping[Key, Findings]) -> Worths:
    return {key: [MessageWorth(**each) for each in own] for key, own in stored.items()}


def _result(arm: str, draws: int, worths: Worths) -> ArmWorth:
    sums = np.zeros((draws, 3))
    for key, own in sorted(worths.items()):
        for each in own if key.arm == arm else ():
            sums[key.draw] += (1, each.worth, bool(each.unheard))
    sent, worth, changed = sums.T
    estimate = stats.ratio_estimate(worth, sent) if sent.any() else None
    return {
        "arm": arm,
        "battles": 2 * draws,
        "messages": int(sent.sum()),
        "worth": estimate.mean if estimate else None,
        "ci95": estimate.ci95 if estimate else None,
        "changed_a_choice": float(changed.sum() / sent.sum()) if estimate else None,
    }


def read_arm_worths(out: Path) -> list[ArmWorth]:
    return MESSAGE_REVIEW.stored(out)["results"]


def read_worths(out: Path) -> Worths:
    """Nothing if the study's messages have not been reviewed."""
    return _typed(MESSAGE_REVIEW.by_key(MESSAGE_REVIEW.stored(out)["battles"]))
