"""Token ids in, token ids and log-probabilities out, from a vLLM server that loads adapters while it runs.

Routes and fields follow vLLM 0.35.0: entrypoints/openai/completion/protocol.py and entrypoints/serve/lora/.
"""

import asyncio
import math
import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.grammar import PROBE
from pokecoord_rl.inference.masks import Constraint, constraint_on
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.vllm.connections import Connections, Failure
from pokecoord_rl.inference.vllm.flags import GUIDANCE
from pokecoord_rl.inference.vllm.process import patience
from pokecoord_rl.types import Prompt, Reply, Tokens

# Left unset, vLLM fills these from the model's generation_config, and samples what the trainer does not score.
_WHOLE_DISTRIBUTION = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
_WHOLE_DISTRIBUTION |= {"presence_penalty": 0.0, "frequency_penalty": 0.0, "watermarking": False}
_ROUNDING = 0.2
_CERTAIN = 1e-4
_REFUSALS = 8
T = TypeVar("T")


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Failure) and (error.status in (None, 429) or _is_servers_fault(error))


def _is_servers_fault(error: BaseException | None) -> bool:
    return isinstance(error, Failure) and (error.status or 0) >= 500


class VllmServer:
    """A server that has answered once is waited for when it is busy or restarts, and gets its adapters back."""

    def __init__(
        self,
        url: str,
        concurrency: int,
        adapters: Path | None = None,
        key: str | None = None,
        failure: Callable[[], str | None] = lambda: None,
        answered_at: float | None = None,
    ) -> None:
        """`adapters` has a folder for each name. `failure` tells why the server will not come back, if known."""
        self.url, self._adapters, self._failure = url.rstrip("/").removesuffix("/v1"), adapters, failure
        self._key = (key or os.environ.get("VLLM_API_KEY") or "no-key-given").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PokecoordError("VLLM_API_KEY holds characters that no key has. Set it again.")
        self._connections = Connections(f"{self.url}/v1", self._key, concurrency)
        weakref.finalize(self, self._connections.close)
        self.concurrency, self.threads = concurrency, ThreadPoolExecutor(concurrency)
        self._patience, self._closed, self._answered_at = patience(), False, answered_at

    def shared_among(self, processes: int) -> Callable[[], "VllmServer"]:
        """Makes a client with its part of the concurrency. It can be pickled, so `failure` stays behind."""
        concurrency = max(1, self.concurrency // processes)
        return partial(VllmServer, self.url, concurrency, self._adapters, self._key, answered_at=self._answered_at)

    def require_running(self) -> None:
        """For whoever waits on those clients."""
        if cause := self._failure() or self._closed * "The run is ending.":
            raise PokecoordError(f"The vLLM server at {self.url} could not sample. {cause}")

    def close(self) -> None:
        self._closed = True
        self.threads.shutdown(wait=False, cancel_futures=True)

    def _ask(self, doing: str, request: Callable[[], T]) -> T:
        refusals = count(1)

        def gives_up(state: RetryCallState) -> bool:
            if self._closed or self._failure():
                return True
            # A dying server answers 500 for a moment. One that goes on doing so cannot serve the request.
            refused = state.outcome and _is_servers_fault(state.outcome.exception())
            if refused or self._answered_at is None:
                return next(refusals) >= (_REFUSALS if refused else 3)
            return time.monotonic() - max(self._answered_at, state.start_time) > self._patience

        retrying = Retrying(
            retry=retry_if_exception(_may_pass), stop=gives_up, wait=wait_exponential(0.25, max=5), reraise=True
        )
        try:
            answer = retrying(request)
        except Failure as error:
            cause = " ".join(str(error).replace(self._key, "[key]").split())[:300]
            advice = self._failure() or "Start it, or correct vllm.servers." * (error.status is None)
            raise PokecoordError(f"The vLLM server at {self.url} could not {doing}. {cause} {advice}".strip()) from None
        self._answered_at = time.monotonic()
        return answer

    def _entries(self, answer: bytes, key: str) -> list[dict[str, Any]]:
        with suppress(ValueError, LookupError, TypeError):
            if isinstance((entries := orjson.loads(answer)[key])[0], dict):
                return entries
        raise PokecoordError(f"The server at {self.url} answered with no {key!r}. Is it vLLM?")

    def models(self) -> list[str]:
        """The base model, then the loaded adapters."""
        listed = self._ask("list its models", lambda: self._connections.ask("/models"))
        return [model["id"] for model in self._entries(listed, "data")]

    def _load(self, name: str, folder: Path) -> None:
        try:
            self._connections.ask("/load_lora_adapter", {"lora_name": name, "lora_path": str(folder.resolve())})
        except Failure as error:
            if "already been loaded" not in str(error):  # by another thread or rank; a name has only one meaning
                raise

    def load(self, name: str, folder: Path) -> None:
        doing = "load an adapter (it needs --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1)"
        self._ask(doing, lambda: self._load(name, folder))

    def unload(self, name: str) -> None:
        def request() -> None:
            try:
                self._connections.ask("/unload_lora_adapter", {"lora_name": name})
            except Failure as error:
                if error.status != 404:  # a server that has restarted no longer has it
                    raise

        self._ask("unload an adapter", request)

    def _complete(self, doing: str, name: str, ids: Sequence[int], fields: Mapping[str, object]) -> dict[str, Any]:
        body = {"model": name, "prompt": ids, **fields}

        def request() -> bytes:
            try:
                return self._connections.ask("/completions", body)
            except Failure as error:
                if not (error.status == 404 and self._adapters and (self._adapters / name).is_dir()):
                    raise
                self._load(name, self._adapters / name)
                return self._connections.ask("/completions", body)

        return self._entries(self._ask(doing, request), "choices")[0]

    def score(self, name: str, ids: Sequence[int]) -> list[float]:
        """The log-probability of each token but the first."""
        choice = self._complete("score a prompt", name, list(ids), {"max_tokens": 1, "prompt_logprobs": 0})
        return [entry[str(id)]["logprob"] for id, entry in zip(ids[1:], choice["prompt_logprobs"][1:], strict=True)]

    def sample(
        self,
        name: str,
        ids: tuple[int, ...],
        sampling: Sampling,
        seed: int,
        stop_ids: list[int],
        constraint: Constraint | None = None,
    ) -> Tokens:
        held = {"structured_outputs": {"grammar": constraint.grammar}} if constraint else {}
        limit = constraint.limit if constraint else sampling.max_tokens
        drawn = {"max_tokens": limit, "temperature": sampling.temperature, "seed": seed, **_WHOLE_DISTRIBUTION}
        wanted = {"logprobs": 0, "return_token_ids": True, "stop_token_ids": stop_ids}
        choice = self._complete("sample", name, ids, {**drawn, **wanted, **held})
        sampled, logprobs = choice.get("token_ids"), (choice.get("logprobs") or {}).get("token_logprobs")
        if not sampled or not logprobs or len(sampled) != len(logprobs):
            raise PokecoordError(f"The server at {self.url} returned no token ids with log-probabilities. Is it vLLM?")
        tokens = Tokens(ids, tuple(sampled), tuple(logprobs))
        return self._held_to(constraint, tokens) if constraint else tokens

    def _held_to(self, constraint: Constraint, tokens: Tokens) -> Tokens:
        """The server had room for the longest choice, so a message is cut here, where it would end in process."""
        for n, (token, logprob) in enumerate(zip(tokens.completion, tokens.logprobs, strict=True), 1):
            mask = constraint.after(tokens.completion[: n - 1])
            if not mask.allows(token) or (mask.forced is not None and logprob < -_CERTAIN):
                break
            if constraint.ends(tokens.completion[:n]):
                return Tokens(tokens.prompt, tokens.completion[:n], tokens.logprobs[:n], constraint.grammar)
        raise PokecoordError(
            f"The vLLM server at {self.url} does not hold replies to the tokens that the trainer allows: it sampled "
            f"{constraint.masks.text(tokens.completion)[:100]!r}. Start it with {' '.join(GUIDANCE)}."
        )

    def require_same_masks(self, chat: Chat) -> None:
        """llguidance allows one spelling of a text that is forced. Other backends allow every spelling."""
        sampling = Sampling(constrained=True, max_tokens=1)
        ids = chat.encode(PROBE).ids  # a server with a reasoning parser constrains only once the thought is closed
        self.sample(self.models()[0], ids, sampling, 0, sorted(chat.stop_ids), constraint_on(PROBE, sampling, chat))

    def require_processed_logprobs(self, ids: Sequence[int]) -> None:
        """By default vLLM reports log-probabilities from before the temperature, as it does for a prompt."""
        base = self.models()[0]
        hot = self.sample(base, tuple(ids), Sampling(temperature=2, max_tokens=16), 0, [])
        raw = self.score(base, hot.prompt + hot.completion)[-len(hot.completion) :]
        if math.dist(raw, hot.logprobs) < _ROUNDING * len(raw) ** 0.5:
            raise PokecoordError(
                f"The vLLM server at {self.url} reports log-probabilities without the temperature. "
                "Start it with --logprobs-mode processed_logprobs."
            )


@dataclass(frozen=True)
class VllmModel:
    server: VllmServer
    adapter: str
    chat: Chat

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        arguments = self.adapter, self.chat.encode(prompt).ids, sampling, seed, sorted(self.chat.stop_ids)
        constraint = constraint_on(prompt, sampling, self.chat)
        tokens = await asyncio.wrap_future(self.server.threads.submit(self.server.sample, *arguments, constraint))
        return self.chat.reply(prompt, tokens)
