"""Separate random streams from one seed, so that no result depends on scheduling."""

from hashlib import blake2b


def derive(*path: object) -> int:
    """A 63-bit seed for the stream that `path` names."""
    return int.from_bytes(blake2b("/".join(map(str, path)).encode(), digest_size=8).digest()) >> 1


def showdown_seed(*path: object) -> str:
    return f"gen5,{derive(*path):016x}"
