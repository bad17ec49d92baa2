"""A model behind an OpenAI-compatible server. A failure is retried or stops the run; it never becomes a move."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

import openai
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential, wait_random

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.watchdog import whole_number
from pokecoord_rl.inference.completions import read_reply, request_body, turned_away
from pokecoord_rl.inference.grammar import PROBE, is_message, replies_of
from pokecoord_rl.inference.model import Endpoint, Sampling, without_system_role
from pokecoord_rl.inference.refusals import FILTERED, NO_SYSTEM_ROLE, TOO_LONG, quota_is_spent, seconds_to_wait
from pokecoord_rl.inference.routes import OPENAI_KEY, key_for, proxy_options, takes_openai_account
from pokecoord_rl.inference.vllm.flags import GUIDANCE
from pokecoord_rl.types import Prompt, Reply

_PASSING = (408, 409, 425, 429)
MAX_ANSWER_BYTES = 50_000_000
_ATTEMPTS_TO_CONNECT = 3
_LONGEST_WAIT = 3600.0
_OF_THE_PROMPT = (400, 403, 422, 451)
_PROBLEM_CHARACTERS = 5000
_KEPT = "Finished battles are kept; run again once"
_NO_ACCOUNT: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
_SHORTEST_SECRET = 6


class _Passing(Exception):
    """A failure that may not last."""

    def __init__(self, cause: str, retry_after: float = 0.0, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.retry_after, self.unreachable = retry_after, unreachable


class _NoSystemRole(Exception):
    """The model's chat template has none."""


class _Filtered(Exception):
    """This prompt will never be answered, but others will."""


class _Deadlines:
    """One for each whole reply. A request that waits in the server's queue gets more time as those ahead finish."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._oldest_first: list[asyncio.Timeout] = []

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        async with asyncio.timeout(self._seconds) as own:
            self._oldest_first.append(own)
            try:
                yield
                for later in self._oldest_first[self._oldest_first.index(own) + 1 :]:
                    if not later.expired():
                        later.reschedule(asyncio.get_running_loop().time() + self._seconds)
            finally:
                self._oldest_first.remove(own)


class ServerModel:
    def __init__(
        self, name: str, url: str, concurrency: int, first_wait: float = 0.5, key_variable: str = OPENAI_KEY
    ) -> None:
        address, _, query = url.partition("?")
        self._url, self._query = address.rstrip("/").removesuffix("/chat/completions"), dict(parse_qsl(query))
        self._name, self._concurrency = name, concurrency
        self._key, self._key_advice = key_for(self._url, key_variable)
        self._attempts = whole_number("POKECOORD_SERVER_ATTEMPTS", 8)
        self._deadlines = _Deadlines(whole_number("POKECOORD_SERVER_TIMEOUT", 900))
        self._backoff = wait_exponential(first_wait, max=30) + wait_random(0, first_wait)
        self._has_answered, self._has_system_role = False, True
        self._obeys_grammars = False
        self._closer: asyncio.Task[None] | None = None

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        self._join_loop()
        if not sampling.constrained:
            return await self._complete(prompt, sampling, seed)
        # A server that ignores the grammar would go unnoticed for as long as its model replied well.
        async with self._probing:
            if not self._obeys_grammars:
                await self._held(PROBE, sampling, 0)
                self._obeys_grammars = True
        return await self._held(prompt, sampling, seed)

    async def _held(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        replies, reply = replies_of(prompt), await self._complete(prompt, sampling, seed)
        if reply.fault and prompt is not PROBE:
            return reply
        if reply.fault or not (
            is_message(replies, reply.text) or (reply.text in replies.choices and not reply.cut_off)
        ):
            raise self._error(
                f"did not keep to the grammar of sampling.constrained: it replied {self._excerpt(reply.text)!r}. "
                f"Use vLLM with {' '.join(GUIDANCE)} and no stop or token limit under sampling.extra, "
                "or play without the constraint"
            )
        return replace(reply, cut_off=False)

    async def _complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        body = request_body(self._name, prompt, sampling, seed)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Passing), wait=self._wait, stop=self._gives_up, reraise=True
        )
        try:
            # A request keeps its place while it waits, so that a struggling server gets fewer.
            async with self._places:
                reply: Reply = await retrying(self._attempt, body, prompt, sampling)
        except _Passing as failure:
            raise self._error(f"{failure}. {_KEPT} it is up") from None
        except _Filtered as refusal:
            reply = turned_away(prompt, str(refusal))
        # Replies that arrive together go on one by one, or no new request would leave until all had been handled.
        async with self._turnstile:
            await asyncio.sleep(0)
        return reply

    def _join_loop(self) -> None:
        """Connections belong to one event loop, so each `asyncio.run` gets its own."""
        if self._closer and self._closer.get_loop() is asyncio.get_running_loop() and not self._closer.done():
            return
        self._places, self._turnstile = asyncio.Semaphore(self._concurrency), asyncio.Lock()
        self._probing = asyncio.Lock()
        self._client = openai.AsyncOpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            default_query=self._query,
            default_headers={} if takes_openai_account(self._url) else _NO_ACCOUNT,
            http_client=openai.DefaultAsyncHttpxClient(**proxy_options(self._url)),
            max_retries=0,
            timeout=openai.Timeout(None, connect=30),
        )
        self._closer = asyncio.create_task(_close_with_loop(self._client))

    def _wait(self, state: RetryCallState) -> float:
        return max(self._backoff(state), _failure(state).retry_after)

    def _gives_up(self, state: RetryCallState) -> bool:
        # An address that has never answered is more likely mistyped than busy.
        mistyped = _failure(state).unreachable and not self._has_answered
        return state.attempt_number >= (min(self._attempts, _ATTEMPTS_TO_CONNECT) if mistyped else self._attempts)

    async def _attempt(self, body: dict[str, Any], prompt: Prompt, sampling: Sampling) -> Reply:
        try:
            if self._has_system_role:
                return await self._request(body, prompt, sampling)
        except _NoSystemRole:
            self._has_system_role = False
        try:
            return await self._request(body | {"messages": without_system_role(body["messages"])}, prompt, sampling)
        except _NoSystemRole as refusal:
            raise self._error(str(refusal)) from None

    async def _download(self, body: dict[str, Any]) -> bytes:
        """As bytes, since the client's own parser passes a malformed body on as if it were whole."""
        answer = bytearray()
        create = self._client.chat.completions.with_streaming_response.create
        async with self._deadlines.kept(), create(model=self._name, messages=[], extra_body=body) as response:
            try:
                async for chunk in response.iter_bytes():
                    answer += chunk
                    if len(answer) > MAX_ANSWER_BYTES:
                        raise self._error(f"sent an answer over the limit of {MAX_ANSWER_BYTES // 10**6} MB")
            except PokecoordError:
                raise
            except Exception as error:  # in mid-answer the client passes its HTTP library's errors on as they are
                raise _Passing(f"broke off its answer ({type(error).__name__})") from None
        return bytes(answer)

    async def _request(self, body: dict[str, Any], prompt: Prompt, sampling: Sampling) -> Reply:
        try:
            text = (await self._download(body)).decode(errors="replace")
        except openai.APIStatusError as error:
            self._has_answered = True
            seconds = seconds_to_wait(error.response.headers)
            raise self._refusal(error.status_code, error.body or error.message, seconds) from None
        except (openai.APITimeoutError, TimeoutError):
            raise _Passing("did not answer in time (see POKECOORD_SERVER_TIMEOUT)") from None
        except openai.APIConnectionError as error:
            kind = type(error.__cause__).__name__
            raise _Passing(f"cannot be reached ({kind})", unreachable=kind == "ConnectError") from None
        self._has_answered = True
        try:
            answer = json.loads(text)
            if problem := answer.get("error"):
                code = str(problem.get("code")) if isinstance(problem, dict) else ""
                unnumbered = 400 if FILTERED.search(code) else 429 if quota_is_spent(code) else 500
                raise self._refusal(int(code) if code.isdecimal() else unnumbered, problem)
            reply = read_reply(answer, prompt, sampling)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise _Passing(f"answered with no completion: {self._excerpt(text)}{self._version_advice}") from None
        fault = reply.fault and reply.fault._replace(detail=self._masked(reply.fault.detail))
        reasoning = self._masked(reply.reasoning or "") or None
        return replace(reply, text=self._masked(reply.text), reasoning=reasoning, fault=fault)

    @property
    def _version_advice(self) -> str:
        return "" if re.search(r"/v\d", self._url) else f". The URL has no /v1 at its end; try {self._url}/v1"

    def _refusal(self, status: int, problem: object, retry_after: float = 0.0) -> Exception:
        said = self._excerpt(problem.get("message", problem) if isinstance(problem, dict) else problem)
        cause, whole = f"answered {status}: {said}", str(problem)[:_PROBLEM_CHARACTERS]
        if status in _OF_THE_PROMPT and FILTERED.search(whole):
            return _Filtered(said)
        if status in (401, 403):
            return self._error(f"{cause}. {self._key_advice}")
        if status in (404, 405):
            return self._error(cause + (self._version_advice or ". Check the model's name and the URL"))
        if status == 429 and quota_is_spent(whole):
            return self._error(f"{cause}. Its quota is spent. {_KEPT} it is renewed")
        if status != 429 and TOO_LONG.search(said):
            return self._error(f"{cause}. Lower --prompt-budget or --max-tokens, or serve a longer context")
        if status != 429 and NO_SYSTEM_ROLE.search(said):
            return _NoSystemRole(cause)
        if status < 500 and status not in _PASSING:
            return self._error(cause)
        if retry_after > _LONGEST_WAIT:
            return self._error(f"{cause}. It asks for a wait of {retry_after / 60:.0f} minutes. {_KEPT} that is over")
        return _Passing(cause, retry_after)

    def _masked(self, text: str) -> str:
        """Servers quote the key that they refuse, and some echo it in a reply."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _excerpt(self, said: object) -> str:
        return " ".join(self._masked(str(said)).split())[:300].rstrip(".")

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
