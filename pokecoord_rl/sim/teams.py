"""Where a draw's four teams come from: Showdown's generator, or a user's file."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.files import read_text
from pokecoord_rl.seeds import derive, showdown_seed
from pokecoord_rl.sim.worker import SEATS, Worker

_HEADER = re.compile(r"^===(.*)===$", re.MULTILINE)
_DETAIL = re.compile(r"[-~] ?\S|[A-Za-z ]+: |\w+ Nature$", re.IGNORECASE)


def draw_teams(worker: Worker, seed: int, pool: Sequence[str] = ()) -> list[str]:
    """Packed teams for p1 to p4. A pool of fewer than four teams is dealt with repeats."""
    if not pool:
        return worker.call("draw", seeds=[showdown_seed(seed, "team", seat) for seat in SEATS])
    dealt = random.Random(derive(seed, "teams")).sample(pool, min(len(pool), len(SEATS)))
    return [dealt[n % len(dealt)] for n in range(len(SEATS))]


def read_teams(worker: Worker, path: Path) -> list[str]:
    """The packed teams of a file in Showdown's export format, each under a `=== name ===` header."""
    lines = [" ".join(line.split()) for line in read_text(path).splitlines()]
    first, *rest = _HEADER.split("\n".join(lines))
    named = [("", first)] * bool(first.strip()) + list(zip(rest[::2], rest[1::2], strict=True))
    if not named:
        raise PokecoordError(f"{path} holds no team.")
    teams = []
    for number, (name, text) in enumerate(named, 1):
        parsed = worker.call("parse", text=_one_block_per_pokemon(text))
        if "problem" in parsed:
            label = f" ({name.strip()!r})" if name.strip() else ""
            advice = "" if rest else " Start each team with a line like `=== name ===`."
            raise PokecoordError(f"{path}, team {number}{label}: {parsed['problem']}.{advice}")
        teams.append(parsed["packed"])
    return teams


def _one_block_per_pokemon(text: str) -> str:
    """Pasting adds and drops blank lines, and Showdown takes each for the end of a Pokémon."""
    lines = filter(None, text.split("\n"))
    return "\n".join(line if _DETAIL.match(line) and not _names_a_pokemon(line) else f"\n{line}" for line in lines)


def _names_a_pokemon(line: str) -> bool:
    return line.startswith("Type: Null") or " @ " in line or line.endswith(")")
