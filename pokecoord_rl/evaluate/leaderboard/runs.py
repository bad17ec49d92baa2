"""The finished runs that a board is read from, and the check that they can be pooled."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.leaderboard.pairings import ANCHOR, Pairing, changes, is_on_a_board, named
from pokecoord_rl.evaluate.results import ROLES, ArmResult, Identity, Played
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.types.rules import Talk

_SHARED = ("stream", "seed", "battles", "teams", "sight", "max_turns", "prompt_version", "showdown_version")
_MUTE = "+mute"


class Conditions(TypedDict):
    """What all of a board's runs have in common."""

    arm: str
    opponent_mode: str
    stream: str
    seed: int
    battles: int
    teams: str | None
    sight: str
    max_turns: int
    prompt_version: int
    showdown_version: str
    style: dict[str, object]
    sampling: dict[str, object]
    """Of `style` and `sampling`, the keys that every run set alike."""


class Run(NamedTuple):
    """One arm of a study."""

    home: Path
    pairing: Pairing
    study: Study
    settings: Played
    result: ArmResult

    @property
    def rules(self) -> dict[str, object]:
        arm = self.result["arm"].replace(_MUTE, "")
        # The anchor neither talks nor listens, so its mode changes nothing.
        anchored = self.settings["opponent"]["spec"] == ANCHOR
        opponent_mode = self.result["mode"] if anchored else self.settings["opponent_mode"]
        return {"arm": arm, "opponent_mode": opponent_mode} | {key: self.settings.get(key) for key in _SHARED}


def read_runs(folders: Sequence[Path], mode: str | None) -> list[Run]:
    """In or under `folders`. `mode` picks the arm of runs that have several."""
    found = [sorted(path.parent for path in home.rglob(folder.STUDY)) for home in folders]
    for home, runs in zip(folders, found, strict=True):
        if not runs:
            raise PokecoordError(f"There is no run of `pokecoord eval` in {home}.")
    homes = sorted(set(chain(*found)), key=lambda home: (home.name, home))
    unfinished = [home for home in homes if is_on_a_board(home) and not (home / folder.SUMMARY).is_file()]
    if unfinished:
        print(f"Unfinished, and not counted: {', '.join(home.name for home in unfinished)}.", file=sys.stderr)
    return [run for home in homes if home not in unfinished for run in _arms(home, mode)]


def _arms(home: Path, mode: str | None) -> Iterator[Run]:
    """The arm that is rated, and its muted twin."""
    study, summary = folder.read_study(home)[0], folder.read_summary(home)
    heard = list(dict.fromkeys(result["arm"].replace(_MUTE, "") for result in summary["results"]))
    if (mode not in heard) if mode else len(heard) > 1:
        raise PokecoordError(f"{home} has played {', '.join(heard)}. Pick one of its modes with --mode.")
    if study.talk != Talk():
        raise PokecoordError(f"Ratings need both teams under the same rules, but in {home} the team has its own talk.")
    pairing = named(home, summary["settings"])
    for result in summary["results"]:
        if result["arm"].replace(_MUTE, "") == (mode or heard[0]):
            yield Run(home, pairing._replace(muted=result["control"] == "mute"), study, summary["settings"], result)


def shared_conditions(runs: Sequence[Run]) -> Conditions:
    for run in runs:
        _require_equal(run, runs[0], differences(run.rules, runs[0].rules))
    for run in runs:
        ours = run.rules["arm"], run.settings["sight"]
        theirs = run.rules["opponent_mode"], run.settings.get("opponent_sight", "full")
        if ours != theirs:
            raise PokecoordError(
                f"Ratings need both teams under the same rules, but in {run.home} the team plays {ours[0]} with "
                f"{ours[1]} sight, and the opponent {theirs[0]} with {theirs[1]} sight."
            )
    style, sampling = _common([run.study.style for run in runs]), _common([run.study.sampling for run in runs])
    return cast(Conditions, runs[0].rules | {"style": style, "sampling": sampling})


def _common(settings: Sequence[Mapping[str, object]]) -> dict[str, object]:
    return {key: value for key, value in settings[0].items() if all(own.get(key) == value for own in settings)}


def same_players(runs: Sequence[Run]) -> dict[str, Identity]:
    """One name must mean the same weights and settings everywhere. A checkpoint may have others in the second seat."""
    seen: dict[tuple[str, bool], tuple[Run, Identity]] = {}
    for run in runs:
        for name, role in zip(run.pairing.names, ROLES, strict=True):
            player = run.settings[role]
            has_two_seats = player["spec"].startswith("hf:") or run.result["mode"] == "central"
            earlier, known = seen.setdefault((name, role == "partner" and has_two_seats), (run, player))
            _require_equal(run, earlier, [f"{name}'s {line}" for line in changes(player, known)])
    return {name: seen.get((name, False), seen[name, second])[1] for name, second in sorted(seen)}


def _require_equal(run: Run, other: Run, changed: Sequence[str]) -> None:
    if changed:
        raise PokecoordError(f"{run.home} cannot be pooled with {other.home}: its {'; '.join(changed)}.")
