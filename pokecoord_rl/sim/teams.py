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
_MOVE = re.compile(r"[-~*–—•] ?(.+)")
_STAT = re.compile(r"\d+ (hp|atk|def|spa|spd|spe)", re.IGNORECASE)
_LABELS = ("Ability", "Level", "Tera Type", "EVs", "IVs", "Shiny", "Happiness", "Pokeball", "Hidden Power")
_KEYS = {label.lower(): label for label in (*_LABELS, "Dynamax Level", "Gigantamax")}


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
        parsed = _parse(worker, text)
        if "problem" in parsed:
            label = f" ({name.strip()!r})" if name.strip() else ""
            advice = (
                ""
                if rest or "a seat brings" not in parsed["problem"]
                else " Start each team with a line like `=== name ===`."
            )
            raise PokecoordError(f"{path}, team {number}{label}: {parsed['problem']}.{advice}")
        teams.append(parsed["packed"])
    return teams


def _tidied(line: str) -> str | None:
    """The line as Showdown spells it, or None if Showdown would skip all or part of it without a word."""
    if move := _MOVE.fullmatch(line):
        return f"- {move[1]}"
    if line.lower().endswith(" nature"):
        return line.title()
    label, colon, value = (part.strip() for part in line.partition(":"))
    if key := _KEYS.get(label.lower()):
        readable = key not in ("EVs", "IVs") or all(_STAT.fullmatch(stat.strip()) for stat in value.split("/"))
        return f"{key}: {value}" if readable else None
    names_a_pokemon = not colon or label.lower() == "type" or " @ " in line or line.endswith(")")
    # Pasting adds and drops blank lines, and Showdown takes each for the end of a Pokémon.
    return f"\n{line}" if names_a_pokemon else None


def _parse(worker: Worker, text: str) -> dict[str, str]:
    lines = []
    for line in text.split("\n"):
        if line.strip("-"):
            if (tidy := _tidied(line)) is None:
                return {"problem": f"cannot read the line {line[:80]!r}"}
            lines.append(tidy)
    return worker.call("parse", text="\n".join(lines))
