"""Plays a rank's share of a batch of draws, and turns it into samples with advantages."""

import asyncio
import random
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import Named, name_of
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.evaluate.puzzles.scoring import read_training_puzzles
from pokecoord_rl.inference.model import Model, WithEarlier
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
from pokecoord_rl.types import Call, Comparison
from pokecoord_rl.types.position import SIDES, place_of
from pokecoord_rl.types.rules import TeamRules

_NO_SIGNAL = 1e-9
_LARGEST_ADVANTAGE = 1e15
"""The square of a gradient must still fit in fp32."""
Policy = Mapping[Place, Player]
"""The model under training, as it plays in each place."""
PlayDraws = Callable[[Sequence[int]], Sequence[Experience]]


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
        self.cores, self._made_with = scorers, (talk_value, split_by)
        self._others: dict[tuple[Place, Named], Player] = {}

    @property
    def only_built_ins(self) -> bool:
        """Then any process can play for it: it holds no model, and no code of a user's."""
        game, settings = self._game, self._settings
        own_rule = not isinstance(settings.credit, str) or ":" in settings.credit
        own_code = own_rule or settings.reward.function or game.metrics or game.talk.channel
        return not own_code and all(spec.kind == "bot" for spec in self._specs.values())

    def shared_among(self, processes: int) -> Callable[[], "RolloutCollector"]:
        """Makes its like, with a part of its cores. It can be pickled."""
        return partial(RolloutCollector, self._game, self._settings, max(1, self.cores // processes), *self._made_with)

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
        """For each of `steps`. A step's draws do not depend on `ranks`."""
        return self.play_through(partial(self.play_draws, models), steps, rank, ranks)

    def play_through(self, play_draws: PlayDraws, steps: range, rank: int, ranks: int) -> list[Experience]:
        """As `play`, wherever `play_draws` plays them. They are joined in the order of their numbers."""
        size = self._settings.draws_per_step
        by_step = [range(step * size, (step + 1) * size)[rank::ranks] for step in steps]
        played = iter(play_draws([number for numbers in by_step for number in numbers]))
        return [Experience.joined(islice(played, len(numbers))) for numbers in by_step]

    def play_draws(self, models: Sequence[Model], numbers: Sequence[int]) -> list[Experience]:
        """One for each draw. `models` are copies of the policy. A group stays with one, so that its cache hits."""
        policies = [
            (self._seated(model), self._seated(model.earlier) if isinstance(model, WithEarlier) else None)
            for model in models
        ]
        groups = [self.group(number, *policies[number % len(policies)]) for number in numbers]
        played: list[Experience] = []
        asyncio.run(self._play_groups(groups, played))
        return played

    def _experience(self, group: Group, comparisons: Sequence[Comparison], turns: Sequence[TalkTurn]) -> Experience:
        experience = Experience(draws=[group.draw])
        for comparison in filter(None, comparisons):
            self._add_samples(experience, group, comparison)
        add_group(experience, group, self._own_metrics)
        add_talk(experience, turns)
        if self._settings.keep_episodes_mb:
            experience.episodes.append(b"".join(map(to_line, group.episodes)))
        return experience

    def _seated(self, model: Model) -> Policy:
        return {place: Teammate(model, manner.style, manner.sampling) for place, manner in self._manners.items()}

    async def _play_groups(self, groups: Sequence[Group], played: list[Experience]) -> None:
        """It returns nothing, since Python 3.11's `asyncio.run` would write out the `repr` of all of it."""
        compared = await together(map(self._rule, groups))
        # The muted calls come last, all at once. Among the rule's calls they would change the sampler's batches,
        # and so its rounding, and so what is trained.
        talked = await together(talk_turns(group, self._talk_playout) for group in groups)
        played += map(self._experience, groups, compared, talked)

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
