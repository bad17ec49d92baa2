"""Gymnasium's space of every string, and how such strings pass between the processes of an `AsyncVectorEnv`."""

import multiprocessing
import string
from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Text
from gymnasium.vector.utils import create_shared_memory, read_from_shared_memory, write_to_shared_memory

from pokecoord_rl.base.errors import PokecoordError

_SHARED_BYTES = 1 << 21
"""For each environment. It holds a prompt of half a million tokens."""
_Slots = list[tuple[Any, Any]]
"""For each environment, the length of its text in bytes, and the bytes."""


class AnyText(Text):
    """Holds every string. Its samples are short and printable."""

    def __init__(self) -> None:
        super().__init__(64, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class _SharedTexts(Sequence[str]):
    """Gymnasium reads shared memory once, and from then on copies what it got. So this is a view, not the strings."""

    def __init__(self, slots: _Slots) -> None:
        self._slots = slots

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        length, data = self._slots[index]
        return data[: length.value].decode(errors="surrogatepass")

    def __deepcopy__(self, _: object) -> tuple[str, ...]:
        return tuple(self)


@create_shared_memory.register(AnyText)
def _create(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> _Slots:
    return [(ctx.RawValue("q"), ctx.RawArray("c", _SHARED_BYTES)) for _ in range(n)]


@read_from_shared_memory.register(AnyText)
def _read(space: AnyText, shared_memory: _Slots, n: int = 1) -> _SharedTexts:
    return _SharedTexts(shared_memory)


@write_to_shared_memory.register(AnyText)
def _write(space: AnyText, index: int, value: str, shared_memory: _Slots) -> None:
    (length, data), encoded = shared_memory[index], value.encode(errors="surrogatepass")
    if len(encoded) > _SHARED_BYTES:
        raise PokecoordError("An observation is too long for shared memory. Give AsyncVectorEnv shared_memory=False.")
    length.value, data[: len(encoded)] = len(encoded), encoded
