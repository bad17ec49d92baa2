"""Stops a study before it has spent more tokens than it was given."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, read_json
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.types import Episode, Prompt, Reply

T = TypeVar("T")
_SPENT = "tokens.json"


class _Spent(Exception):
    pass


def _tokens(reply: Reply) -> int:
    return (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)


class TokenBudget:
    """Counts prompt and completion tokens of every model in a study, the opponent's too."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self.spent = self.replies = 0
        self._battles = self._in_finished_battles = 0

    def count_finished(self, episode: Episode) -> None:
        replies = [call.reply for call in (*episode.calls, *episode.opponent_calls)]
        self._battles += 1
        self._in_finished_battles += sum(map(_tokens, replies))
        self.spent = max(self.spent, self._in_finished_battles)

    @contextmanager
    def kept_in(self, folder: HeldFolder) -> Iterator[None]:
        """Battles that were broken off, and donor battles, cost tokens that no record shows."""
        if folder.has(_SPENT):
            self.spent = max(self.spent, read_json(folder.path / _SPENT)["spent"])
        try:
            yield
        finally:
            if self._limit is not None:
                folder.write_json(_SPENT, {"spent": self.spent})

    def metered(self, model: Model) -> Model:
        return _Metered(model, self)

    def require_room(self) -> None:
        if self._limit is not None and self.spent >= self._limit:
            raise _Spent

    def charge(self, reply: Reply) -> None:
        if self._limit is not None and (reply.prompt_tokens is None or reply.completion_tokens is None):
            raise PokecoordError("A server does not count tokens, so --token-budget cannot be kept. Leave it out.")
        self.spent += _tokens(reply)
        self.replies += 1

    async def play_within(self, jobs: Iterable[T], play: Callable[[T], Awaitable[None]], concurrency: int) -> None:
        """Starts a battle only if the average one would still fit, since one that is broken off is paid for in vain."""
        queue, under_way, wasted = iter(jobs), 0, self.spent - self._in_finished_battles

        def has_room() -> bool:
            mean = self._in_finished_battles / self._battles if self._battles else 0
            return wasted + self._in_finished_battles + (under_way + 1) * mean <= (self._limit or 0)

        async def lane(only_one: bool = False) -> None:
            nonlocal under_way
            while has_room() and (job := next(queue, None)) is not None:
                under_way += 1
                await play(job)
                under_way -= 1
                await asyncio.sleep(0)  # so that Ctrl-C gets through
                if only_one:
                    return

        try:
            if not self._battles:
                await lane(only_one=True)  # to learn what a battle costs
            await together(lane() for _ in range(concurrency))
        except _Spent:
            return


@dataclass(frozen=True)
class _Metered:
    model: Model
    budget: TokenBudget

    async def complete(self, prompt: Prompt, sampling: Sampling, seed: int) -> Reply:
        self.budget.require_room()
        reply = await self.model.complete(prompt, sampling, seed)
        self.budget.charge(reply)
        return reply
