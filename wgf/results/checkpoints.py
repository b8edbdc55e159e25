"""What a run must remember beside its snapshots in order to go on, and how that is written as bytes.

A record is a length, a checksum, a line of JSON, and the raw arrays to which that line refers. So one that a kill
has torn is known as such, and reading one executes nothing.
"""

import io
import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from wgf.methods.base import Memo
from wgf.numerics.arrays import Array

FRAME = struct.Struct("<QI")


@dataclass(frozen=True)
class Plan:
    """What a run sets out to do."""

    times: Array  # of its rows
    asked: Array  # the experiment's own times; an extension keeps the old ones instead of the first of these
    probes: Mapping[str, list[float]]  # of its inputs


@dataclass(frozen=True)
class Checkpoint:
    """A run as it was when it had so many `rows`. In a series of checkpoints each holds only its new `steps`."""

    rows: int = 0
    steps: Mapping[str, Array] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    memo: Memo = field(default_factory=dict)


def encode(content: Mapping[str, Any]) -> bytes:
    blocks = []

    def refer(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        blocks.append(value.tobytes())
        return {"dtype": value.dtype.str, "shape": value.shape}

    body = b"".join([json.dumps(content, default=refer).encode(), b"\n", *blocks])
    return FRAME.pack(len(body), zlib.crc32(body)) + body


def records(stream: BinaryIO, start: int = 0) -> Iterator[dict[str, Any]]:
    """The records from `start` on, up to the first that is not whole."""
    end = stream.seek(0, io.SEEK_END)
    stream.seek(start)
    while len(frame := stream.read(FRAME.size)) == FRAME.size:
        length, checksum = FRAME.unpack(frame)
        if not 0 < length <= end - stream.tell() or zlib.crc32(body := stream.read(length)) != checksum:
            return
        yield _decode(io.BytesIO(body))


def _decode(body: BinaryIO) -> dict[str, Any]:
    def resolve(item: dict[str, Any]) -> Any:
        if item.keys() != {"dtype", "shape"}:
            return item
        kind, shape = np.dtype(item["dtype"]), item["shape"]
        return np.frombuffer(body.read(kind.itemsize * math.prod(shape)), kind).reshape(shape).copy()

    return json.loads(body.readline(), object_hook=resolve)
