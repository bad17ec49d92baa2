"""Plays a rank's share of a batch of draws, and turns it into samples with advantages."""

import asyncio
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from pokecoord_rl.analysis import metrics
from pokecoord_rl.evaluate.puzzles.scoring import read_training_puzzles
from pokecoord_rl.game.settings import TeamRules
from pokecoord_rl.game.state.view import SIDES
from pokecoord_rl.pipeline.recipe import SELF, Recipe
from pokecoord_rl.players.llm import Model, Teammate
from pokecoord_rl.players.player import Player
from pokecoord_rl.players.specs import Roster, parse_spec
from pokecoord_rl.rl.credit import Comparison, find_rule
from pokecoord_rl.rl.group import Group
from pokecoord_rl.rl.rewards import reward_function
from pokecoord_rl.rl.rows import Sample
from pokecoord_rl.rl.starts import scripted_start
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.match import Lineup
from pokecoord_rl.rollout.records import to_record
from pokecoord_rl.sim.forks import Playout, Scorer
from pokecoord_rl.sim.teams import read_teams
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.sim.worker import Worker

_NO_SIGNAL = 1e-9


@dataclass
class Experience:
    """What one rank has for one optimiser step."""

    samples: list[Sample] = field(default_factory=list)
    draws: list[int] = field(default_factory=list)
    counts: Any = field(default_factory=Counter)
    collaboration: Counter[str] = field(default_factory=Counter)


class RolloutCollector(ExitStack):
    """Everything that a recipe needs to play, but the policy. Making one checks all of it."""

    def __init__(self, recipe: Recipe, scorers: int = 1) -> None:
        super().__init__()
        self._recipe = recipe
        self._rule, self._reward = find_rule(recipe.credit), reward_function(recipe.reward)
        self._specs = {name: parse_spec(name) for name in (*recipe.opponents, *recipe.partners) if name != SELF}
        puzzles = recipe.starts and recipe.starts.puzzles
        self._puzzles = read_training_puzzles(Path(puzzles)) if puzzles else []
        value_model = read_value_model(recipe.reward.value_model) if recipe.reward.value_model else None
        self._playout = Playout(recipe.forks.turns, recipe.forks.script, value_model)
        self.worker, self._scorer = self.enter_context(Worker()), self.enter_context(Scorer(scorers))
        self._pool = tuple(read_teams(self.worker, Path(recipe.teams))) if recipe.teams else ()
        self._others: dict[str, Player] = {}

    def load_players(self) -> None:
        roster = Roster()
        self._others = {name: roster.player(spec) for name, spec in self._specs.items()}

    def group(self, number: int, policy: Player) -> Group:
        recipe = self._recipe
        draw, side = Draw("train", recipe.seed, number, self._pool), number % 2
        rng = random.Random(draw.derive("mix"))

        def pick(weights: Mapping[str, float]) -> Player:
            return self._others.get(rng.choices(list(weights), list(weights.values()))[0], policy)

        foe, partner = pick(recipe.opponents), pick(recipe.partners)
        starts = recipe.starts if recipe.starts and rng.random() < recipe.starts.share else None
        if starts is None:
            inputs: Sequence[str] = draw.inputs(self.worker, side)
        elif starts.script:
            inputs = scripted_start(self.worker, draw, side, starts.script, starts.candidates, self._playout)
        else:
            puzzle = rng.choice(self._puzzles)
            inputs, side = puzzle.input_log(self.worker), puzzle.side
        return Group(
            worker=self.worker,
            scorer=self._scorer,
            inputs=inputs,
            side=side,
            team=Lineup(policy, partner, recipe.rules),
            foes=Lineup(foe, foe, recipe.rules if foe is policy else TeamRules(recipe.mode)),
            seed=draw.derive("calls"),
            size=recipe.num_generations,
            forks=recipe.forks,
            playout=self._playout,
            reward=self._reward,
            one_turn=starts is not None,
        )

    def play(self, models: Sequence[Model], first_step: int, rank: int = 0, ranks: int = 1) -> list[Experience]:
        """For each step of the batch that starts at `first_step`. A step's draws do not depend on `ranks`.

        `models` are copies of the policy. A group stays with one, so that its prefix cache hits.
        """
        recipe = self._recipe
        policies = [Teammate(model, recipe.style, recipe.sampling) for model in models]
        steps = range(first_step, first_step + recipe.steps_per_batch)
        numbers = [
            range(step * recipe.draws_per_step, (step + 1) * recipe.draws_per_step)[rank::ranks] for step in steps
        ]
        groups = {number: self.group(number, policies[number % len(policies)]) for own in numbers for number in own}
        comparisons = dict(zip(groups, asyncio.run(together(map(self._rule, groups.values()))), strict=True))
        batch = [Experience(draws=list(own)) for own in numbers]
        for experience in batch:
            for number in experience.draws:
                self._add_samples(experience, groups[number], comparisons[number])
                _add_counts(experience, groups[number], number)
        return batch

    def _add_samples(self, experience: Experience, group: Group, comparisons: Sequence[Comparison]) -> None:
        seats = SIDES[group.side][: 2 if group.team.second is group.team.first else 1]
        for credits in comparisons:
            spread = fmean(credit.advantage**2 for credit in credits) ** 0.5
            equal = spread < _NO_SIGNAL
            experience.counts.update(comparisons=1, equal=equal)
            if equal and self._recipe.skip_equal_groups:
                continue
            scale = 0 if equal else 1 / spread if self._recipe.scale_rewards else 1
            experience.samples += [
                Sample(call.reply.tokens, credit.advantage * scale)
                for credit in credits
                for call in credit.calls
                if call.seat in seats and call.reply.tokens
            ]


def _add_counts(experience: Experience, group: Group, number: int) -> None:
    # Versions share calls. Each version is a fair sample of the policy's play, but a call costs its tokens once.
    calls = [call for version in group.versions for call in version.calls if call.reply.tokens]
    experience.counts.update(
        versions=len(group.versions),
        reward=sum(version.reward for version in group.versions),
        calls=len(calls),
        invalid=sum(call.error is not None for call in calls),
        call_tokens=sum((call.reply.prompt_tokens or 0) + (call.reply.completion_tokens or 0) for call in {*calls}),
        decisions=len(group.leads),
        lead=sum(group.leads),
    )
    for match in [] if group.one_turn else group.matches:
        won = match.battle.result(match.side) == "win"
        experience.counts.update(battles=1, wins=won, margin=match.battle.margin(match.side))
        experience.collaboration.update(metrics.count(to_record(match, number)))


def figures(experiences: Sequence[Experience]) -> dict[str, float | None]:
    """What is logged of a step, over all ranks."""
    counts: Any = Counter()
    collaboration: Counter[str] = Counter()
    for experience in experiences:
        counts.update(experience.counts)
        collaboration.update(experience.collaboration)
    ratios = {
        "reward": ("reward", "versions"),
        "lead_on_script": ("lead", "decisions"),
        "win_rate": ("wins", "battles"),
        "hp_margin": ("margin", "battles"),
        "equal_groups": ("equal", "comparisons"),
        "invalid_reply_rate": ("invalid", "calls"),
    }
    rates = {name: counts[part] / counts[whole] if counts[whole] else None for name, (part, whole) in ratios.items()}
    return rates | {f"collab/{name}": rate for name, rate in metrics.rates(collaboration).items()}
