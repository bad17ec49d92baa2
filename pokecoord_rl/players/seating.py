"""Who plays, and how. A study and a training run each read their keys into a `Seating`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.plugins import Named
from pokecoord_rl.game.settings import PromptVersion
from pokecoord_rl.players.card import Manner
from pokecoord_rl.players.seats import Place, Seat
from pokecoord_rl.players.specs import Spec, card_of, overridden, parse_spec

SELF = "self"
"""Among a training run's players, the model under training."""
EARLIER = "earlier"
"""Among a training run's players, one of its own checkpoints so far."""
_OWN = (SELF, EARLIER)


class Entrant(NamedTuple):
    player: Named
    weight: float = 1
    """How often it takes its place, relative to the place's other entrants."""


@dataclass(frozen=True)
class Seating:
    entrants: Mapping[Place, Sequence[Entrant]]
    """A study has one for each place, and a training run a mix."""
    seats: Mapping[Place, Seat]
    prompt_version: PromptVersion
    """For players that remember none."""
    style: Mapping[str, Any] = field(default_factory=dict)
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """`style` and `sampling` override what each player but the opponent remembers, and `seats` override them."""

    @property
    def players(self) -> list[Named]:
        return [entrant.player for entrants in self.entrants.values() for entrant in entrants]

    def spec(self, place: Place, player: Named, second_foe: bool = False) -> Spec:
        style, sampling = ({}, {}) if place == "opponent" and card_of(player) else (self.style, self.sampling)
        return parse_spec(
            player, style, sampling, self.seats[place], place == "second" or second_foe, self.prompt_version
        )

    def others(self) -> dict[tuple[Place, Named], Spec]:
        """All but the model under training and its checkpoints, checked and not yet loaded."""
        return {
            (place, player): self.spec(place, player)
            for place, entrants in self.entrants.items()
            for player, _ in entrants
            if player not in _OWN
        }

    def manners(self, trained: Manner) -> dict[Place, Manner]:
        """Of the model under training in each place. A place that it never takes has those of its own seat."""
        manners = {}
        taken = [place for place, entrants in self.entrants.items() if any(player in _OWN for player, _ in entrants)]
        for place in self.entrants:
            seat = self.seats[place if place in taken else taken[0]]
            manner = manners[place] = overridden(trained, self.style, self.sampling, seat)
            if manner.sampling != trained.sampling.model_copy(update={"max_tokens": manner.sampling.max_tokens}):
                raise PokecoordError(
                    f"seats.{place}.sampling: the model under training has one distribution, so of its sampling "
                    "only max_tokens can differ by seat."
                )
        return manners
