"""A board's folder: the studies under `pairings/`, and the names that their players go by."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import orjson

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.evaluate.results import ROLES, Identity, Played
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.settings import Study

ANCHOR = "bot:max-damage"
LEADERBOARD, PAGE = "leaderboard.json", "leaderboard.html"
PAIRINGS = "pairings"
_NAMES = "names.json"


class Pairing(NamedTuple):
    first: str
    second: str
    opponent: str
    muted: bool = False

    @property
    def names(self) -> tuple[str, str, str]:
        return self.first, self.second, self.opponent

    @property
    def is_rated(self) -> bool:
        """Whether one player has both seats, against another."""
        return self.first == self.second != self.opponent and not self.muted

    @property
    def mirrored(self) -> "Pairing":
        """The same meeting as the opponent played it."""
        return Pairing(self.opponent, self.opponent, self.first) if self.is_rated else self

    def __str__(self) -> str:
        team = " with ".join(dict.fromkeys([self.first, self.second]))
        return f"{team}{', muted,' * self.muted} against {self.opponent}"


class Stored(NamedTuple):
    home: Path
    pairing: Pairing
    study: Study
    settings: Played

    @property
    def finished(self) -> bool:
        return (self.home / folder.SUMMARY).is_file()


def named(home: Path, settings: Played) -> Pairing:
    """A study that no board has named calls each player by its spec."""
    names = _read_names(home.parent).get(home.name) or [settings[role]["spec"] for role in ROLES]
    return Pairing(names[0], names[1], names[2], settings["controls"] == ["mute"])


def is_on_a_board(home: Path) -> bool:
    return home.name in _read_names(home.parent)


def _read_names(pairings: Path) -> dict[str, list[str]]:
    path = pairings / _NAMES
    return read_json(path) if pairings.resolve().name == PAIRINGS and path.is_file() else {}


def write_names(out: Path, pairings: Mapping[Path, Pairing]) -> None:
    (out / PAIRINGS).mkdir(parents=True, exist_ok=True)
    write_json(out / PAIRINGS / _NAMES, {home.name: pairing.names for home, pairing in sorted(pairings.items())})


def read_pairings(out: Path) -> list[Stored]:
    """Fails unless `out` is new, empty or a board's."""
    if out.exists() and not out.is_dir():
        raise PokecoordError(f"{out} is a file, not a folder. Choose another --out.")
    if not (out / PAIRINGS).is_dir() and any(path.name not in (LEADERBOARD, PAGE) for path in out.glob("*")):
        raise PokecoordError(f"{out} is neither empty nor a leaderboard's folder. Choose another --out.")
    homes = sorted(path.parent for path in (out / PAIRINGS).glob(f"*/{folder.STUDY}"))
    studies = {home: folder.read_study(home) for home in homes}
    return [Stored(home, named(home, settings), study, settings) for home, (study, settings) in studies.items()]


def changes(old: Identity, new: Identity) -> list[str]:
    """Weights in a folder are known by their fingerprint, so that the folder can move."""
    moved = {"spec": new["spec"]} if old.get("weights") and new.get("weights") else {}
    return differences({**old, **moved}, dict(new))


def new_folder(out: Path, pairing: Pairing, players: Sequence[Identity]) -> Path:
    a, b, c = (re.sub(r"[^A-Za-z0-9.]+", "-", re.sub(r"^\w+:", "", name))[-30:].strip("-.") for name in pairing.names)
    digest = sha256(orjson.dumps([*pairing, players], option=orjson.OPT_SORT_KEYS)).hexdigest()[:8]
    team = a + f"_with_{b}" * (pairing.first != pairing.second) + "_muted" * pairing.muted
    return out / PAIRINGS / f"{team}_vs_{c}_{digest}"
