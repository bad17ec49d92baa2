"""A study made concrete: its players checked, its teams read, and each battle playable from its key."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.settings import MAX_TURNS, PROMPT_VERSION, Mode, Sight, TeamRules
from pokecoord_rl.players.specs import Roster, Spec, parse_spec
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.rollout.match import Lineup, Match, swapped
from pokecoord_rl.rollout.records import to_record
from pokecoord_rl.sim.install import SHOWDOWN_VERSION
from pokecoord_rl.sim.teams import read_teams
from pokecoord_rl.sim.worker import Worker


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
        texts = study.team, study.team if study.partner is None else study.partner, study.opponent
        team, partner, opponent = (parse_spec(text, study.style, study.sampling) for text in texts)
        if study.teams is None:
            return cls(study, team, partner, opponent, ())
        with Worker() as worker:
            return cls(study, team, partner, opponent, tuple(read_teams(worker, study.teams)))

    @property
    def sight(self) -> Sight:
        return self.study.sight or self.team.sight

    @property
    def opponent_mode(self) -> Mode:
        return self.study.opponent_mode or self.study.modes[0]

    @property
    def only_bots(self) -> bool:
        return all(spec.kind == "bot" for spec in (self.team, self.partner, self.opponent))

    def settings(self) -> dict[str, Any]:
        """All that decides the results, as JSON has it. How fast they come is no part of that."""
        study = self.study
        settings = {
            "team": self.team.identity(),
            "partner": self.partner.identity(),
            "opponent": self.opponent.identity(),
            **study.model_dump(include={"modes", "controls", "announce", "factorial", "battles", "seed", "stream"}),
            "opponent_mode": self.opponent_mode,
            "sight": self.sight,
            "teams": sha256("\n".join(self.pool).encode()).hexdigest()[:16] if self.pool else None,
            "max_turns": MAX_TURNS,
            "prompt_version": PROMPT_VERSION,
            "showdown_version": SHOWDOWN_VERSION,
        }
        try:
            return orjson.loads(orjson.dumps(settings))
        except TypeError as error:
            raise PokecoordError(f"The sampling settings must be plain JSON: {error}.") from None


class Stage:
    """A plan with its players loaded and a simulator to play on."""

    def __init__(self, plan: Plan, roster: Roster, worker: Worker) -> None:
        self._plan, self._worker = plan, worker
        first, second, foe = map(roster.player, (plan.team, plan.partner, plan.opponent))
        self._teams = {
            arm.name: Lineup(first, second, TeamRules(arm.mode, plan.sight, arm.control, arm.announce))
            for arm in plan.study.arms
        }
        # The foes are the same in every arm, or a difference would not be the team's alone.
        self._foes = Lineup(foe, foe, TeamRules(plan.opponent_mode))

    async def play(self, key: Key) -> bytes:
        """The battle's line of `battles.jsonl`."""
        study, team = self._plan.study, self._teams[key.arm]
        draw = Draw(study.stream, study.seed, key.draw, self._plan.pool)
        channel = None
        if team.rules.control == "swap":
            heard = team._replace(rules=replace(team.rules, control="none"))
            channel = swapped((await self._match(replace(draw, stream="donor"), key.side, heard).play()).calls)
        match = self._match(draw, key.side, team)
        match.channel = channel
        return orjson.dumps(to_record(await match.play(), key.draw, key.arm), option=orjson.OPT_APPEND_NEWLINE)

    def _match(self, draw: Draw, side: int, team: Lineup) -> Match:
        battle = Battle(self._worker, draw.inputs(self._worker, side))
        return Match(battle, side, team, self._foes, draw.derive("match", side))
