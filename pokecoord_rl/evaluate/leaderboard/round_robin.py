"""Plays the studies that a leaderboard is read from."""

import re
import sys
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import combinations
from pathlib import Path
from typing import Any

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.leaderboard.board import ANCHOR, LEADERBOARD
from pokecoord_rl.evaluate.leaderboard.suites import suite_settings
from pokecoord_rl.evaluate.study.folder import continued
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.types.rules import MODES

_PAIRINGS = "pairings"


def play_round_robin(
    players: Sequence[str],
    out: Path,
    suite: str,
    settings: Mapping[str, Any] = {},
    *,
    cross_play: bool = True,
    progress: bool = True,
) -> list[Path]:
    """Returns the folders of the runs. Each resumes, so a new player costs only its own pairings.

    `settings` are further study keys, the same for all pairings.
    """
    common = validate(Study, {**settings, **suite_settings(suite), "team": ANCHOR, "sight": "full"})
    texts = {ANCHOR: ANCHOR}
    for text in players:
        name = str(parse_spec(text, common.style, common.sampling))
        if texts.setdefault(name, text.strip()) != text.strip():
            raise PokecoordError(f"Two players are named {name}. Serve them under different names.")
    if len(texts) < 2:
        raise PokecoordError(f"A round robin needs a player besides {ANCHOR}.")
    if out.exists() and not (out / _PAIRINGS).is_dir() and any(p.name != LEADERBOARD for p in out.iterdir()):
        raise PokecoordError(f"{out} is neither empty nor a leaderboard's folder. Choose another --out.")
    for played in sorted((out / _PAIRINGS).glob("*")):
        common = continued(common, played)
    # Sorted, so that the order of the flags decides nothing. The anchor is last, and so always the opponent.
    names = [*sorted(texts.keys() - {ANCHOR}), ANCHOR]
    pairings = [(a, a, b) for a, b in combinations(names, 2)]
    if cross_play and not MODES[common.modes[0]].one_mind:
        pairings += [(a, b, ANCHOR) for a, b in (*combinations(names, 2), (ANCHOR, ANCHOR))]
    folders = [out / _PAIRINGS / _folder_name(*pairing) for pairing in pairings]
    for number, ((first, second, opponent), folder) in enumerate(zip(pairings, folders, strict=True), 1):
        if progress:
            team = first if first == second else f"{first} with {second}"
            print(f"{number}/{len(pairings)} {team} against {opponent}", file=sys.stderr)
        seats = {"team": texts[first], "partner": None if first == second else texts[second]}
        study = common.model_copy(update={**seats, "opponent": texts[opponent]})
        run_study(study.alike_for_opponent(), folder, progress=progress)
    return folders


def _folder_name(first: str, second: str, opponent: str) -> str:
    a, b, c = (
        re.sub(r"[^A-Za-z0-9.]+", "-", name.partition(":")[2])[-30:].strip("-.") for name in (first, second, opponent)
    )
    digest = sha256(repr((first, second, opponent)).encode()).hexdigest()[:8]
    return f"{a}{'' if first == second else f'_with_{b}'}_vs_{c}_{digest}"
