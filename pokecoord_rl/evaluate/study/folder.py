"""A study's folder: whose it is, who may write to it, and what it has finished."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from pokecoord_rl.base.config import differences, validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json, write_json
from pokecoord_rl.base.version import Software, with_this_software
from pokecoord_rl.evaluate.own_metrics import OwnMetrics
from pokecoord_rl.evaluate.results import ROLES, Played, Summary
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.evaluate.validity import Fallbacks, is_held_out
from pokecoord_rl.rollout.records import from_record, read_episodes, read_records
from pokecoord_rl.types.rules import MODES, Sight, Talk

STUDY, BATTLES, SUMMARY, SHARDS = "study.json", "battles.jsonl", "summary.json", "shards"
EXTENSION = "extension.jsonl"
"""Battles beyond those of the finished summary, until there are enough for a new one."""
_WRITER_LOCK, _SETTINGS_LOCK = ".writer.lock", f".{STUDY}.lock"


def require_usable(out: Path) -> None:
    """Fails unless `out` is new, empty or a study's."""
    if out.exists() and not out.is_dir():
        raise PokecoordError(f"{out} is a file, not a folder. Choose another --out.")
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    others = {name for name in names if name != _WRITER_LOCK and not name.startswith(f".{STUDY}.")}
    if others and STUDY not in names:
        raise PokecoordError(f"{out} holds {min(others)}, and is not a study's folder. Choose another --out.")


@contextmanager
def sole_writer(folder: Path) -> Iterator[HeldFolder]:
    """The system lifts the lock when the process ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _WRITER_LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PokecoordError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    try:
        with closing(HeldFolder(folder)) as held:
            yield held
    finally:
        lock.release()


def claim(out: Path, study: Study, settings: Mapping[str, Any], sharded: bool, held_out: bool | None = None) -> None:
    """Records the settings, unless the folder has battles that were played under others.

    Unless it is `sharded`, the caller is the folder's sole writer.
    """
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / _SETTINGS_LOCK):  # the shards of a job array all start at once
        if (out / STUDY).exists():
            old = read_study(out)[1]
            # A run that failed before its first battle, on a mistyped model say, has nothing to protect.
            # A shard cannot tell that from a run that is just starting.
            if sharded or _has_results(out):
                _require_continuation(out, old, settings)
                if old.get("metrics") != settings.get("metrics"):
                    _measure_again(out, OwnMetrics(study.metrics), sharded)
                held_out = read_held_out(out) if held_out is None else held_out
        software = with_this_software(read_software(out) if _has_results(out) else [])
        stored = {"study": study.model_dump(mode="json"), "settings": settings, "software": software}
        write_json(out / STUDY, stored | {"held_out": is_held_out(settings, held_out)})
        if sharded:
            (out / SHARDS).mkdir(exist_ok=True)


def _measure_again(out: Path, metrics: OwnMetrics, sharded: bool) -> None:
    """A metric decides no battle, so one that has changed is computed anew from the records."""
    for home in (out, *shard_folders(out)):
        if not (names := [name for name in (BATTLES, EXTENSION) if (home / name).is_file()]):
            continue
        with sole_writer(home) if sharded or home != out else nullcontext(), closing(HeldFolder(home)) as held:
            for name in names:
                with held.replacing(name) as file:
                    for record in read_records(home / name):
                        record.pop("metrics", None)
                        if values := metrics.measure(from_record(record)):
                            record["metrics"] = values
                        file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


def training_run_of(path: Path) -> Path | None:
    """The run that `path` is an evaluation of, or a part of one. They lie in RUN/eval/checkpoint-N/OPPONENT."""
    home = path.expanduser().resolve()
    folders = (each.parent.parent for each in (home, *home.parents) if each.match("eval/checkpoint-*"))
    return next((run for run in folders if (run / "recipe.json").is_file()), None)


def _has_results(out: Path) -> bool:
    battles = out / BATTLES
    return (out / SHARDS).exists() or (out / SUMMARY).exists() or (battles.exists() and battles.stat().st_size > 0)


def wherever_kept(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Weights in a folder are known by their fingerprint, so that the folder can move."""
    players = {role: settings[role] for role in ROLES if settings[role].get("weights")}
    return {**settings, **{role: player | {"spec": "hf:"} for role, player in players.items()}}


def _require_continuation(out: Path, old: Played, new: Mapping[str, Any]) -> None:
    free = {"battles": old["battles"], "metrics": old.get("metrics")}
    if changed := differences(wherever_kept(old), wherever_kept(new) | free):
        raise PokecoordError(f"{out} holds a run whose {'; '.join(changed)}. Use its settings, or another --out.")
    finished = read_summary(out)["settings"]["battles"] if (out / SUMMARY).exists() else 0
    if new["battles"] < finished:
        raise PokecoordError(
            f"{out} holds a run of {finished} battles, which can be extended but not cut to {new['battles']}."
        )


def read_study(out: Path) -> tuple[Study, Played]:
    """The study as it was last asked for, and its settings."""
    stored = read_json(out / STUDY) if (out / STUDY).is_file() else None
    if not isinstance(stored, dict) or not stored.keys() >= {"study", "settings"}:
        raise PokecoordError(f"{out} is not a folder that `pokecoord eval` wrote: it has no valid {STUDY}.")
    # An older study has no `talk`, and must not take that of a checkpoint which has since come to its team's path.
    keys = {"talk": Talk().model_dump(), **stored["study"], "prompt_version": stored["settings"]["prompt_version"]}
    return validate(Study, keys), stored["settings"]


def continued(study: Study, out: Path) -> Study:
    """A run goes on with the prompt version, the opponent and the order of arms that it began with."""
    if not (out / STUDY).is_file() or not _has_results(out):
        return study
    return study.as_begun(read_study(out)[1])


def read_software(out: Path) -> list[Software]:
    return read_json(out / STUDY).get("software", []) if (out / STUDY).exists() else []


def read_held_out(out: Path) -> bool | None:
    stored = read_json(out / STUDY)
    return is_held_out(stored["settings"], stored.get("held_out"))


def read_finished(out: Path) -> tuple[Study, Played]:
    """The study and the settings of the summary, though more battles may have been asked for since."""
    settings = read_summary(out)["settings"]
    return read_study(out)[0].model_copy(update={"battles": settings["battles"]}), settings


def read_summary(out: Path) -> Summary:
    if not (out / SUMMARY).is_file():
        read_study(out)
        raise PokecoordError(f"The run in {out} is not finished. Resume it, or merge its shards.")
    summary = read_json(out / SUMMARY)
    settings = summary["settings"]
    # Earlier releases wrote no validity, and only the records have the shares of fallbacks.
    for result in [each for each in summary["results"] if "valid" not in each]:
        fallbacks = Fallbacks()
        if result["fallbacks"] or result["opponent_invalid_reply_rate"]:
            fallbacks = _recorded_fallbacks(out.resolve(), (out / SUMMARY).stat().st_mtime_ns)[result["arm"]]
        sight: Sight = "full" if MODES[result["mode"]].one_mind else settings["sight"]
        result |= fallbacks.validity(result["arm"], result["battles"], sight, is_held_out(settings))
    return summary


@lru_cache(maxsize=1024)
def _recorded_fallbacks(out: Path, written: int) -> Mapping[str, Fallbacks]:
    """By arm. `written` tells the summaries of one folder apart."""
    by_arm = defaultdict[str, Fallbacks](Fallbacks)
    for episode in read_episodes(out):
        by_arm[episode.arm].add(episode)
    return by_arm


def shard_folder(out: Path, index: int, count: int) -> Path:
    return out / SHARDS / f"{index}-of-{count}"


def shard_folders(out: Path) -> list[Path]:
    return sorted((out / SHARDS).glob("[0-9]*-of-[0-9]*"))
