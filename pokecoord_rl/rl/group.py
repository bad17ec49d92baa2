"""One draw from one side, and the ways in which a credit rule can play it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.pipeline.recipe import Forks
from pokecoord_rl.rl.rewards import Outcome
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.match import Lineup, Match
from pokecoord_rl.seeds import derive, showdown_seed
from pokecoord_rl.sim.forks import Ending, Fork, Playout, Scorer, Standings
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Call


class Branch(NamedTuple):
    """One way in which a battle or a turn went."""

    calls: Sequence[Call]
    reward: float


class Credit(NamedTuple):
    """Every token that the policy sampled in these calls gets this advantage."""

    calls: Sequence[Call]
    advantage: float


@dataclass
class Group:
    worker: Worker
    scorer: Scorer
    inputs: Sequence[str]
    side: int
    team: Lineup
    foes: Lineup
    seed: int
    size: int
    forks: Forks
    playout: Playout
    reward: Callable[[Outcome], float]
    one_turn: bool = False
    """Forks only the turn at which it starts, as for a puzzle."""
    matches: list[Match] = field(default_factory=list)
    versions: list[Branch] = field(default_factory=list)
    """All that was played, for the logs."""
    leads: list[float] = field(default_factory=list)
    """For each forked decision, the versions' mean reward less that of the script's own choices."""

    def _match(self, number: int) -> Match:
        match = Match(Battle(self.worker, self.inputs), self.side, self.team, self.foes, derive(self.seed, number))
        self.matches.append(match)
        return match

    def _mean_reward(self, calls: Sequence[Call], endings: Iterable[Ending]) -> float:
        invalid = sum(call.error is not None for call in calls)
        tokens = sum(call.reply.completion_tokens or 0 for call in calls)
        messages = tuple(call.message for call in calls if call.message)
        outcomes = (Outcome(result, margin, invalid, tokens, messages, chance) for result, margin, chance in endings)
        return fmean(map(self.reward, outcomes))

    async def play_battles(self) -> list[Branch]:
        """`size` whole battles from the same start."""
        matches = await together(self._match(number).play() for number in range(self.size))
        versions = [Branch(m.calls, self._mean_reward(m.calls, [m.battle.ending(m.side)])) for m in matches]
        self.versions += versions
        return versions

    async def decide(self, state: TalkState, *label: object) -> TalkState:
        """A finished copy of the state. Equal labels sample with equal random numbers."""
        return await self.team.decide(state.copy(), derive(self.seed, *label))

    async def reply(self, state: TalkState, *label: object) -> TalkState:
        """A copy of the state that is one call further."""
        further = state.copy()
        await self.team.answer(further, derive(self.seed, *label))
        return further

    async def talk(self, state: TalkState, *label: object) -> TalkState:
        """A copy of the state as it stands when the talk is over and nobody has chosen yet."""
        while state.waiting and state.observe(self.seed).may_speak:
            further = await self.reply(state, *label)
            if further.calls[-1].option:
                break
            state = further
        return state

    async def play_forks(self, branch: Callable[[TalkState], Awaitable[Sequence[TalkState]]]) -> list[list[Branch]]:
        """One battle. At each decision `branch` gives finished states, and the battle goes on with the first.

        Each is scored by playing on against the foes' same choices, with the same luck. Only the score comes
        back from a fork, so nothing hidden can reach a prompt.
        """
        forks: list[Fork] = []
        branched: list[Sequence[TalkState]] = []

        async def decide(ours: TalkState, theirs: TalkState) -> TalkState:
            if not ours.waiting:
                return ours
            branched.append(states := await branch(ours))
            lucks = [showdown_seed(self.seed, "fork", ours.at, n) for n in range(self.forks.lucks)]
            versions = [state.commands | theirs.commands for state in states]
            forks.append(Fork(ours.at, [*versions, theirs.commands], lucks, self.playout))
            return states[0]

        match = self._match(0)
        await match.play(decide, last_turn=match.battle.turn if self.one_turn else None)
        scores = await self.scorer.score(match.battle.sim.inputs, forks)
        return [self._versions(states, standings) for states, standings in zip(branched, scores, strict=True)]

    def _versions(self, states: Sequence[TalkState], standings: Standings) -> list[Branch]:
        *endings, scripted = ([standing.seen_from(self.side) for standing in by_luck] for by_luck in standings)
        versions = [Branch(h.calls, self._mean_reward(h.calls, own)) for h, own in zip(states, endings, strict=True)]
        self.versions += versions
        self.leads.append(fmean(version.reward for version in versions) - self._mean_reward((), scripted))
        return versions
