"""An episode as one line of `battles.jsonl`, and back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import bounded_lines
from pokecoord_rl.types import Branch, Call, Episode, Fault, Prompt, Reply, TeamTurn, Tokens
from pokecoord_rl.types.position import Option
from pokecoord_rl.types.rules import Talk, TeamRules

FORMAT_VERSION = 1
Record = dict[str, Any]
_RESULTS = {1: "win", 0: "tie", -1: "loss"}
_UNFINISHED = "unfinished"
_PLAIN_KEYS = ("at", "turn", "seat", "kind", "message", "delivered", "lost", "switch_to", "error", "fallback")
MAX_LINE_BYTES = 200_000_000


def result_name(episode: Episode) -> str:
    return _RESULTS[episode.result] if episode.finished else _UNFINISHED


def _call_records(calls: Sequence[Call], with_prompts: bool = True) -> list[Record]:
    """Keys without a value are left out. A prompt is its `system`, the calls in `context`, then `prompt`."""
    places: dict[Reply, int] = {}
    systems: dict[str, str] = {}
    records = []
    for call in calls:
        reply, option = call.reply, call.option
        record: Record = {"at": call.at, "turn": call.turn, "seat": call.seat, "kind": call.kind, "reply": reply.text}
        said = {"message": call.message, "delivered": call.delivered, "moves": call.moves}
        if call.kind == "say":
            record |= said
        elif call.message:  # an entry of its own, since readers look for messages by their kind
            records.append(record | {"kind": "say", **said, "with_choice": True})
        if call.lost:
            record["lost"] = call.lost
        if option:
            record |= {"command": option.command, "moves": call.moves}
            if option.kind == "move":
                record |= {"move": option.move, "target": option.target, "tera": option.tera}
            else:
                record["switch_to"] = call.switch_to
        if call.error:
            record |= {"error": call.error, "fallback": call.fallback}
        if reply.fault:
            record["error_detail"] = reply.fault.detail
        if call.advantage is not None:
            record["advantage"] = call.advantage
        if reply.prompt and with_prompts:
            if systems.get(call.seat) != reply.prompt.system:
                record["system"] = systems[call.seat] = reply.prompt.system
            record |= _model_call(reply, places)
        places[reply] = len(records)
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
    if reply.unasked_thinking:
        record["unasked_thinking"] = True
    if tokens := reply.tokens:
        last = earlier[-1].tokens if earlier else None
        known = last.prompt + last.completion if last else ()
        kept = len(known) if tokens.prompt[: len(known)] == known else 0
        # `prompt_ids` follow the first `kept_ids` ids of the last call in the context.
        record |= {"kept_ids": kept, "prompt_ids": tokens.prompt[kept:], "completion_ids": tokens.completion}
        record["logprobs"] = [round(logprob, 5) for logprob in tokens.logprobs]
    return record


def to_record(episode: Episode) -> Record:
    rules = episode.rules
    record = {
        "format_version": FORMAT_VERSION,
        "draw": episode.draw,
        "side": episode.side,
        "mode": rules.mode,
        "arm": episode.arm,
        "sight": rules.sight,
        "control": rules.control,
        "announce": rules.announces,
        "seed": str(episode.seed),  # 63 bits do not survive a JSON reader that uses doubles
        "result": result_name(episode),
        "hp_margin": round(episode.hp_margin, 6),
        "turns": episode.turns,
        "prompt_tokens": episode.prompt_tokens,
        "completion_tokens": episode.completion_tokens,
        "calls": _call_records(episode.calls),
        "opponent_calls": _call_records([c for c in episode.opponent_calls if c.reply.prompt or c.message]),
        "input_log": episode.input_log,
        "log": episode.log,
    }
    branches = [
        {"at": team_turn.at, "reward": reward, "calls": _call_records(calls, with_prompts=False)}
        for team_turn in episode.team_turns
        for calls, reward in team_turn.branches
    ]
    # What a channel did is in each call's `delivered`.
    talk = rules.changes.model_dump(exclude={"channel"}, exclude_none=True)
    optional = {"talk": talk, "metrics": episode.metrics, "reward": episode.reward, "branches": branches}
    return record | {key: value for key, value in optional.items() if value not in (None, {}, [])}


def to_line(episode: Episode) -> bytes:
    return orjson.dumps(to_record(episode), option=orjson.OPT_APPEND_NEWLINE)


def _option(call: Record) -> Option | None:
    """A record does not tell a revival from a switch."""
    if "move" in call:
        return Option(call["command"], "move", call["move"], call["target"], call["tera"])
    return Option(call["command"], "switch", member=int(call["command"][-1]) - 1) if "command" in call else None


def _reply(call: Record, system: str, replies: Sequence[Reply]) -> Reply:
    """`replies` are those of the calls before it."""
    earlier = tuple(
        replies[entry] if isinstance(entry, int) else Reply(entry["reply"], Prompt(system, "", (), entry["prompt"]))
        for entry in call["context"]
    )
    tokens = None
    if "prompt_ids" in call:
        last = earlier[-1].tokens if earlier else None
        kept = (last.prompt + last.completion)[: call["kept_ids"]] if last else ()
        tokens = Tokens((*kept, *call["prompt_ids"]), tuple(call["completion_ids"]), tuple(call["logprobs"]))
    prompt = Prompt(system, "", earlier, call["prompt"], at=call["at"], seat=call["seat"])
    counts = call["prompt_tokens"], call["completion_tokens"]
    fault = Fault(call["error"], call["error_detail"]) if "error_detail" in call else None
    cut_off, thought = bool(fault) or call.get("error") == "cut_off", call.get("unasked_thinking", False)
    return Reply(call["reply"], prompt, cut_off, call.get("reasoning"), *counts, tokens, fault, thought)


def _calls(records: Sequence[Record]) -> list[Call]:
    systems: dict[str, str] = {}
    replies: list[Reply] = []
    for call in records:
        if "system" in call:
            systems[call["seat"]] = call["system"]
        replies.append(_reply(call, systems[call["seat"]], replies) if "prompt" in call else Reply(call["reply"]))
    calls: list[Call] = []
    said: Record = {}
    for record, reply in zip(records, replies, strict=True):
        if record.get("with_choice"):
            said = record
            continue
        call, said = said | record, {}
        plain = {key: call[key] for key in (*_PLAIN_KEYS, "advantage") if key in call}
        calls.append(Call(**plain, reply=reply, moves=tuple(call.get("moves", ())), option=_option(call)))
    return calls


def from_record(record: Record) -> Episode:
    branches = defaultdict(list)
    for branch in record.get("branches", ()):
        branches[branch["at"]].append(Branch(_calls(branch["calls"]), branch["reward"]))
    by_turn = groupby(_calls(record["calls"]), lambda call: (call.at, call.turn))
    result, finished = {"win": 1, "loss": -1}.get(record["result"], 0), record["result"] != _UNFINISHED
    talk = Talk(**record.get("talk", {}))
    return Episode(
        **{key: record[key] for key in ("draw", "side", "arm", "hp_margin", "turns", "input_log", "log")},
        rules=TeamRules(record["mode"], record["sight"], record["control"], record["announce"], talk),
        seed=int(record["seed"]),
        finished=finished,
        result=result,
        win_chance=(result + 1) / 2 if finished else None,
        team_turns=[TeamTurn(at, turn, list(calls), branches.get(at, ())) for (at, turn), calls in by_turn],
        opponent_calls=_calls(record["opponent_calls"]),
        reward=record.get("reward"),
        metrics=record.get("metrics", {}),
    )


def shown(calls: Sequence[Record], n: int) -> list[dict[str, str]]:
    """The messages that the model read in call `n`."""
    call = calls[n]
    turns = [("system", next(c["system"] for c in calls[n::-1] if c["seat"] == call["seat"] and "system" in c))]
    for earlier in (calls[entry] if isinstance(entry, int) else entry for entry in call["context"]):
        turns += [("user", earlier["prompt"]), ("assistant", earlier["reply"])]
    return [{"role": role, "content": content} for role, content in (*turns, ("user", call["prompt"]))]


def read_records(path: str | Path) -> Iterator[Record]:
    """The battles of a run folder or of a `battles.jsonl`. A last line torn by a kill is passed over."""
    path = Path(path).expanduser()
    path = path / "battles.jsonl" if path.is_dir() else path
    if not path.is_file():
        raise PokecoordError(f"There are no battle records at {path}.")
    with path.open("rb") as file:
        for number, line in bounded_lines(file, MAX_LINE_BYTES):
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


def read_episodes(path: str | Path) -> Iterator[Episode]:
    """The same battles as `read_records` gives, typed."""
    for number, record in enumerate(read_records(path), 1):
        try:
            yield from_record(record)
        except (LookupError, TypeError, ValueError) as error:
            raise PokecoordError(f"Battle {number} of {path} is not a whole record ({error!r}).") from None
