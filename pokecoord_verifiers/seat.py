"""A verifiers agent in a seat. The game words each whole prompt, so the harness only sends what it is handed."""

from dataclasses import dataclass
from typing import Any

import openai
import verifiers.v1 as vf
from verifiers.v1.harness import HarnessSession
from verifiers.v1.runtimes import ProgramResult

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.seeds import derive
from pokecoord_rl.inference.completions import read_reply, request_body
from pokecoord_rl.inference.model import Sampling
from pokecoord_rl.inference.routes import proxy_options
from pokecoord_rl.types import Prompt, Reply

_RETRIES = 7


class Exchange(vf.State):
    """The bodies of the call that is under way."""

    request: dict[str, Any] | None = None
    answer: dict[str, Any] | None = None


class _Session(HarnessSession):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._client = openai.AsyncOpenAI(
            base_url=self.endpoint,
            api_key=self.secret,
            http_client=openai.DefaultAsyncHttpxClient(**proxy_options(self.endpoint)),
            max_retries=_RETRIES,
            timeout=None,
        )

    async def _run(self, messages: object) -> ProgramResult:
        exchange = self.trace.state
        exchange.answer = await self._client.post("/chat/completions", body=exchange.request, cast_to=object)
        return ProgramResult(exit_code=0, stdout="", stderr="")

    async def close(self) -> None:
        await super().close()
        await self._client.close()


class SeatHarness(vf.Harness[vf.HarnessConfig]):
    """It runs in this process, and gives the model no tools."""

    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def session(self, *arguments: Any, **named: Any) -> HarnessSession:
        return _Session(self, *arguments, **named)

    async def launch(self, *arguments: Any, **named: Any) -> ProgramResult:
        raise PokecoordError("This harness only fills a seat in the battles of pokecoord-verifiers.")


@dataclass(frozen=True)
class SeatedAgent:
    """One agent for one battle, as a `Model`. All of its calls are branches of one trace."""

    interaction: vf.Interaction
    repeat: int | None
    """How often this battle has been begun before. None sends no seed."""

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        trace = self.interaction.trace
        body = request_body(
            trace.agent.config.model, prompt, sampling, derive(seed, self.repeat) if self.repeat else seed
        )
        if self.repeat is None:
            del body["seed"]
        trace.state.request = body
        if (await self.interaction.turn(prompt.user)).terminated:
            cause = trace.errors[-1].message if trace.errors else trace.stop_condition
            raise PokecoordError(f"The {trace.agent.name} seat gave no reply, so the battle has no result: {cause}")
        return read_reply(trace.state.answer, prompt, sampling)
