"""What must stand beside a win rate: its battles, its sight, its draws, and how many of its moves were random."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from pokecoord_rl.types import Call, Episode
from pokecoord_rl.types.position import place_of
from pokecoord_rl.types.rules import Sight

NO_RESULT = "no valid result"
_MOSTLY = 0.5
_TEAM, _OPPONENT = ("first seat", "second seat"), "opponent"
_DRAWS = {True: "held-out draws", False: "draws not held out", None: "a team file, not known to be held out"}


class Validity(TypedDict):
    arm: str
    battles: int
    sight: Sight
    """The arm's own: `central` has full sight in any study."""
    held_out: bool | None
    """Whether training never meets the draws. None for a team file of which nobody has said."""
    fallback_share: float
    opponent_fallback_share: float
    """Both are the share of a team's choices that were made at random, after invalid replies."""
    valid: bool
    """False if most of the choices of either seat, or of the opponent, were random."""


def validity_of(result: Validity) -> Validity:
    """Without the other keys of a larger result."""
    return {
        "arm": result["arm"],
        "battles": result["battles"],
        "sight": result["sight"],
        "held_out": result["held_out"],
        "fallback_share": result["fallback_share"],
        "opponent_fallback_share": result["opponent_fallback_share"],
        "valid": result["valid"],
    }


def is_held_out(settings: Mapping[str, Any], told: bool | None = None) -> bool | None:
    """A small team file gives the same matchups in every stream, so only whoever trained can tell."""
    if settings["stream"] != "eval":
        return False
    return True if told is None and not settings["teams"] else told


class Fallbacks:
    """Counted by seat, since a sound partner would hide a seat that never replies."""

    def __init__(self) -> None:
        self.choices, self.random = Counter[str](), Counter[str]()
        self._causes = Counter[tuple[str, str]]()

    def add(self, episode: Episode) -> None:
        for who, call in _by_player(episode):
            self.choices[who] += call.option is not None
            self.random[who] += call.fallback
            if call.error:
                self._causes[who, call.error] += 1

    def _share(self, *players: str) -> float:
        return sum(self.random[who] for who in players) / max(1, sum(self.choices[who] for who in players))

    @property
    def team_share(self) -> float:
        return self._share(*_TEAM)

    @property
    def opponent_share(self) -> float:
        return self._share(_OPPONENT)

    @property
    def failing(self) -> list[str]:
        return [who for who in (*_TEAM, _OPPONENT) if self._share(who) > _MOSTLY]

    @property
    def commonest_cause(self) -> str:
        """Of the failing players' invalid replies."""
        return next(cause for (who, cause), _ in self._causes.most_common() if who in self.failing)

    def failure(self) -> str:
        shares = " and ".join(f"{self._share(who):.0%} of the {who}'s" for who in self.failing)
        return f"{shares} choices were made at random after invalid replies, most often {self.commonest_cause}"

    def validity(self, arm: str, battles: int, sight: Sight, held_out: bool | None) -> Validity:
        return {
            "arm": arm,
            "battles": battles,
            "sight": sight,
            "held_out": held_out,
            "fallback_share": self.team_share,
            "opponent_fallback_share": self.opponent_share,
            "valid": not self.failing,
        }


def _by_player(episode: Episode) -> Iterator[tuple[str, Call]]:
    yield from ((_TEAM[place_of(call.seat)], call) for call in episode.calls)
    yield from ((_OPPONENT, call) for call in episode.opponent_calls)


def share_text(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def held_out_text(held_out: bool | None) -> str:
    return {True: "yes", False: "no", None: "unknown"}[held_out]


def random_moves(*results: Validity) -> str:
    """Empty if there were none."""
    shares = {
        "the team's": {each["fallback_share"] for each in results},
        "the opponent's": {each["opponent_fallback_share"] for each in results},
    }
    parts = [
        f"{'up to ' * (len(own) > 1)}{share_text(max(own))} of {whose}" for whose, own in shares.items() if any(own)
    ]
    return f"{' and '.join(parts)} moves were random fallbacks" if parts else ""


def conditions(results: Iterable[Validity]) -> str:
    """Such as `200 battles each, blind sight, held-out draws, no random fallbacks`."""
    every = list(results)
    battles = " or ".join(f"{n:,}" for n in sorted({each["battles"] for each in every}))
    apart = [each for each in every if each["arm"] != "central"] or every
    sights = " or ".join(dict.fromkeys(each["sight"] for each in apart))
    central = " (full in central)" * (len(apart) < len(every) and sights != "full")
    draws = " or ".join(dict.fromkeys(_DRAWS[each["held_out"]] for each in every))
    fallbacks = random_moves(*every) or "no random fallbacks"
    return f"{battles} battles{' each' * (len(every) > 1)}, {sights} sight{central}, {draws}, {fallbacks}"
