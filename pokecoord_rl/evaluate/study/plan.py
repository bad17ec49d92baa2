"""A study made concrete: its players checked, its teams read, and each battle playable from its key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import fingerprint
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.settings import MAX_TURNS
from pokecoord_rl.game.talk import Channel
from pokecoord_rl.inference.model import Model
from pokecoord_rl.players.seats import Seat
from pokecoord_rl.players.specs import Roster, Spec, require_seated
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.loop import Lineup, play, swapped
from pokecoord_rl.rollout.records import to_line
from pokecoord_rl.sim.install import SHOWDOWN_VERSION
from pokecoord_rl.sim.teams import read_teams
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Episode
from pokecoord_rl.types.rules import Mode, Sight, TeamRules


class Key(NamedTuple):
    """Names a battle of a study. Finished records are in this order."""

    draw: int
    side: int
    arm: str


def battle_keys(study: Study) -> Iterator[Key]:
    """Draw by draw, so that the arms of an unfinished run have met the same battles."""
    names = [arm.name for arm in study.arms]
    return (Key(draw, side, name) for draw in range(study.battles // 2) for side in (0, 1) for name in names)


@dataclass(frozen=True)
class Plan:
    study: Study
    team: Spec
    partner: Spec
    opponent: Spec
    pool: tuple[str, ...]

    @classmethod
    def of(cls, study: Study) -> "Plan":
        seating = study.seating
        specs = {place: seating.spec(place, only.player) for place, (only,) in seating.entrants.items()}
        team, partner, opponent = specs["first"], specs["second"], specs["opponent"]
        for place, spec in specs.items():
            if spec.kind == "bot" and getattr(study.seats, place) != Seat():
                raise PokecoordError(f"seats.{place} is set, but {spec} reads no prompt and samples nothing.")
        if (study.system or study.template) and team.kind == partner.kind == "bot":
            raise PokecoordError("A system text or a template is given, but the team's bots read no prompt.")
        OwnMetrics(study.metrics)
        if study.teams is None:
            return cls(study, team, partner, opponent, ())
        with Worker() as worker:
            return cls(study, team, partner, opponent, tuple(read_teams(worker, study.teams)))

    @property
    def sight(self) -> Sight:
        return self.study.sight or self.team.sight

    @property
    def opponent_mode(self) -> Mode:
        return self.study.foes_mode

    @property
    def opponent_rules(self) -> TeamRules:
        """A checkpoint's announcement and talk count only in its own mode."""
        trained = self.opponent.rules
        rules = trained if trained and trained.mode == self.study.opponent_mode else TeamRules(self.opponent_mode)
        return replace(rules, sight=self.study.opponent_sight)

    @property
    def only_built_ins(self) -> bool:
        """Then any process can play it."""
        bots = all(spec.kind == "bot" for spec in (self.team, self.partner, self.opponent))
        return bots and not self.study.metrics and not self.study.talk.channel

    def settings(self, models: Mapping[str, Model] = {}) -> dict[str, Any]:
        """All that decides the results, as JSON has it. How fast they come is no part of that."""
        study, specs = self.study, {"team": self.team, "partner": self.partner, "opponent": self.opponent}
        require_seated(models, specs.values())
        version = study.seating.prompt_version
        marks = {key: fingerprint(model) for key, model in models.items()}
        settings: dict[str, Any] = {}
        for role, spec in specs.items():
            mark = marks.get(spec.supplied(models) or "")
            settings[role] = spec.identity() | ({"supplied": mark} if mark else {})
            if settings[role].get("prompt_version") == version:
                del settings[role]["prompt_version"]
        settings |= {
            **study.model_dump(include={"modes", "controls", "announce", "factorial", "battles", "seed", "stream"}),
            "opponent_mode": self.opponent_mode,
            "sight": self.sight,
            "teams": sha256("\n".join(self.pool).encode()).hexdigest()[:16] if self.pool else None,
            "max_turns": MAX_TURNS,
            "prompt_version": version,
            "showdown_version": SHOWDOWN_VERSION,
        }
        if study.opponent_sight != "full":
            settings["opponent_sight"] = study.opponent_sight
        if talk := study.talk.model_dump(exclude={"channel"}, exclude_none=True):
            settings["talk"] = talk
        settings |= study.code_identity()
        try:
            return orjson.loads(orjson.dumps(settings))
        except TypeError as error:
            raise PokecoordError(f"The sampling settings must be plain JSON: {error}.") from None


class SeatedPlan:
    """A plan with its players loaded and a simulator to play on."""

    def __init__(self, plan: Plan, roster: Roster, worker: Worker) -> None:
        self._plan, self._worker, self._metrics = plan, worker, OwnMetrics(plan.study.metrics)
        first, second, foe = map(roster.player, (plan.team, plan.partner, plan.opponent))
        self.teams = {
            arm.name: Lineup(first, second, TeamRules(arm.mode, plan.sight, arm.control, arm.announce, plan.study.talk))
            for arm in plan.study.arms
        }
        # The foes are the same in every arm, or a difference would not be the team's alone.
        other_foe = foe
        if plan.opponent.rules:
            other_foe = roster.player(plan.study.seating.spec("opponent", plan.study.opponent, second_foe=True))
        self.foes = Lineup(foe, other_foe, plan.opponent_rules)

    async def play(self, key: Key) -> bytes:
        """The battle's line of `battles.jsonl`."""
        study, team = self._plan.study, self.teams[key.arm]
        draw = Draw(study.stream, study.seed, key.draw, self._plan.pool)
        channel = None
        if team.rules.control == "swap":
            heard = replace(team, rules=replace(team.rules, control="none"))
            channel = swapped(await self._episode(replace(draw, stream="donor"), key, heard, None))
        episode = await self._episode(draw, key, team, channel)
        episode.metrics = self._metrics.measure(episode)
        return to_line(episode)

    async def _episode(self, draw: Draw, key: Key, team: Lineup, channel: Channel | None) -> Episode:
        battle, seed = Battle(self._worker, draw.inputs(self._worker, key.side)), draw.derive("match", key.side)
        return await play(battle, key.side, team, self.foes, seed, draw=key.draw, arm=key.arm, channel=channel)
