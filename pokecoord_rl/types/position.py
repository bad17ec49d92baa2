"""What one seat knows of a battle, and the options that it has."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from pokecoord_rl.types.rules import Sight

Target = Literal["left", "right", "partner", "self", "foes", "all", "none"]
SIDES = (("p1", "p3"), ("p2", "p4"))
PARTNER = {"p1": "p3", "p3": "p1", "p2": "p4", "p4": "p2"}
FOE_PLACES: tuple[Target, Target] = ("left", "right")


def side_of(seat: str) -> int:
    return (int(seat[1]) - 1) % 2


def place_of(seat: str) -> int:
    """0 for a team's first seat and 1 for its second."""
    return int(seat in ("p3", "p4"))


class Option(NamedTuple):
    command: str
    kind: Literal["move", "switch", "revive"]
    move: str = ""
    target: Target = "none"
    tera: bool = False
    member: int = 0
    """For a switch or a revival, the Pokémon's place in the seat's team."""


class Pending(NamedTuple):
    """A move that takes effect at the end of a later turn, on whichever Pokémon the seat then has out."""

    move: str
    seat: str
    turn: int


class Pokemon(NamedTuple):
    """None stands for unknown. A foe's stats are estimates, and its HP is out of 100."""

    name: str
    species: str
    level: int
    types: tuple[str, ...]
    hp: int
    max_hp: int
    status: str
    stats: Mapping[str, int]
    moves: tuple[str, ...]
    ability: str | None
    item: str | None
    tera_type: str | None
    terastallized: bool
    active: bool = False
    boosts: Mapping[str, int] = {}
    effects: tuple[str, ...] = ()
    has_acted: bool = False
    last_move: str = ""
    just_guarded: bool = False
    acquired_ability: str | None = None
    """What has replaced its own ability. Empty if that is not known."""
    copied_stats: Mapping[str, int] | None = None
    """If it has transformed, those of its model. The bots go by `stats`, which are at its own level."""

    @property
    def choice_lock(self) -> str:
        """The move to which a Choice item holds it, if that is known."""
        return self.last_move if (self.item or "").startswith("choice") and self.last_move in self.moves else ""

    @property
    def health(self) -> float:
        return self.hp / self.max_hp


class Team(NamedTuple):
    members: tuple[Pokemon, ...]
    left: int
    tera_used: bool
    active: Pokemon | None
    """None while the place is empty."""


class Effect(NamedTuple):
    name: str
    turns_left: tuple[int, ...]
    """Two values if a hidden item decides, none if it does not run out."""
    layers: int


@dataclass(frozen=True, slots=True)
class View:
    seat: str
    sight: Sight
    turn: int
    own: Team
    partner: Team
    foes: Mapping[Target, Team]
    """By place, `left` and `right`, those that the seat can see."""
    present: tuple[Target, ...]
    field: tuple[Effect, ...]
    own_side: tuple[Effect, ...]
    foe_side: tuple[Effect, ...]
    request: Mapping[str, Any]
    """As Showdown sends it."""
    options: tuple[Option, ...]
    first_own: tuple[Pokemon, ...]
    first_partner: tuple[Pokemon, ...]
    """The teams as the battle began; the partner's is empty if it is hidden."""
    log: Sequence[str]
    """The public log. It is raw material for `events`, which hides the foes from a blind seat."""
    recent: int
    """Where the last turn starts in `log`."""
    pending: tuple[Pending, ...] = ()
    derived: dict[str, Any] = dataclasses.field(default_factory=dict, init=False, repr=False, compare=False)
    """Keeps what is dear to work out from the rest, and wanted for each option."""

    @property
    def blind(self) -> bool:
        return not self.foes

    @property
    def guides_partner(self) -> bool:
        return self.sight in ("blind", "split") and not self.blind

    @property
    def hidden_places(self) -> tuple[Target, ...]:
        return tuple(place for place in FOE_PLACES if place not in self.foes)

    def sees(self, seat: str) -> bool:
        return side_of(seat) == side_of(self.seat) or FOE_PLACES[place_of(seat)] in self.foes

    @property
    def me(self) -> Pokemon:
        return self.own.members[0]

    def at(self, target: Target) -> Pokemon | None:
        team = self.partner if target == "partner" else self.foes.get(target)
        return team.active if team else None

    def for_outsiders(self) -> "View":
        """For a user's code. The log names the foes, so a seat that cannot see both has none."""
        return replace(self, log=(), recent=0) if self.hidden_places else self
