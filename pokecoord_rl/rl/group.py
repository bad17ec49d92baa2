"""One draw from one side, and the ways in which a credit rule can play it."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.rl.settings import Forks
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.loop import Brancher, Lineup, play
from pokecoord_rl.sim.forks import Fork, Playout, Scorer, Standing
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Branch, Call, Episode, Observation, TeamTurn


class PlayedTurn(NamedTuple):
    """A team turn that a battle went on with."""

    opening: TalkState
    played: TalkState
    foes: Mapping[str, str]
    """Their commands."""


class PlayRecord(NamedTuple):
    """What it takes to play a group's turns again with the same random numbers."""

    asked: dict[Call, Observation]
    battles: list[tuple[Sequence[str], list[PlayedTurn]]]
    """Input logs, each with its turns. Of `play_battles`, only the first battle is here."""


@dataclass
class Group:
    worker: Worker
    scorer: Scorer
    draw: int
    inputs: Sequence[str]
    side: int
    team: Lineup
    foes: Lineup
    trained_seats: Sequence[str]
    seed: int
    size: int
    forks: Forks
    playout: Playout
    reward: Callable[[Episode], float]
    turns: int | None = None
    """How many turns are forked, if it starts in mid-battle and does not go on to the end."""
    episodes: list[Episode] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    """All that was played, for the logs."""
    leads: list[float] = field(default_factory=list)
    """For each forked decision, the branches' mean reward less that of the script's own choices."""

    @cached_property
    def record(self) -> PlayRecord:
        return PlayRecord({}, [])

    async def _play(self, number: int, brancher: Brancher | None = None) -> Episode:
        battle = Battle(self.worker, self.inputs)
        last_turn = battle.turn + self.turns - 1 if self.turns and brancher else math.inf
        seed, teams, turns = derive(self.seed, number), (self.team, self.foes), list[PlayedTurn]()

        async def noted(ours: TalkState, theirs: TalkState) -> TalkState:
            opening = ours.copy()
            played = await (brancher(ours, theirs) if brancher else self._finish(ours, seed))
            if opening.waiting:
                turns.append(PlayedTurn(opening, played, theirs.commands))
            return played

        episode = await play(
            battle, self.side, *teams, seed, draw=self.draw, brancher=noted, until=lambda now: now.turn > last_turn
        )
        if number == 0:
            self.record.battles.append((episode.input_log, turns))
        return episode

    async def _answer(self, state: TalkState, seed: int) -> None:
        obs = state.observe(seed)
        self.record.asked[await self.team.answer(state, seed)] = obs

    async def _finish(self, state: TalkState, seed: int) -> TalkState:
        while state.waiting:
            await self._answer(state, seed)
        return state

    async def play_battles(self) -> list[Branch]:
        """`size` whole battles from the same start."""
        branches = []
        for episode in await together(map(self._play, range(self.size))):
            episode.reward = self.reward(episode)
            branches.append(Branch(episode.calls, episode.reward))
            self.episodes.append(episode)
        self.branches += branches
        return branches

    async def decide(self, state: TalkState, *label: object) -> TalkState:
        """A finished copy of the team turn. Equal labels sample with equal random numbers."""
        return await self._finish(state.copy(), derive(self.seed, *label))

    async def reply(self, state: TalkState, *label: object) -> TalkState:
        """A copy of the team turn that is one call further."""
        further = state.copy()
        await self._answer(further, derive(self.seed, *label))
        return further

    async def talk(self, state: TalkState, *label: object) -> TalkState:
        """A copy of the team turn as it stands when the talk is over and nobody has chosen yet."""
        while state.waiting and state.observe(self.seed).may_speak:
            further = await self.reply(state, *label)
            if further.calls[-1].option:
                break
            state = further
        return state

    async def play_forks(self, branch: Callable[[TalkState], Awaitable[Sequence[TalkState]]]) -> list[list[Branch]]:
        """One battle. At each decision `branch` gives finished team turns, and the battle goes on with the first.

        Each is scored by playing on against the foes' same choices, with the same luck. Only the score comes
        back from a fork, so nothing hidden can reach a prompt.
        """
        forks: list[Fork] = []
        branched: list[Sequence[TalkState]] = []

        async def brancher(ours: TalkState, theirs: TalkState) -> TalkState:
            if not ours.waiting:
                return ours
            branched.append(states := await branch(ours))
            lucks = [showdown_seed(self.seed, "fork", ours.at, n) for n in range(self.forks.lucks)]
            versions = [state.commands | theirs.commands for state in states]
            forks.append(Fork(ours.at, [*versions, theirs.commands], lucks, self.playout))
            return states[0]

        episode = await self._play(0, brancher)
        scores = await self.scorer.score(episode.input_log, forks)
        episode.team_turns = [
            self._scored(episode, [state.team_turn for state in states], standings)
            for states, standings in zip(branched, scores, strict=True)
        ]
        self.episodes.append(episode)
        return [list(team_turn.branches) for team_turn in episode.team_turns]

    def keep(self, branch: Branch) -> None:
        """Saves one that a rule has made up beside the forks of its turn, so that its advantages are on record."""
        episode, at = self.episodes[-1], branch.calls[0].at
        episode.team_turns = [
            each._replace(branches=[*each.branches, branch]) if each.at == at else each for each in episode.team_turns
        ]

    def _scored(self, episode: Episode, tried: Sequence[TeamTurn], standings: Sequence[Sequence[Standing]]) -> TeamTurn:
        """The turn that was played, with its branches. The last of `standings` are those of the script's choices."""

        def mean_reward(team_turn: TeamTurn, by_luck: Sequence[Standing]) -> float:
            fork = replace(
                episode, turns=team_turn.turn, team_turns=[team_turn], opponent_calls=(), input_log=(), log=()
            )
            return fmean(self.reward(replace(fork, **each.seen_from(self.side)._asdict())) for each in by_luck)

        *own, scripted = standings
        branches = [Branch(each.calls, mean_reward(each, by_luck)) for each, by_luck in zip(tried, own, strict=True)]
        self.branches += branches
        script_reward = mean_reward(tried[0]._replace(calls=()), scripted)
        self.leads.append(fmean(branch.reward for branch in branches) - script_reward)
        return tried[0]._replace(branches=branches)
