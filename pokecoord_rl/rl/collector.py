"""Plays a rank's share of a batch of draws, and turns it into samples with advantages."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import Named, name_of
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.evaluate.puzzles.scoring import read_training_puzzles
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.players.llm import Teammate
from pokecoord_rl.players.player import Player
from pokecoord_rl.players.seating import EARLIER, SELF
from pokecoord_rl.players.seats import Place
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.rl.credit import InProportion, find_rule
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.figures import add_group, add_talk
from pokecoord_rl.rl.group import Group
from pokecoord_rl.rl.rewards import reward_function
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.rl.settings import GameSettings, GroupSettings
from pokecoord_rl.rl.starts import scripted_start
from pokecoord_rl.rl.talk_value import TalkTurn, talk_turns
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup
from pokecoord_rl.rollout.records import to_line
from pokecoord_rl.sim.forks import Playout, Scorer
from pokecoord_rl.sim.teams import read_teams, split_teams
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Call, Comparison, Prompt, Reply
from pokecoord_rl.types.position import SIDES, place_of
from pokecoord_rl.types.rules import TeamRules

_NO_SIGNAL = 1e-9
_LARGEST_ADVANTAGE = 1e15
"""The square of a gradient must still fit in fp32."""
Policy = Mapping[Place, Player]
"""The model under training, as it plays in each place."""


@dataclass(frozen=True)
class WithEarlier:
    """The model under training, and the checkpoint that plays as `earlier` in this batch."""

    now: Model
    earlier: Model

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        return await self.now.complete(prompt, sampling, seed)


class RolloutCollector(ExitStack):
    """Everything that a recipe needs to play, but the policy. Making one checks all of it."""

    def __init__(
        self,
        game: GameSettings,
        settings: GroupSettings,
        scorers: int = 1,
        talk_value: bool = True,
        split_by: int | None = None,
    ) -> None:
        """With the seed `split_by`, the teams that it sets aside for evaluation are not played."""
        super().__init__()
        self._game, self._settings, self._seating = game, settings, game.seating
        self._rule, self._reward = find_rule(settings.credit), reward_function(settings.reward)
        self._own_metrics, self._manners = OwnMetrics(game.metrics), game.manners
        self._specs = self._seating.others()
        puzzles = settings.starts and settings.starts.puzzles
        self._puzzles = read_training_puzzles(Path(puzzles)) if puzzles else []
        value_model = read_value_model(settings.reward.value_model) if settings.reward.value_model else None
        self._playout = Playout(settings.forks.turns, settings.forks.script, value_model)
        judged = self._playout._replace(value_model=value_model or read_value_model())
        self._talk_playout = judged if talk_value else None
        self.worker, self._scorer = self.enter_context(Worker()), self.enter_context(Scorer(scorers))
        teams = read_teams(self.worker, Path(game.teams)) if game.teams else []
        self.pool = tuple(teams if split_by is None else split_teams(teams, split_by).training)
        self._others: dict[tuple[Place, Named], Player] = {}

    def load_players(self) -> None:
        roster = Roster()
        self._others = {key: roster.player(spec) for key, spec in self._specs.items()}

    def group(self, number: int, policy: Policy, earlier: Policy | None = None) -> Group:
        """Until there is a checkpoint, the policy is its own `earlier`."""
        game, settings = self._game, self._settings
        draw, side = Draw("train", game.seed, number, self.pool), number % 2
        rng = random.Random(draw.derive("mix"))

        def pick(place: Place, mix: Mapping[str, float]) -> tuple[str, Player]:
            (name,) = rng.choices(list(mix), list(mix.values()))
            own = earlier if earlier and name == EARLIER else policy
            return name, self._others[place, name] if (place, name) in self._others else own[place]

        against, foe = pick("opponent", game.opponents)
        beside, partner = pick(place := game.partners_place(number), game.partners)
        team = {**policy, place: partner}
        starts = settings.starts if settings.starts and rng.random() < settings.starts.share else None
        if starts is None:
            inputs: Sequence[str] = draw.inputs(self.worker, side)
        elif starts.script:
            inputs = scripted_start(self.worker, draw, side, starts.script, starts.candidates, self._playout)
        else:
            puzzle = rng.choice(self._puzzles)
            inputs, side = puzzle.input_log(self.worker), puzzle.side
        foe_spec = self._specs.get(("opponent", against))
        foe_rules = (foe_spec.rules or TeamRules(game.mode)) if foe_spec else game.rules
        return Group(
            worker=self.worker,
            scorer=self._scorer,
            draw=number,
            inputs=inputs,
            side=side,
            team=Lineup(team["first"], team["second"], game.rules),
            foes=Lineup(foe, foe, foe_rules),
            trained_seats=SIDES[side] if beside == SELF else (SIDES[side][place == "first"],),
            seed=draw.derive("calls"),
            size=settings.num_generations,
            forks=settings.forks,
            playout=self._playout,
            reward=self._reward,
            turns=starts.turns if starts else None,
        )

    def play(self, models: Sequence[Model], steps: range, rank: int = 0, ranks: int = 1) -> list[Experience]:
        """For each of `steps`. A step's draws do not depend on `ranks`.

        `models` are copies of the policy. A group stays with one, so that its prefix cache hits.
        """
        size = self._settings.draws_per_step
        policies = [
            (self._seated(model), self._seated(model.earlier) if isinstance(model, WithEarlier) else None)
            for model in models
        ]
        batch = [Experience(draws=list(range(step * size, (step + 1) * size)[rank::ranks])) for step in steps]
        groups = [(each, self.group(n, *policies[n % len(policies)])) for each in batch for n in each.draws]
        compared, talked = asyncio.run(self._play_groups([group for _, group in groups]))
        for (experience, group), comparisons, turns in zip(groups, compared, talked, strict=True):
            for comparison in filter(None, comparisons):
                self._add_samples(experience, group, comparison)
            add_group(experience, group, self._own_metrics)
            add_talk(experience, turns)
            if self._settings.keep_episodes_mb:
                experience.episodes.append(b"".join(map(to_line, group.episodes)))
        return batch

    def _seated(self, model: Model) -> Policy:
        return {place: Teammate(model, manner.style, manner.sampling) for place, manner in self._manners.items()}

    async def _play_groups(self, groups: Sequence[Group]) -> tuple[list[list[Comparison]], list[list[TalkTurn]]]:
        compared = await together(map(self._rule, groups))
        # The muted calls come last, all at once. Among the rule's calls they would change the sampler's batches,
        # and so its rounding, and so what is trained.
        return compared, await together(talk_turns(group, self._talk_playout) for group in groups)

    def _add_samples(self, experience: Experience, group: Group, comparison: Comparison) -> None:
        scaled_with = comparison.among if isinstance(comparison, InProportion) else comparison
        self._require_numbers(scaled_with)
        equal = _spread(comparison) < _NO_SIGNAL
        experience.add(comparisons=1, equal=equal)
        if equal and self._settings.skip_equal_groups:
            own = (_sample(group, call, 0) for each in comparison for call in each.calls)
            experience.spare = experience.spare or [sample for sample in own if sample]
            return
        scale = 0 if equal else 1 / _spread(scaled_with) if self._settings.scale_rewards else 1
        for credit in comparison:
            for call in credit.calls:
                if sample := _sample(group, call, float(credit.advantage * scale)):
                    experience.samples.append(sample)
                    call.advantage = (call.advantage or 0) + sample.advantage

    def _require_numbers(self, comparison: Comparison) -> None:
        for credit in comparison:
            try:
                usable = abs(credit.advantage) < _LARGEST_ADVANTAGE
            except TypeError:
                usable = False
            if not usable:
                raise PokecoordError(
                    f"The credit rule {name_of(self._settings.credit)} gave the advantage {credit.advantage!r}, so the "
                    f"run has stopped before the update. An advantage is a finite number below {_LARGEST_ADVANTAGE:g}."
                )


def _sample(group: Group, call: Call, advantage: float) -> Sample | None:
    """None unless the model under training made the call."""
    trained = call.seat in group.trained_seats
    return Sample(call.reply.tokens, advantage, place_of(call.seat)) if trained and call.reply.tokens else None


def _spread(comparison: Comparison) -> float:
    return fmean(credit.advantage**2 for credit in comparison) ** 0.5
