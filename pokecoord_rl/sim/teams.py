"""Where a draw's four teams come from: Showdown's generator, or a user's file."""

import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_text
from pokecoord_rl.base.seeds import derive, showdown_seed
from pokecoord_rl.sim.worker import SEATS, Worker

_HEADER = re.compile(r"^===(.*)===$", re.MULTILINE)
_PACKED = re.compile(r"(?:[^|]*\|){11}.*")
_PER_SEAT = 3
MAX_TEAMS = 10_000
_MAX_TEAM_CHARACTERS = 20_000


def draw_teams(worker: Worker, seed: int, pool: Sequence[str] = ()) -> list[str]:
    """Packed teams for p1 to p4. A pool that is too small to fill them is dealt with repeats."""
    if not pool:
        return worker.call("draw", seeds=[showdown_seed(seed, "team", seat) for seat in SEATS])
    wanted = len(SEATS) * _PER_SEAT // _size(pool[0])
    picked = random.Random(derive(seed, "teams")).sample(pool, min(len(pool), wanted))
    dealt = [picked[n % len(picked)] for n in range(wanted)]
    if wanted == len(SEATS):
        return dealt
    return ["]".join(side.split("]")[first : first + _PER_SEAT]) for first in (0, _PER_SEAT) for side in dealt]


def _size(packed: str) -> int:
    return packed.count("]") + 1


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
