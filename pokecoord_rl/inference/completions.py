"""The chat completions API's request and answer, to and from our types."""

from typing import Any

from pokecoord_rl.inference.grammar import grammar_of, replies_of, token_limit
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types import Cause, Fault, Prompt, Reply

_MAX_TOKENS = 10**8
_EMPTY = "(no reply)"
"""Some servers refuse a conversation in which the assistant once said nothing."""
_WHOLE = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete")
_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_FILTERS = ("content_filter", "content_filtered", "safety", "recitation", "prohibited_content", "sensitive")
_FAULTS: dict[str, Cause] = {"refusal": "refusal", **dict.fromkeys(_FILTERS, "filtered")}
_DETAIL_CHARACTERS = 1000
_TAG_TOKENS = 4
"""An empty thought still has its tags."""


def request_body(model: str, prompt: Prompt, sampling: Sampling, seed: int) -> dict[str, Any]:
    """An extra setting replaces one of ours, and one that is null removes it."""
    limit, held = sampling.max_tokens, {}
    if sampling.constrained:
        replies = replies_of(prompt)
        limit, held = token_limit(replies, limit), {"structured_outputs": {"grammar": grammar_of(replies)}}
    body = {
        "model": model,
        "messages": [each if each["content"].strip() else each | {"content": _EMPTY} for each in prompt.messages()],
        "temperature": sampling.temperature,
        "max_tokens": None if "max_completion_tokens" in sampling.extra else limit,
        "seed": seed % 2**31,  # llama.cpp and Ollama keep 32 bits
        **sampling.extra,
        **held,
    }
    if sampling.thinking is not None:
        others = sampling.extra.get("chat_template_kwargs")
        # Earlier thinking is not sent back. Unless it is told so, Qwen3.8's template shows it as empty.
        dropped = {"preserve_thinking": False} if sampling.thinking else {}
        body["chat_template_kwargs"] = {**dropped, **(others or {}), "enable_thinking": sampling.thinking}
    return {key: value for key, value in body.items() if value is not None}


def read_reply(answer: dict[str, Any], prompt: Prompt, sampling: Sampling) -> Reply:
    choice = answer["choices"][0]
    ending = _ending(choice)
    if ending in ("error", "abort"):
        raise ValueError(ending)
    message = (choice.get("message") or {}) if ending in _FAULTS else choice["message"]
    content = message.get("content")
    fault = None
    if refusal := _text(message.get("refusal")) or _parts(content, "refusal"):
        fault = Fault("refusal", refusal[:_DETAIL_CHARACTERS])
    elif ending not in _WHOLE + _AT_THE_LIMIT:
        fault = Fault(_FAULTS.get(ending, "interrupted"), f"finish_reason: {ending}"[:_DETAIL_CHARACTERS])
    read, written, thought = _usage(answer.get("usage") or {})
    if fault and not content:
        read, written = read or 0, written or 0  # a prompt that is turned away comes with no counts
    reasoning = _text(message.get("reasoning") or message.get("reasoning_content")) or _parts(content, "thinking")
    return Reply(
        _text(content),
        prompt,
        cut_off=bool(fault) or ending in _AT_THE_LIMIT,
        reasoning=reasoning or None,
        prompt_tokens=read,
        completion_tokens=written,
        fault=fault,
        unasked_thinking=sampling.thinking is False and thought > _TAG_TOKENS,
    )


def turned_away(prompt: Prompt, detail: str) -> Reply:
    return Reply("", prompt, cut_off=True, fault=Fault("filtered", _text(detail)))


def _ending(choice: dict[str, Any]) -> str:
    """A gateway may call an ending `stop`, and pass its provider's word on beside that."""
    given, native = (_text(str(choice.get(key))).lower() for key in ("finish_reason", "native_finish_reason"))
    return native if given in _WHOLE and (native in _FAULTS or native in _AT_THE_LIMIT) else given


def _usage(usage: dict[str, Any]) -> tuple[int | None, int | None, int]:
    """Tokens read, tokens written, and how many of those are known to be thinking."""
    read, shown, total = (_count(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion", "total"))
    thought = _count((usage.get("completion_tokens_details") or usage).get("reasoning_tokens")) or 0
    if not read:  # no prompt is empty, so a server that says 0 has not counted
        return None, shown or None, thought
    if shown is None:
        return read, total - read if total and total >= read else None, thought
    # Some services count thinking only in the total, and some only in the details.
    hidden = max((total or 0) - read - shown, 0) or (thought if thought > shown else 0)
    return read, shown + hidden, max(thought, hidden)


def _count(tokens: object) -> int | None:
    return tokens if type(tokens) is int and 0 <= tokens < _MAX_TOKENS else None


def _parts(content: object, kind: str) -> str:
    parts = content if isinstance(content, list) else ()
    return "".join(_text(part.get(kind)) for part in parts if part.get("type") == kind)


def _text(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        return _parts(content, "text")
    # Half of a surrogate pair is valid JSON, but cannot be written to a record.
    return (content or "").encode(errors="replace").decode()
