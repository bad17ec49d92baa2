"""A model behind an OpenAI-compatible server. A failure is retried or stops the run; it never becomes a move."""

import asyncio
import json
import os
from typing import Any

import openai
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential, wait_random

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.inference.model import Endpoint, Sampling
from pokecoord_rl.types import Prompt, Reply

_PASSING = (408, 409, 425, 429)
_TOO_LONG = ("context length", "context size", "context window", "context_length", "maximum model length")
_ATTEMPTS_TO_CONNECT = 3
_LONGEST_WAIT = 120.0
_SHORTEST_SECRET = 6


class _Passing(Exception):
    """A failure that may not last."""

    def __init__(self, cause: str, retry_after: float = 0.0, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.retry_after, self.unreachable = retry_after, unreachable


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise PokecoordError(f"{name} must be a whole number above zero, not {text!r}.")
    return int(text)


class ServerModel:
    def __init__(
        self, name: str, url: str, concurrency: int, first_wait: float = 0.5, key_variable: str = "OPENAI_API_KEY"
    ) -> None:
        self._name, self._url, self._concurrency = name, url, concurrency
        self._key, self._key_variable = os.environ.get(key_variable, "").strip(), key_variable
        if not (self._key.isascii() and self._key.isprintable()):
            raise PokecoordError(f"{key_variable} holds characters that no key has. Set it again.")
        self._attempts = _setting("POKECOORD_SERVER_ATTEMPTS", 8)
        self._timeout = _setting("POKECOORD_SERVER_TIMEOUT", 900)
        self._backoff = wait_exponential(first_wait, max=30) + wait_random(0, first_wait)
        self._has_answered = False
        self._closer: asyncio.Task[None] | None = None

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        self._join_loop()
        body = request_body(self._name, prompt, sampling, seed)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Passing), wait=self._wait, stop=self._gives_up, reraise=True
        )
        try:
            # A request keeps its place while it waits, so that a struggling server gets fewer.
            async with self._places:
                reply: Reply = await retrying(self._request, body, prompt)
        except _Passing as failure:
            raise self._error(f"{failure}. Finished battles are kept; run again once it is up") from None
        # Replies that arrive together go on one by one, or no new request would leave until all had been handled.
        async with self._turnstile:
            await asyncio.sleep(0)
        return reply

    def _join_loop(self) -> None:
        """Connections belong to one event loop, so each `asyncio.run` gets its own."""
        if self._closer and self._closer.get_loop() is asyncio.get_running_loop() and not self._closer.done():
            return
        self._places, self._turnstile = asyncio.Semaphore(self._concurrency), asyncio.Lock()
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            max_retries=0,
            timeout=openai.Timeout(self._timeout, connect=30),
        )
        self._closer = asyncio.create_task(_close_with_loop(self._client))

    def _wait(self, state: RetryCallState) -> float:
        return max(self._backoff(state), min(_failure(state).retry_after, _LONGEST_WAIT))

    def _gives_up(self, state: RetryCallState) -> bool:
        # An address that has never answered is more likely mistyped than busy.
        mistyped = _failure(state).unreachable and not self._has_answered
        return state.attempt_number >= (min(self._attempts, _ATTEMPTS_TO_CONNECT) if mistyped else self._attempts)

    async def _request(self, body: dict[str, Any], prompt: Prompt) -> Reply:
        try:
            # The typed method passes a malformed body on as if it were whole.
            text = await self._client.post("/chat/completions", body=body, cast_to=str)
        except openai.APIStatusError as error:
            self._has_answered = True
            wait = error.response.headers.get("retry-after", "")
            seconds = float(wait) if wait.replace(".", "", 1).isdecimal() else 0.0
            raise self._refusal(error.status_code, error.body or error.message, seconds) from None
        except openai.APITimeoutError:
            raise _Passing("did not answer in time (see POKECOORD_SERVER_TIMEOUT)") from None
        except openai.APIConnectionError as error:
            kind = type(error.__cause__).__name__
            raise _Passing(f"cannot be reached ({kind})", unreachable=kind == "ConnectError") from None
        self._has_answered = True
        try:
            answer = json.loads(text)
            if problem := answer.get("error"):
                code = str(problem.get("code")) if isinstance(problem, dict) else ""
                raise self._refusal(int(code) if code.isdecimal() else 500, problem)
            return read_reply(answer, prompt)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _Passing(f"answered with no completion: {self._excerpt(text)}") from None

    def _refusal(self, status: int, problem: object, retry_after: float = 0.0) -> Exception:
        said = self._excerpt(problem.get("message", problem) if isinstance(problem, dict) else problem)
        cause = f"answered {status}: {said}"
        if status in (401, 403):
            return self._error(f"{cause}. Check {self._key_variable or 'key_variable, which is empty'}")
        if status == 404:
            return self._error(f"{cause}. Check the model's name, and that the URL ends as the server's does (/v1)")
        if status != 429 and any(words in said.lower() for words in _TOO_LONG):
            return self._error(f"{cause}. Lower --prompt-budget or --max-tokens, or serve a longer context")
        return _Passing(cause, retry_after) if status >= 500 or status in _PASSING else self._error(cause)

    def _excerpt(self, said: object) -> str:
        """Servers quote the key that they refuse."""
        text = str(said).replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else str(said)
        return " ".join(text.split())[:300].rstrip(".")

    def _error(self, cause: str) -> PokecoordError:
        return PokecoordError(f"{self._name} at {self._url} {cause}.")


def connect(endpoint: Endpoint) -> ServerModel:
    return ServerModel(endpoint.name, endpoint.url, endpoint.concurrency, key_variable=endpoint.key_variable)


def _failure(state: RetryCallState) -> _Passing:
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, _Passing)
    return failure


async def _close_with_loop(client: openai.AsyncOpenAI) -> None:
    """`asyncio.run` cancels this as it ends."""
    async with client:
        await asyncio.Event().wait()


def request_body(model: str, prompt: Prompt, sampling: Sampling, seed: int) -> dict[str, Any]:
    """An extra setting replaces one of ours, and one that is null removes it."""
    body = {
        "model": model,
        "messages": prompt.messages(),
        "temperature": sampling.temperature,
        "max_tokens": None if "max_completion_tokens" in sampling.extra else sampling.max_tokens,
        "seed": seed % 2**31,  # llama.cpp and Ollama keep 32 bits
        **sampling.extra,
    }
    if sampling.thinking is not None:
        others = sampling.extra.get("chat_template_kwargs")
        body["chat_template_kwargs"] = {**(others or {}), "enable_thinking": sampling.thinking}
    return {key: value for key, value in body.items() if value is not None}


def read_reply(answer: dict[str, Any], prompt: Prompt) -> Reply:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    message, ending = choice["message"], choice.get("finish_reason")
    if ending in ("error", "abort"):
        raise ValueError(ending)
    read, written = (usage.get(kind) for kind in ("prompt_tokens", "completion_tokens"))
    # No prompt is empty, so a server that says 0 has not counted.
    counted = isinstance(read, int) and read > 0
    return Reply(
        _text(message.get("content")),
        prompt,
        cut_off=ending == "length",
        reasoning=_text(message.get("reasoning") or message.get("reasoning_content")) or None,
        prompt_tokens=read if counted else None,
        completion_tokens=written if isinstance(written, int) and (counted or written) else None,
    )


def _text(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    # Half of a surrogate pair is valid JSON, but cannot be written to a record.
    return (content or "").encode(errors="replace").decode()
