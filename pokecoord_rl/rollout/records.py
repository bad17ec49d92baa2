"""A battle as one line of `battles.jsonl`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.rollout.match import Match
from pokecoord_rl.types import Call, Reply

FORMAT_VERSION = 1
Record = dict[str, Any]


def token_total(calls: Sequence[Call], kind: str) -> int | None:
    """None if any call's count is unknown."""
    counts = [getattr(call.reply, kind) for call in calls]
    return None if None in counts else sum(counts)


def _call_records(calls: Sequence[Call]) -> list[Record]:
    """Keys without a value are left out. A prompt is its `system`, the calls in `context`, then `prompt`."""
    places = {call.reply: n for n, call in enumerate(calls)}
    systems: dict[str, str] = {}
    records = []
    for call in calls:
        reply, option = call.reply, call.option
        record: Record = {"at": call.at, "turn": call.turn, "seat": call.seat, "kind": call.kind, "reply": reply.text}
        if call.kind == "say":
            record |= {"message": call.message, "delivered": call.delivered, "moves": call.moves}
        if option:
            record |= {"command": option.command, "moves": call.moves}
            if option.kind == "move":
                record |= {"move": option.move, "target": option.target, "tera": option.tera}
            else:
                record["switch_to"] = call.switch_to
        if call.error:
            record |= {"error": call.error, "fallback": call.fallback}
        if reply.prompt:
            if systems.get(call.seat) != reply.prompt.system:
                record["system"] = systems[call.seat] = reply.prompt.system
            record |= _model_call(reply, places)
        records.append(record)
    return records


def _model_call(reply: Reply, places: dict[Reply, int]) -> Record:
    earlier = reply.asked.earlier
    record: Record = {
        # A reply that was shortened to fit the budget is no longer one of the calls.
        "context": [places.get(r, {"prompt": r.asked.user, "reply": r.text}) for r in earlier],
        "prompt": reply.asked.user,
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": reply.completion_tokens,
    }
    if reply.reasoning:
        record["reasoning"] = reply.reasoning
    if tokens := reply.tokens:
        last = earlier[-1].tokens if earlier else None
        known = last.prompt + last.completion if last else ()
        kept = len(known) if tokens.prompt[: len(known)] == known else 0
        # `prompt_ids` follow the first `kept_ids` ids of the last call in the context.
        record |= {"kept_ids": kept, "prompt_ids": tokens.prompt[kept:], "completion_ids": tokens.completion}
        record["logprobs"] = [round(logprob, 5) for logprob in tokens.logprobs]
    return record


def to_record(match: Match, draw: int, arm: str | None = None) -> Record:
    battle, rules = match.battle, match.team.rules
    return {
        "format_version": FORMAT_VERSION,
        "draw": draw,
        "side": match.side,
        "mode": rules.mode,
        "arm": arm or rules.mode,
        "sight": rules.sight,
        "control": rules.control,
        "announce": rules.announces,
        "seed": str(match.seed),  # 63 bits do not survive a JSON reader that uses doubles
        "result": battle.result(match.side),
        "hp_margin": round(battle.margin(match.side), 6),
        "turns": battle.turn,
        "prompt_tokens": token_total(match.calls, "prompt_tokens"),
        "completion_tokens": token_total(match.calls, "completion_tokens"),
        "calls": _call_records(match.calls),
        "opponent_calls": _call_records([c for c in match.foe_calls if c.reply.prompt or c.kind == "say"]),
        "input_log": battle.sim.inputs,
        "log": battle.sim.log,
    }


def shown(calls: Sequence[Record], n: int) -> list[dict[str, str]]:
    """The messages that the model read in call `n`."""
    call = calls[n]
    turns = [("system", next(c["system"] for c in calls[n::-1] if c["seat"] == call["seat"] and "system" in c))]
    for earlier in (calls[entry] if isinstance(entry, int) else entry for entry in call["context"]):
        turns += [("user", earlier["prompt"]), ("assistant", earlier["reply"])]
    return [{"role": role, "content": content} for role, content in (*turns, ("user", call["prompt"]))]


def read_records(path: str | Path) -> Iterator[Record]:
    """The battles of a run folder or of a `battles.jsonl`. A last line torn by a kill is passed over."""
    path = Path(path)
    path = path / "battles.jsonl" if path.is_dir() else path
    if not path.is_file():
        raise PokecoordError(f"There are no battle records at {path}.")
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = orjson.loads(line)
                version = record["format_version"]
            except (orjson.JSONDecodeError, KeyError, TypeError):
                if not line.endswith(b"\n"):
                    return
                raise PokecoordError(f"{path}, line {number}, is not a battle record.") from None
            if version != FORMAT_VERSION:
                raise PokecoordError(f"{path} has format version {version}; update pokecoord-rl to read it.")
            yield record
