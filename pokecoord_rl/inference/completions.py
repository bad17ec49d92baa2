"""The chat completions API's request and answer, to and from our types."""

from typing import Any

from pokecoord_rl.inference.grammar import grammar_of, replies_of, token_limit
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types import Prompt, Reply

_MAX_TOKENS = 10**8
_EMPTY = "(no reply)"
"""Some servers refuse a conversation in which the assistant once said nothing."""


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


def read_reply(answer: dict[str, Any], prompt: Prompt) -> Reply:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    if ending in ("error", "abort"):
        raise ValueError(ending)
    read, written = (_count(usage.get(kind)) for kind in ("prompt_tokens", "completion_tokens"))
    # No prompt is empty, so a server that says 0 has not counted.
    return Reply(
        _text(message.get("content")),
        prompt,
        cut_off=ending == "length",
        reasoning=_text(message.get("reasoning") or message.get("reasoning_content")) or None,
        prompt_tokens=read or None,
        completion_tokens=written if read else written or None,
    )


def _count(tokens: object) -> int | None:
    return tokens if type(tokens) is int and 0 <= tokens < _MAX_TOKENS else None


def _text(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    # Half of a surrogate pair is valid JSON, but cannot be written to a record.
    return (content or "").encode(errors="replace").decode()
