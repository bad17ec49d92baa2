"""Token ids in, token ids and log-probabilities out, from a vLLM server that loads adapters while it runs.

Routes and fields follow vLLM 0.35.0: entrypoints/openai/completion/protocol.py and entrypoints/serve/lora/.
"""

import asyncio
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import openai

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.inference.chat import Chat
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.types import Prompt, Reply, Tokens

# Left unset, vLLM fills these from the model's generation_config, and samples what the trainer does not score.
_WHOLE_DISTRIBUTION = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
_WHOLE_DISTRIBUTION |= {"presence_penalty": 0.0, "frequency_penalty": 0.0, "watermarking": False}
_ROUNDING = 0.2


class VllmServer:
    def __init__(self, url: str, concurrency: int) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self._key = os.environ.get("VLLM_API_KEY") or "no-key-given"
        self._client = openai.OpenAI(base_url=f"{self.url}/v1", api_key=self._key, max_retries=5, timeout=1800)
        self.threads = ThreadPoolExecutor(concurrency)

    @contextmanager
    def _failing_as(self, doing: str) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            cause = " ".join(str(error).replace(self._key, "[key]").split())[:300]
            raise PokecoordError(f"The vLLM server at {self.url} could not {doing}: {cause}") from None

    def models(self) -> list[str]:
        """The base model, then the loaded adapters."""
        with self._failing_as("list its models"):
            return [model.id for model in self._client.models.list()]

    def load(self, name: str, folder: Path) -> None:
        with self._failing_as("load an adapter (it needs --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=1)"):
            body = {"lora_name": name, "lora_path": str(folder.resolve())}
            self._client.post("/load_lora_adapter", body=body, cast_to=str)

    def unload(self, name: str) -> None:
        with self._failing_as("unload an adapter"):
            self._client.post("/unload_lora_adapter", body={"lora_name": name}, cast_to=str)

    def score(self, name: str, ids: Sequence[int]) -> list[float]:
        """The log-probability of each token but the first."""
        with self._failing_as("score a prompt"):
            answer = self._client.completions.create(
                model=name, prompt=list(ids), max_tokens=1, extra_body={"prompt_logprobs": 0}
            )
        entries = answer.choices[0].to_dict()["prompt_logprobs"]
        return [entry[str(id)]["logprob"] for id, entry in zip(ids[1:], entries[1:], strict=True)]  # type: ignore[index]

    def sample(self, name: str, ids: tuple[int, ...], sampling: Sampling, seed: int, stop_ids: list[int]) -> Tokens:
        with self._failing_as("sample"):
            (choice,) = self._client.completions.create(
                model=name,
                prompt=list(ids),
                max_tokens=sampling.max_tokens,
                temperature=sampling.temperature,
                seed=seed,
                logprobs=0,
                extra_body={"return_token_ids": True, "stop_token_ids": stop_ids, **_WHOLE_DISTRIBUTION},
            ).choices
        sampled, logprobs = getattr(choice, "token_ids", None), choice.logprobs and choice.logprobs.token_logprobs
        if not sampled or not logprobs or len(sampled) != len(logprobs):
            raise PokecoordError(f"The server at {self.url} returned no token ids with log-probabilities. Is it vLLM?")
        return Tokens(ids, tuple(sampled), tuple(logprobs))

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
        tokens = await asyncio.wrap_future(self.server.threads.submit(self.server.sample, *arguments))
        return self.chat.reply(prompt, tokens)
