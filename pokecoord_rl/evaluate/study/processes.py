"""Spreads bot battles over processes. Bots never wait, so one process would use one core."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from multiprocessing.connection import Connection, wait

from pokecoord_rl.base.child import Child, connect_to_parent
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.plan import Key, Plan, SeatedPlan
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.sim.worker import Worker

_DEATHS = 3
_AHEAD = 2
"""Draws that a child holds, so that it never waits for the next."""


def play_in_processes(plan: Plan, keys: Sequence[Key], workers: int, keep: Callable[[bytes], None]) -> None:
    """The draws of a child that dies go to a new one."""
    queue = deque(list(battles) for _, battles in groupby(keys, lambda key: key.draw))
    held: dict[Connection, deque[list[Key]]] = {}
    deaths = 0
    with ExitStack() as children:
        while queue or any(held.values()):
            while len(held) < workers:
                held[_start(plan, children)] = deque()
            for child, draws in held.items():
                while queue and len(draws) < _AHEAD:
                    draws.append(queue.popleft())
                    with suppress(ConnectionError):  # reading from it will tell
                        child.send(draws[-1])
            ready = wait(list(held))
            for child in [child for child in held if child in ready]:
                try:
                    answer = child.recv()
                except (EOFError, OSError):
                    queue.extendleft(reversed(held.pop(child)))
                    if (deaths := deaths + 1) >= _DEATHS * workers:
                        raise PokecoordError("The worker processes keep dying. Try --workers 1 to see why.") from None
                    continue
                if isinstance(answer, PokecoordError):
                    raise answer
                held[child].popleft()
                for line in answer:
                    keep(line)


def _start(plan: Plan, children: ExitStack) -> Connection:
    child = children.enter_context(Child(__name__)).connection
    with suppress(ConnectionError):
        child.send(plan)
    return child


async def _serve(parent: Connection) -> None:
    plan = parent.recv()
    try:
        with Worker() as worker:
            seated = SeatedPlan(plan, Roster(), worker)
            while True:
                parent.send([await seated.play(key) for key in parent.recv()])
    except PokecoordError as error:
        parent.send(error)


if __name__ == "__main__":
    with connect_to_parent() as connection:
        asyncio.run(_serve(connection))
