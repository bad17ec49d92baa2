"""Stops a study before it has spent more tokens than it was given."""

import asyncio
import fcntl
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, writing
from pokecoord_rl.evaluate.study.folder import shard_folders
from pokecoord_rl.inference.model import Model, Sampling
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.types import Episode, Prompt, Reply

T = TypeVar("T")
_SPENT = "tokens.json"
_WIDTH = 128
"""The file is always this long, so that one write replaces it whole."""


class _Spent(Exception):
    pass


def _tokens(reply: Reply) -> int:
    return (reply.prompt_tokens or 0) + (reply.completion_tokens or 0)


@dataclass
class _Account:
    spent: int = 0
    largest_call: int = 0


class TokenBudget:
    """Counts prompt and completion tokens of every model in a study, the opponent's too.

    All shards share one account on disk. A call is charged to it before it is sent, as much as the largest so far, and
    the charge is corrected by the reply. So neither a kill nor the calls under way can spend what nobody counts.
    """

    def __init__(self, limit: int | None, shards: int = 1) -> None:
        self._limit, self._shards = limit, shards
        self.spent = self.replies = 0
        self._battles = self._in_finished_battles = self._in_open_battles = 0
        self._file: tuple[Path, int] | None = None

    def count_finished(self, episode: Episode) -> None:
        tokens = sum(_tokens(call.reply) for call in (*episode.calls, *episode.opponent_calls))
        self._battles += 1
        self._in_finished_battles += tokens
        self._in_open_battles = max(0, self._in_open_battles - tokens)

    @contextmanager
    def kept_in(self, out: Path) -> Iterator[None]:
        """Battles that were broken off, and donor battles, cost tokens that no record shows."""
        if self._limit is None:
            yield
            return
        self._file = out / _SPENT, os.open(out / _SPENT, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            with self._account() as account:
                # Earlier releases kept an account in each shard's folder.
                apart = (read_json(home / _SPENT)["spent"] for home in shard_folders(out) if (home / _SPENT).exists())
                account.spent = max(account.spent, self._in_finished_battles, sum(apart))
            yield
        finally:
            os.close(self._file[1])
            self._file = None

    @contextmanager
    def _account(self) -> Iterator[_Account]:
        assert self._file is not None
        path, descriptor = self._file
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        try:
            try:
                account = _Account(**orjson.loads(os.pread(descriptor, _WIDTH, 0) or b"{}"))
            except (ValueError, TypeError):
                raise PokecoordError(f"{path} is damaged. Delete it, and only finished battles count.") from None
            self.spent = account.spent
            yield account
            self.spent = account.spent
            with writing(path):
                os.pwrite(descriptor, orjson.dumps(account).ljust(_WIDTH), 0)
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)

    def metered(self, model: Model) -> Model:
        return _Metered(model, self)

    def reserve(self) -> int:
        """What a call is charged until its reply is in."""
        if self._limit is None:
            return 0
        with self._account() as account:
            if account.spent + max(1, account.largest_call) > self._limit:
                raise _Spent
            account.spent += account.largest_call
        self._in_open_battles += account.largest_call
        return account.largest_call

    def settle(self, reserved: int, reply: Reply | None) -> None:
        """A call that failed has no reply, and costs nothing."""
        self.replies += reply is not None
        if self._limit is None:
            return
        if reply and (reply.prompt_tokens is None or reply.completion_tokens is None):
            raise PokecoordError("A server does not count tokens, so --token-budget cannot be kept. Leave it out.")
        tokens = _tokens(reply) if reply else 0
        self._in_open_battles += tokens - reserved
        with self._account() as account:
            account.spent += tokens - reserved
            account.largest_call = max(account.largest_call, tokens)

    async def play_within(self, jobs: Iterable[T], play: Callable[[T], Awaitable[None]], concurrency: int) -> None:
        """Starts a battle only if the average one would still fit, since one that is broken off is paid for in vain."""
        queue, under_way = iter(jobs), 0

        def has_room() -> bool:
            """Every other shard is taken to have as many battles under way."""
            mean = self._in_finished_battles / self._battles if self._battles else 0
            with self._account() as account:
                settled = account.spent - self._in_open_battles * bool(under_way)
            return settled + (under_way * self._shards + 1) * mean <= (self._limit or 0)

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
        reserved = self.budget.reserve()
        try:
            reply = await self.model.complete(prompt, sampling, seed)
        except Exception:  # a cancelled call was sent, so its charge stands
            self.budget.settle(reserved, None)
            raise
        self.budget.settle(reserved, reply)
        return reply
