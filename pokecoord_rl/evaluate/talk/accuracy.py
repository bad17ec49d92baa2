"""How often a reader is right, on model-written messages whose meaning was fixed before they were worded."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.talk.acts import AIMED, Act, Reader, Scene, due
from pokecoord_rl.evaluate.talk.annotate import Judge, Message, judge_spec
from pokecoord_rl.evaluate.talk.reader.rules import read_by_rules
from pokecoord_rl.game.state import dex

KNOWN_MESSAGES = Path(__file__).with_name("known_messages.jsonl")
Meaning = set[tuple[str, str | None, str | None]]


class Accuracy(NamedTuple):
    messages: int
    read: int
    right: int
    share_right: float | None
    ci95: list[float] | None


def known_messages(path: Path = KNOWN_MESSAGES) -> dict[Message, Meaning]:
    known: dict[Message, Meaning] = {}
    for entry in map(orjson.loads, path.read_bytes().splitlines()):
        entry |= {key: tuple(map(dex.to_id, entry[key])) for key in ("own", "partners")}
        scene = Scene(*(entry[key] for key in Scene._fields))
        meant = {"plan": entry["plan"], "request": entry["request"], "avoid": entry["avoid"] and (entry["avoid"], None)}
        known[Message(entry["message"], scene)] = {
            (key, dex.to_id(act[0]), act[1]) for key, act in meant.items() if act
        }
    return known


def meaning(acts: Sequence[Act]) -> Meaning:
    """All that the metrics go by: this turn's plan and requests, with their targets."""
    return {
        ("avoid", act.move, None) if act.negated else (act.kind, act.move, _foe_aimed_at(act))
        for act in (*due(acts, "plan"), *due(acts, "request"))
    }


def _foe_aimed_at(act: Act) -> str | None:
    return act.target if act.target in ("left", "right") and dex.move(act.move).target in AIMED else None


def accuracy(
    judge: str | None = None, sampling: Mapping[str, Any] = {}, count: int = 500, concurrency: int = 32
) -> Accuracy:
    """On the first `count` messages."""
    known = dict(list(known_messages().items())[:count])
    read: Reader = read_by_rules
    if judge:
        spec = judge_spec(judge, sampling)
        asked = Judge(spec.identity())
        asked.ask(spec, known, lambda line: None, concurrency, progress=True)
        read = asked.read
    marks = [meaning(acts) == meant for message, meant in known.items() if (acts := read(*message)) is not None]
    share = sum(marks) / len(marks) if marks else None
    return Accuracy(
        len(known), len(marks), sum(marks), share, None if share is None else stats.wilson(share, len(marks))
    )
