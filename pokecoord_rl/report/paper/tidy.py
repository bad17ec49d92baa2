"""A run as tidy tables: a row for each battle, each call or each message."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.evaluate import metrics
from pokecoord_rl.evaluate.study.folder import SUMMARY
from pokecoord_rl.evaluate.talk.acts import Act, Kind, Reader, due
from pokecoord_rl.evaluate.talk.annotate import stored_reader
from pokecoord_rl.report.runs import is_training_run, require_evaluations
from pokecoord_rl.rl.settings import SELF
from pokecoord_rl.rollout.records import read_episodes, result_name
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
_COLUMNS["calls"] += ("prompt_tokens", "completion_tokens", "reply")
_COLUMNS["messages"] += ("plan_move", "plan_target", "request_move", "request_target", "avoid_move")


def sources(path: Path) -> list[tuple[Cells, Path]]:
    """The record files of a study or of a training run's evaluations, each with what its rows have in common."""
    if not is_training_run(path) and not (path / SUMMARY).exists():
        return [({}, path)]
    evaluations = require_evaluations([path])
    mixed = any(each.partner for each in evaluations)
    return [
        (
            {"step": each.step, "opponent": each.opponent} | ({"partner": each.partner or SELF} if mixed else {}),
            each.folder,
        )
        for each in evaluations
    ]


def battle_cells(episode: Episode) -> Cells:
    return {"arm": episode.arm, "draw": episode.draw, "side": episode.side, "result": result_name(episode)}


def read_dataframe(path: str | Path, table: Table = "battles") -> pd.DataFrame:
    """Of a study's folder, a `battles.jsonl` or a training run. The tables join on `step` to `side`, and `partner`."""
    if table not in _COLUMNS:
        raise PokecoordError(f"Unknown table {table!r}. {nearest(table, _COLUMNS)}")
    rows = []
    for shared, source in sources(Path(path).expanduser()):
        name, read = stored_reader(source)
        for episode in read_episodes(source):
            own = _messages(episode, name, read) if table == "messages" else _ROWS[table](episode)
            rows += [shared | battle_cells(episode) | cells for cells in own]
    return pd.DataFrame(
        rows, columns=list(dict.fromkeys([*_COLUMNS[table], *(rows[0] if rows else ())]))
    ).convert_dtypes()


def _battles(episode: Episode) -> Iterator[Cells]:
    plain = {key: getattr(episode, key) for key in ("hp_margin", "turns", "invalid_replies")}
    tokens = {"prompt_tokens": episode.prompt_tokens, "completion_tokens": episode.completion_tokens}
    own = {f"own_{name}": value for name, value in episode.metrics.items()}
    yield {"won": episode.result == 1, "messages": len(episode.messages), **plain, **tokens, **own}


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


def _messages(episode: Episode, reader: str, read: Reader) -> Iterator[Cells]:
    scenes = dict(metrics.spoken(episode))
    for n, call in enumerate(episode.calls):
        if not call.message:
            continue
        acts = read(call.message, scenes[call]) if call in scenes else None
        cells = {key: getattr(call, key) for key in ("turn", "at", "seat", "message", "delivered")}
        cells |= {"call": n, "reader": reader, "read": acts is not None}
        if acts is not None:
            cells |= {f"is_{kind}": any(act.kind == kind for act in acts) for kind in get_args(Kind)}
        for act in (*due(acts, "plan"), *due(acts, "request")):
            cells |= _act_cells(act)
        yield cells


def _act_cells(act: Act) -> Cells:
    return {"avoid_move": act.move} if act.negated else {f"{act.kind}_move": act.move, f"{act.kind}_target": act.target}


_ROWS = {"battles": _battles, "calls": _calls}
