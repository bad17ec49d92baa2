"""What is logged of the play in a training step."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pokecoord_rl.evaluate import metrics
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.group import Group
from pokecoord_rl.rl.talk_value import TalkTurn

OWN = "own/"
"""What the name of a user's metric starts with."""
_RATIOS = {
    "reward": ("reward", "branches"),
    "lead_on_script": ("lead", "decisions"),
    "talk_value": ("talk_value", "valued_turns"),
    "talk_rate": ("spoken_turns", "talk_turns"),
    "win_rate": ("wins", "battles"),
    "hp_margin": ("margin", "battles"),
    "equal_groups": ("equal", "comparisons"),
    "invalid_reply_rate": ("invalid", "calls"),
}


def add_group(experience: Experience, group: Group, own_metrics: OwnMetrics) -> None:
    # Branches share calls. Each branch is a fair sample of the policy's play, but a call costs its tokens once.
    calls = [call for branch in group.branches for call in branch.calls if call.reply.tokens]
    experience.add(
        branches=len(group.branches),
        reward=sum(branch.reward for branch in group.branches),
        calls=len(calls),
        invalid=sum(call.error is not None for call in calls),
        call_tokens=sum((call.reply.prompt_tokens or 0) + (call.reply.completion_tokens or 0) for call in {*calls}),
        decisions=len(group.leads),
        lead=sum(group.leads),
    )
    for episode in [] if group.turns else group.episodes:
        experience.add(battles=1, wins=episode.result == 1, margin=episode.hp_margin)
        experience.collaboration.update(metrics.count(episode))
        episode.metrics = own_metrics.measure(episode)
        for name, value in episode.metrics.items():
            if value is not None:
                experience.add(**{OWN + name: value, f"battles/{name}": 1})


def add_talk(experience: Experience, turns: Sequence[TalkTurn]) -> None:
    values = [turn.value for turn in turns if turn.value is not None]
    spoken = sum(turn.spoke for turn in turns)
    experience.add(talk_turns=len(turns), spoken_turns=spoken, valued_turns=len(values), talk_value=sum(values))


def figures(experiences: Sequence[Experience], own_names: Iterable[str] = ()) -> dict[str, float | None]:
    """Over all ranks."""
    total, collaboration = Experience(), Counter[str]()
    for experience in experiences:
        total.add(**experience.sums)
        collaboration.update(experience.collaboration)
    ratios, sums = _RATIOS | {OWN + name: (OWN + name, f"battles/{name}") for name in own_names}, total.sums
    rates = {name: sums[part] / sums[whole] if sums[whole] else None for name, (part, whole) in ratios.items()}
    rates |= {f"collab/{name}": rate for name, rate in metrics.rates(collaboration).items()}
    return rates | {name: int(sums[name]) for name in ("talk_turns", "call_tokens")}
