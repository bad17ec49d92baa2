"""Reads back the rows of W&B's local run files, for which W&B has no reader."""

import json
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wandb.proto.wandb_internal_pb2 import Record

# The file is a LevelDB log: blocks of chunks, each chunk a whole record or a part of one.
_FILE_HEADER, _BLOCK = 7, 32768
_CHUNK = struct.Struct("<IHB")
_WHOLE, _LAST = 1, 4


def _records(data: bytes) -> Iterator[Any]:
    """Up to where a kill tore the file."""
    at, pending = _FILE_HEADER, b""
    while True:
        if (room := -at % _BLOCK) < _CHUNK.size:
            at += room
        if at + _CHUNK.size > len(data):
            return
        checksum, length, kind = _CHUNK.unpack_from(data, at)
        at += _CHUNK.size + length
        part = data[at - length : at]
        if zlib.crc32(bytes([kind]) + part) != checksum:
            return
        pending += part
        if kind in (_WHOLE, _LAST):
            yield Record.FromString(pending)
            pending = b""


def history(home: Path, run_id: str) -> list[dict[str, Any]]:
    """The rows of every attempt at a run, oldest first. A table or a page counts by its type."""
    files = [path for path in home.glob(f"*run-*/run-{run_id}.wandb") if not path.parent.is_symlink()]
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item if _shown(item)}
        for path in files
        for record in _records(path.read_bytes())
        if record.HasField("history")
    ]
    return sorted(rows, key=lambda row: row["_timestamp"])


def _shown(item: Any) -> bool:
    return item.nested_key[1:] in ([], ["_type"])
