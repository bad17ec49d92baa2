"""A run as tidy tables: a row for each battle, each call or each message."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import pandas as pd

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.evaluate import metrics
from pokecoord_rl.evaluate.review.messages import MessageWorth, read_worths
from pokecoord_rl.evaluate.review.stored import key_of
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.talk.acts import Act, Kind, Reader, due
from pokecoord_rl.evaluate.talk.annotate import stored_readers
from pokecoord_rl.evaluate.validity import Fallbacks
from pokecoord_rl.report.runs import is_training_run, require_evaluations, seed_and_step
from pokecoord_rl.rl.settings import SELF
from pokecoord_rl.rollout.records import read_episodes, read_records, result_name
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.types import Episode

Table = Literal["battles", "calls", "messages"]
Cells = dict[str, object]
_BATTLE = ("step", "opponent", "arm", "draw", "side", "result")
_PLACE = ("turn", "at", "call", "seat")
_COLUMNS = {
    "battles": (
        *_BATTLE,
        "won",
        "hp_margin",
        "turns",
        "messages",
        "invalid_replies",
        "prompt_tokens",
        "completion_tokens",
    ),
    "calls": (*_BATTLE, *_PLACE, "kind", "move", "target", "tera", "switch_to", "error", "fallback", "message"),
    "messages": (
        *_BATTLE,
        *_PLACE,
        "message",
        "delivered",
        "reader",
        "read",
        *(f"is_{kind}" for kind in get_args(Kind)),
    ),
}
_COLUMNS["battles"] += ("sight", "held_out", "fallbacks", "fallback_share", "opponent_fallback_share")
_COLUMNS["calls"] += ("prompt_tokens", "completion_tokens", "reply")
_COLUMNS["messages"] += ("plan_move", "plan_target", "request_move", "request_target", "avoid_move")
_COLUMNS = {table: (*columns, "seed") for table, columns in _COLUMNS.items()}
_COLUMNS["messages"] += ("worth",)


def sources(path: Path) -> list[tuple[Cells, Path]]:
    """The record files of a study or of a training run's evaluations, each with what its rows have in common."""
    if not is_training_run(path) and not (path / folder.SUMMARY).exists():
        home = path if path.is_dir() else path.parent
        seed = folder.read_study(home)[1]["seed"] if (home / folder.STUDY).is_file() else None
        return [(_seed_and_step(home, seed), path)]
    evaluations = require_evaluations([path])
    mixed = any(each.partner for each in evaluations)
    return [
        (
            _seed_and_step(each.folder, each.summary["settings"]["seed"])
            | {"opponent": each.opponent}
            | ({"partner": each.partner or SELF} if mixed else {}),
            each.folder,
        )
        for each in evaluations
    ]


def _seed_and_step(home: Path, study_seed: int | None) -> Cells:
    return dict(zip(("seed", "step"), seed_and_step(home, study_seed), strict=True))


def what_is_missing(path: Path) -> str:
    """A sentence if `path` holds fewer battles than were asked for. Otherwise nothing."""
    if is_training_run(path):
        run = RunFolder(path)
        evaluated = {each.step for each in run.evaluations()}
        begun = (each.parent for each in sorted(path.glob(f"eval/*/*/{folder.STUDY}")))
        lacking = [f"checkpoint-{step}" for step in run.steps() if step not in evaluated]
        lacking += [str(home.relative_to(path)) for home in begun if not (home / folder.SUMMARY).exists()]
        told = [f"The run in {path} is unfinished, at step {run.last_step}."] * (not run.finished)
        return " ".join(told + [f"Evaluations are missing for {', '.join(lacking)}."] * bool(lacking))
    home = path.parent if path.name == folder.BATTLES else path
    if not (home / folder.STUDY).is_file():
        return ""
    study = folder.read_study(home)[0]
    if (home / folder.SUMMARY).exists():
        finished = folder.read_summary(home)["settings"]["battles"]
        told = [f"The extension to {study.battles:,} battles an arm is unfinished. These are the first {finished:,}."]
        return told[0] * (finished < study.battles)
    held = Counter(record["arm"] for record in read_records(home))
    arms = ", ".join(f"{arm.name} has {held[arm.name]:,} of {study.battles:,} battles" for arm in study.arms)
    advice = "Merge its shards" if folder.shard_folders(home) else "Resume it"
    return f"The study in {home} is unfinished, and the rest are missing: {arms}. {advice} for the whole."


def battle_cells(episode: Episode) -> Cells:
    return {"arm": episode.arm, "draw": episode.draw, "side": episode.side, "result": result_name(episode)}


class Recorded(NamedTuple):
    episode: Episode
    shared: Cells
    """What the rows of its file have in common."""
    held_out: bool | None
    reader: tuple[str, Reader]
    worths: Sequence[MessageWorth]

    def rows(self, table: Table) -> list[Cells]:
        own = {
            "battles": _battles(self.episode, self.held_out),
            "calls": _calls(self.episode),
            "messages": _messages(self.episode, *self.reader, self.worths),
        }
        shared = self.shared | battle_cells(self.episode)
        return [shared | cells for cells in own[table]]


def recorded(path: Path) -> Iterator[Recorded]:
    for shared, source in sources(path):
        home = source if source.is_dir() else source.parent
        held_out = folder.read_held_out(home) if (home / folder.STUDY).is_file() else None
        readers = stored_readers(source)
        # Another file in a study's folder need not hold the study's battles.
        worths = read_worths(home) if source in (home, home / folder.BATTLES) else {}
        for episode in read_episodes(source):
            yield Recorded(episode, shared, held_out, readers(episode.draw), worths.get(key_of(episode), ()))


def as_frame(table: Table, rows: Sequence[Cells]) -> pd.DataFrame:
    columns = list(dict.fromkeys([*_COLUMNS[table], *(rows[0] if rows else ())]))
    frame = pd.DataFrame(rows, columns=columns).convert_dtypes()
    return frame.astype({"worth": "Float64"}) if table == "messages" else frame  # even if all are 0, or unknown


def read_dataframe(path: str | Path, table: Table = "battles") -> pd.DataFrame:
    """Of a study's folder, a `battles.jsonl` or a training run. The tables join on `step` to `side`, and `partner`."""
    if table not in _COLUMNS:
        raise PokecoordError(f"Unknown table {table!r}. {nearest(table, _COLUMNS)}")
    path = Path(path).expanduser()
    rows = [row for each in recorded(path) for row in each.rows(table)]
    if missing := what_is_missing(path):
        warnings.warn(missing, stacklevel=2)
    return as_frame(table, rows)


def _battles(episode: Episode, held_out: bool | None) -> Iterator[Cells]:
    plain = {key: getattr(episode, key) for key in ("hp_margin", "turns", "invalid_replies")}
    tokens = {"prompt_tokens": episode.prompt_tokens, "completion_tokens": episode.completion_tokens}
    own = {f"own_{name}": value for name, value in episode.metrics.items()}
    (fallbacks := Fallbacks()).add(episode)
    validity = {
        "sight": "full" if episode.rules.talk.one_mind else episode.rules.sight,
        "held_out": held_out,
        "fallbacks": sum(call.fallback for call in episode.calls),
        "fallback_share": fallbacks.team_share,
        "opponent_fallback_share": fallbacks.opponent_share,
    }
    yield {"won": episode.result == 1, "messages": len(episode.messages), **plain, **tokens, **validity, **own}


def _calls(episode: Episode) -> Iterator[Cells]:
    for n, call in enumerate(episode.calls):
        option, reply = call.option, call.reply
        cells = {
            key: getattr(call, key)
            for key in ("turn", "at", "seat", "kind", "switch_to", "error", "fallback", "message")
        }
        if option and option.kind == "move":
            cells |= {"move": option.move, "target": option.target, "tera": option.tera}
        yield cells | {
            "call": n,
            "reply": reply.text,
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
        }


def _messages(episode: Episode, reader: str, read: Reader, worths: Sequence[MessageWorth]) -> Iterator[Cells]:
    scenes, worth = dict(metrics.spoken(episode)), {each.call: each.worth for each in worths}
    for n, call in enumerate(episode.calls):
        if not call.message:
            continue
        acts = read(call.message, scenes[call]) if call in scenes else None
        cells = {key: getattr(call, key) for key in ("turn", "at", "seat", "message", "delivered")}
        cells |= {"call": n, "reader": reader, "read": acts is not None, "worth": worth.get(n)}
        if acts is not None:
            cells |= {f"is_{kind}": any(act.kind == kind for act in acts) for kind in get_args(Kind)}
        for act in (*due(acts, "plan"), *due(acts, "request")):
            cells |= _act_cells(act)
        yield cells


def _act_cells(act: Act) -> Cells:
    return {"avoid_move": act.move} if act.negated else {f"{act.kind}_move": act.move, f"{act.kind}_target": act.target}
