"""Plays the studies that a leaderboard is read from."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, permutations
from pathlib import Path

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.leaderboard.pairings import (
    ANCHOR,
    PAIRINGS,
    Pairing,
    Stored,
    changes,
    new_folder,
    read_pairings,
    write_names,
)
from pokecoord_rl.evaluate.leaderboard.settings import Entry, Tournament
from pokecoord_rl.evaluate.leaderboard.suites import suite_settings
from pokecoord_rl.evaluate.results import Identity
from pokecoord_rl.evaluate.study.folder import continued, read_summary, sole_writer
from pokecoord_rl.evaluate.study.plan import Plan
from pokecoord_rl.evaluate.study.run import run_study
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.seats import Seat, Seats
from pokecoord_rl.players.specs import parse_spec
from pokecoord_rl.types.rules import MODES


def play_round_robin(tournament: Tournament, out: Path, progress: bool = True) -> list[Path]:
    """Returns the folders of the runs. Each resumes, so a new player costs only its own pairings."""
    stored, common = read_pairings(out), _common_study(tournament)
    for each in stored:
        common = continued(common, each.home)
    entries = _by_name(tournament.players, common)
    players = {name: _identity(_study(common, entries, Pairing(name, name, ANCHOR))) for name in entries}
    stored = _renamed(stored, entries, players)
    _require_same_board(out, stored, common, players)
    homes = dict(_place(out, pairing, stored, players) for pairing in _pairings(tournament, list(entries)))
    played = []
    with sole_writer(out / PAIRINGS):
        write_names(out, {each.home: each.pairing for each in stored} | {home: own for own, home in homes.items()})
        for number, (pairing, home) in enumerate(homes.items(), 1):
            needless = pairing.muted and not _spoke(homes[pairing._replace(muted=False)])
            if progress:
                note = ": not needed, since no message was sent" * needless
                print(f"{number}/{len(homes)} {pairing}{note}", file=sys.stderr)
            if not needless:
                _play(_study(common, entries, pairing), pairing, home, progress)
                played.append(home)
    return played


def _play(study: Study, pairing: Pairing, home: Path, progress: bool) -> None:
    try:
        run_study(study, home, progress=progress)
    except PokecoordError as error:
        raise PokecoordError(
            f"{pairing}: {error} The board keeps its finished pairings, so you can also mend or drop that player and "
            "keep this --out."
        ) from None


def _common_study(tournament: Tournament) -> Study:
    keys = tournament.model_dump(include={"sight", "style", "sampling", "concurrency", "workers"})
    rules = {"modes": [tournament.mode], "opponent_sight": tournament.sight}
    return validate(Study, {**keys, **rules, **suite_settings(tournament.suite), "team": ANCHOR})


def _by_name(players: Sequence[Entry], common: Study) -> dict[str, Entry]:
    """Sorted, so that the order of the players decides nothing. The anchor is last, and so always the opponent."""
    anchor = Entry(player=ANCHOR)
    entries = {ANCHOR: anchor}
    for entry in players:
        entry = entry.model_copy(update={"player": entry.player.strip()})
        spec = parse_spec(entry.player, common.style, common.sampling, entry.seat)
        name = entry.name or str(spec)
        if spec.kind == "bot" and entry.seat != Seat():
            raise PokecoordError(f"{name} has settings of its own, but a bot reads no prompt and samples nothing.")
        if ANCHOR in (name, str(spec)) and entry != anchor:
            raise PokecoordError(f"{ANCHOR} is on every board, as it is and under that name.")
        if entries.setdefault(name, entry) != entry:
            raise PokecoordError(f"Two players are named {name}. Give each its own `name` in a board file.")
    if len(entries) < 2:
        raise PokecoordError(f"A round robin needs a player besides {ANCHOR}.")
    return {name: entries[name] for name in [*sorted(entries.keys() - {ANCHOR}), ANCHOR]}


def _pairings(tournament: Tournament, names: Sequence[str]) -> Iterator[Pairing]:
    """Each player meets the anchor first, so that a wrong key or a model that cannot play shows before others pay."""
    rules = MODES[tournament.mode]
    yield from (Pairing(name, name, ANCHOR) for name in names[:-1])
    yield from (Pairing(a, a, b) for a, b in combinations(names[:-1], 2))
    if tournament.talk_value and rules.messages_per_seat:
        yield from (Pairing(name, name, ANCHOR, muted=True) for name in names[:-1])
    if tournament.cross_play and not rules.one_mind:
        yield from (Pairing(a, b, ANCHOR) for a, b in (*permutations(names, 2), (ANCHOR, ANCHOR)))


def _study(common: Study, entries: Mapping[str, Entry], pairing: Pairing) -> Study:
    first, second, opponent = seated = [entries[name] for name in pairing.names]
    one_mind = MODES[common.modes[0]].one_mind
    keys = {
        "team": first.player,
        "partner": None if first is second else second.player,
        "opponent": opponent.player,
        "seats": Seats(first=first.seat, second=Seat() if one_mind else second.seat, opponent=opponent.seat),
        "controls": ["mute" if pairing.muted else "none"],
        "concurrency": min(common.concurrency, *(entry.concurrency or common.concurrency for entry in seated)),
    }
    return common.model_copy(update=keys).alike_for_opponent()


def _identity(study: Study) -> Identity:
    return Plan.of(study).settings()["team"]


def _in_first_seats(stored: Stored) -> dict[str, Identity]:
    """A checkpoint may remember other settings for the second seat."""
    return {stored.pairing.first: stored.settings["team"], stored.pairing.opponent: stored.settings["opponent"]}


def _renamed(stored: Sequence[Stored], entries: Mapping[str, Entry], players: Mapping[str, Identity]) -> list[Stored]:
    """A new name takes over the pairings of one that is gone, if both are the same player at the same address."""
    known = {name for each in stored if each.finished for name in each.pairing.names}
    new: dict[str, str] = {}
    for each in stored:
        old, identity = each.pairing.first, each.settings["team"]
        for name, entry in entries.items():
            is_free = old not in entries and old not in new and name not in known and name not in new.values()
            if is_free and entry.player == each.study.team and not changes(identity, players[name]):
                new[old] = name
    return [
        each._replace(
            pairing=Pairing._make([*(new.get(name, name) for name in each.pairing.names), each.pairing.muted])
        )
        for each in stored
    ]


def _require_same_board(out: Path, stored: Sequence[Stored], common: Study, players: Mapping[str, Identity]) -> None:
    """Before any battle is paid for that could not be pooled with the finished ones."""
    for each in (each for each in stored if each.finished):
        mode, sight = each.settings["modes"][0], each.settings["sight"]
        if (mode, sight) != (common.modes[0], common.sight):
            raise PokecoordError(f"{out} holds a board in {mode} with {sight} sight. Use those, or another --out.")
        if (battles := read_summary(each.home)["settings"]["battles"]) > common.battles:
            raise PokecoordError(
                f"{out} holds a board of {battles} battles a pairing, which can be extended but not cut to "
                f"{common.battles}. Use its suite, or another --out."
            )
        for name, identity in _in_first_seats(each).items():
            if name in players and (changed := changes(identity, players[name])):
                raise PokecoordError(
                    f"{out} holds battles of {name}, whose {'; '.join(changed)}. Use those settings, or give the "
                    "changed player another `name`, or use another --out."
                )


def _place(
    out: Path, pairing: Pairing, stored: Sequence[Stored], players: Mapping[str, Identity]
) -> tuple[Pairing, Path]:
    """An unfinished pairing is left as it is if one of its players has been mended since."""
    for each in sorted(stored, key=lambda each: not each.finished):
        if each.pairing in (pairing, pairing.mirrored):
            seated = _in_first_seats(each)
            if each.pairing.second != each.pairing.first and not each.finished:
                seated[each.pairing.second] = each.settings["partner"]
            if not any(changes(identity, players[name]) for name, identity in seated.items()):
                return each.pairing, each.home
    return pairing, new_folder(out, pairing, [players[name] for name in pairing.names])


def _spoke(heard: Path) -> bool:
    return bool(read_summary(heard)["results"][0]["metrics"]["messages_per_turn"])
