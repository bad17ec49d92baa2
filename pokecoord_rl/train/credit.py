"""Credit rules. Each plays a group and returns comparisons: lists of credits that were measured against each other."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean

from pokecoord_rl.errors import PokecoordError, nearest
from pokecoord_rl.game.talk import Huddle, lose
from pokecoord_rl.rollout.collector import together
from pokecoord_rl.train.group import Credit, Group, Version
from pokecoord_rl.train.recipe import import_function

Comparison = list[Credit]
Rule = Callable[[Group], Awaitable[list[Comparison]]]


def centred(versions: Sequence[Version]) -> Comparison:
    """Each version's reward against its siblings'. A version counts once, however many calls it has."""
    mean = fmean(version.reward for version in versions)
    return [Credit(version.calls, version.reward - mean) for version in versions]


async def battle(group: Group) -> list[Comparison]:
    """Every call of a battle shares its reward."""
    return [centred(await group.play_battles())]


async def turn(group: Group) -> list[Comparison]:
    """The talk and choices of a turn, against other versions of the same turn."""

    async def branch(huddle: Huddle) -> list[Huddle]:
        return await together(group.decide(huddle, number) for number in range(group.size))

    return [centred(versions) for versions in await group.play_forks(branch)]


async def message(group: Group) -> list[Comparison]:
    """Talk is judged by how its answers go, and an answer against the other answers to the same talk."""
    answers, silence = group.forks.answers, group.forks.against == "silence"
    talked: list[list[int]] = []

    async def branch(huddle: Huddle) -> list[Huddle]:
        muted = huddle.copy()
        muted.courier = lose
        starts = [huddle] * group.size + [muted] * silence
        talks = await together(group.talk(start, "talk", number) for number, start in enumerate(starts))
        talked.append([len(talk.calls) for talk in talks])
        # The nth answers to all the talks share their random numbers, so they differ by what was said.
        return await together(group.decide(talk, "answer", n) for talk in talks for n in range(answers))

    comparisons = []
    for versions, lengths in zip(await group.play_forks(branch), talked, strict=True):
        talks = []
        for number, length in enumerate(lengths):
            own = versions[number * answers : (number + 1) * answers]
            comparisons.append(centred([Version(answer.calls[length:], answer.reward) for answer in own]))
            talks.append(Version(own[0].calls[:length], fmean(answer.reward for answer in own)))
        if any(lengths):
            *heard, unheard = talks
            against_silence = [Credit(talk.calls, talk.reward - unheard.reward) for talk in heard]
            comparisons.append(against_silence if silence else centred(talks))
    return comparisons


RULES: dict[str, Rule] = {"battle": battle, "turn": turn, "message": message}


def find_rule(name: str) -> Rule:
    if ":" in name:
        return import_function(name, "credit")
    if name not in RULES:
        raise PokecoordError(f"Unknown credit {name!r}. {nearest(name, RULES)}")
    return RULES[name]
