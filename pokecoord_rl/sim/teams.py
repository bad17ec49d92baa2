"""Where a draw's four teams come from: Showdown's generator, or a user's file."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_text
from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.sim.worker import SEATS, Worker

_HEADER = re.compile(r"^===(.*)===$", re.MULTILINE)
_PACKED = re.compile(r"(?:[^|]*\|){11}.*")
_PER_SEAT = 3
MAX_TEAMS = 10_000
_MAX_TEAM_CHARACTERS = 20_000
_HELD_OUT_ONE_IN = 5


def draw_teams(worker: Worker, seed: int, pool: Sequence[str] = ()) -> list[str]:
    """Packed teams for p1 to p4. A pool that is too small to fill them is dealt with repeats."""
    if not pool:
        return worker.call("draw", seeds=[showdown_seed(seed, "team", seat) for seat in SEATS])
    wanted = _teams_in_a_draw(pool[0])
    picked = random.Random(derive(seed, "teams")).sample(pool, min(len(pool), wanted))
    dealt = [picked[n % len(picked)] for n in range(wanted)]
    if wanted == len(SEATS):
        return dealt
    return ["]".join(side.split("]")[first : first + _PER_SEAT]) for first in (0, _PER_SEAT) for side in dealt]


def _size(packed: str) -> int:
    return packed.count("]") + 1


def _teams_in_a_draw(packed: str) -> int:
    return len(SEATS) * _PER_SEAT // _size(packed)


def team_identity(packed: str) -> str:
    """The same for a team that is listed again, in another order or with other nicknames."""

    def member(name: str, species: str, item: str, ability: str, moves: str, *rest: str) -> str:
        return "|".join([re.sub(r"\W", "", species or name), item, ability, *sorted(moves.split(",")), *rest]).lower()

    return "]".join(sorted(member(*each.split("|")) for each in packed.split("]")))


class Split(NamedTuple):
    training: list[str]
    evaluation: list[str]


def split_teams(pool: Sequence[str], seed: int) -> Split:
    """Sets a fifth aside, and at least a draw's worth. A pool that cannot fill a draw twice is all for training."""
    distinct = sorted(set(map(team_identity, pool)), key=lambda identity: derive(seed, "held out", identity))
    if not pool or len(distinct) < 2 * _teams_in_a_draw(pool[0]):
        return Split(list(pool), [])
    aside = set(distinct[: max(_teams_in_a_draw(pool[0]), len(distinct) // _HELD_OUT_ONE_IN)])
    return Split(*([team for team in pool if (team_identity(team) in aside) == held] for held in (False, True)))


def read_teams(worker: Worker, path: Path) -> list[str]:
    """The packed teams of a file. All have three Pokémon, for a seat, or all have six, for a side."""
    named = list(_team_texts(read_text(path)))
    if not named:
        raise PokecoordError(f"{path} holds no team.")
    if len(named) > MAX_TEAMS:
        raise PokecoordError(f"{path} holds more than the limit of {MAX_TEAMS:,} teams.")
    teams: list[str] = []
    for number, (name, text, compact) in enumerate(named, 1):
        too_long = {"problem": f"it is over the limit of {_MAX_TEAM_CHARACTERS:,} characters, too long for 3 or 6"}
        parsed = too_long if len(text) > _MAX_TEAM_CHARACTERS else worker.call("parse", text=text, compact=compact)
        if "packed" in parsed and teams and _size(parsed["packed"]) != _size(teams[0]):
            parsed = {"problem": f"it has {_size(parsed['packed'])} Pokémon, and the teams before it {_size(teams[0])}"}
        if problem := parsed.get("problem"):
            label = f" ({name[:80]!r})" if name else ""
            advice = " Start each team with a line like `=== name ===`." * (not name and problem.endswith("3 or 6"))
            raise PokecoordError(f"{path}, team {number}{label}: {problem}.{advice}")
        teams.append(parsed["packed"])
    return teams


def _team_texts(file: str) -> Iterator[tuple[str, str, bool]]:
    """Each team's name, its text, and whether that is packed or JSON, which only programs write."""
    first, *rest = _HEADER.split("\n".join(" ".join(line.split()) for line in file.splitlines()))
    for name, text in [("", first)] * bool(first.strip()) + list(zip(rest[::2], rest[1::2], strict=True)):
        lines = list(filter(None, text.split("\n")))
        if lines and all(map(_PACKED.fullmatch, lines)):
            yield from ((name.strip(), line, True) for line in lines)
        else:
            yield name.strip(), text.strip(), bool(re.match(r"\s*\[\s*\{", text))
