"""Credit rules. Each plays a group and returns comparisons: lists of credits that were measured against each other.

The mean update of each is the policy's gradient, times (n - 1) for n generations.
"""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.base.plugins import Named, import_function
from pokecoord_rl.game.talk import TalkState, lose
from pokecoord_rl.rl.group import Group
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.types import Branch, Call, Comparison, Credit

Rule = Callable[[Group], Awaitable[list[Comparison]]]
_ANSWER_ATTEMPTS = 16


class InProportion(list[Credit]):
    """A comparison that `scale_rewards` scales together with others, so that their weights keep their proportion."""

    def __init__(self, credits: Comparison, among: Sequence[Comparison]) -> None:
        super().__init__(credits)
        self.among = [credit for comparison in among for credit in comparison]


def centred(branches: Sequence[Branch], weight: float = 1) -> Comparison:
    """Each branch's reward against its siblings'. A branch counts once, however many calls it has."""
    mean = fmean(branch.reward for branch in branches)
    return [Credit(branch.calls, weight * (branch.reward - mean)) for branch in branches]


async def battle(group: Group) -> list[Comparison]:
    """Every call of a battle shares its reward."""
    return [centred(await group.play_battles())]


async def turn(group: Group) -> list[Comparison]:
    """The talk and choices of a turn, against other branches of the same turn."""

    async def branch(state: TalkState) -> list[TalkState]:
        return await together(group.decide(state, number) for number in range(group.size))

    return [centred(branches) for branches in await group.play_forks(branch)]


async def call(group: Group) -> list[Comparison]:
    """Each reply against other replies to the same prompt. The turn is finished alike after each."""

    async def finish(replied: Sequence[TalkState]) -> list[TalkState]:
        def meaning(state: TalkState) -> object:
            last = state.calls[-1]
            return last.reply.text, last.reply.tokens, last.option

        distinct = {meaning(state): state for state in replied}
        endings = await together(group.decide(state, "rest") for state in distinct.values())
        finished = dict(zip(distinct, endings, strict=True))
        branches = [finished[meaning(state)].copy() for state in replied]
        for sibling, state in zip(branches, replied, strict=True):
            sibling.calls[: len(state.calls)] = state.calls
        return branches

    async def branch(state: TalkState) -> list[TalkState]:
        """`size` branches for each call of one way through the turn."""
        if not state.waiting:
            return []
        replied = await together(group.reply(state, number) for number in range(group.size))
        now, later = await together([finish(replied), branch(replied[0])])
        return now + later

    comparisons = []
    for branches in await group.play_forks(branch):
        for place in range(len(branches) // group.size):
            rivals = branches[place * group.size : (place + 1) * group.size]
            comparisons.append(centred([Branch([each.calls[place]], each.reward) for each in rivals]))
    return comparisons


class _Talk(NamedTuple):
    """A turn's messages, and the choice that ended them. Not saying more is the policy's doing too."""

    spoken: TalkState
    ended: TalkState
    answers: list[TalkState]

    @property
    def calls(self) -> list[Call]:
        return self.ended.calls


async def _answered_talk(group: Group, state: TalkState, number: int) -> _Talk:
    ended = spoken = state
    while ended.waiting and not (ended.calls and ended.calls[-1].option):
        spoken, ended = ended, await group.reply(ended, "talk", number)
    # The nth answers to all talks share their random numbers, however long the talks were.
    start = spoken.copy()
    start.seeded_from = len(start.calls)

    async def answer(n: int) -> TalkState:
        """Given that the talk is over, so a reply that would go on talking is drawn again."""
        for attempt in range(_ANSWER_ATTEMPTS):
            chosen = await group.reply(start, "answer", n, attempt)
            if chosen.calls[-1].option:
                return await group.decide(chosen, "answer", n, 0)
        return await group.decide(ended, "answer", n, 0)

    return _Talk(spoken, ended, await together(map(answer, range(group.forks.answers))))


async def message(group: Group) -> list[Comparison]:
    """Talk is judged by how its answers go, and an answer against the other answers to the same talk."""
    answers, silence = group.forks.answers, group.forks.against == "silence"
    # Each talk has its own comparison of answers, which would otherwise outweigh the one comparison of talks.
    answer_weight = (1 if silence else 1 - 1 / group.size) / (answers - 1)
    talked: list[list[_Talk]] = []

    async def branch(state: TalkState) -> list[TalkState]:
        muted = state.copy()
        muted.channel = lose
        starts = [state] * group.size + [muted] * silence
        talked.append(await together(_answered_talk(group, start, n) for n, start in enumerate(starts)))
        return [answer for talk in talked[-1] for answer in talk.answers]

    comparisons: list[Comparison] = []
    for branches, talks in zip(await group.play_forks(branch), talked, strict=True):
        decision = []
        by_talk = [branches[n * answers : (n + 1) * answers] for n in range(len(talks))]
        judged = [Branch(t.calls, fmean(a.reward for a in own)) for t, own in zip(talks, by_talk, strict=True)]
        for talk, own in zip(talks[: group.size], by_talk, strict=False):
            said = len(talk.spoken.calls)
            decision.append(centred([Branch(each.calls[said:], each.reward) for each in own], answer_weight))
        if any(talk.spoken.calls for talk in talks):
            against_silence = [Credit(talk.calls, talk.reward - judged[-1].reward) for talk in judged[:-1]]
            decision.append(against_silence if silence else centred(judged))
            for judged_talk in judged[: group.size]:  # the choice that ended it is in none of its answers
                group.keep(judged_talk)
        comparisons += [InProportion(comparison, decision) for comparison in decision]
    return comparisons


RULES: dict[str, Rule] = {"battle": battle, "turn": turn, "call": call, "message": message}


def find_rule(name: Named) -> Rule:
    if not isinstance(name, str) or ":" in name:
        return import_function(name, "credit")
    if name not in RULES:
        raise PokecoordError(f"Unknown credit {name!r}. {nearest(name, RULES)}")
    return RULES[name]
