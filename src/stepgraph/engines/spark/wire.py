"""A record of any size as a run of small byte strings, which is all that Spark sees of it.

Spark cannot carry 2 GB in one piece, and small pieces stay in the processor's cache. A record's
chunks arrive together and in order, since Spark reads one sender's block at a time.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pyspark import cloudpickle

_CHUNK_BYTES = 1 << 18


class Record(NamedTuple):
    tag: str
    sender: int
    content: Any


def chunks(record: Record) -> Iterator[bytes | memoryview]:
    """The sizes of its parts, its pickle, and then its large arrays, which are not copied."""
    arrays: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _CHUNK_BYTES:
            return True
        arrays.append(buffer.raw())
        return False

    pickled = cloudpickle.dumps(record, 5, stays_inside)
    parts = [memoryview(pickled), *arrays]
    yield np.array([len(part) for part in parts], "<i8").tobytes()
    for part in parts:
        yield from (part[at : at + _CHUNK_BYTES] for at in range(0, len(part), _CHUNK_BYTES))


def records(stream: Iterable[bytes]) -> Iterator[Record]:
    stream = iter(stream)
    for sizes in stream:
        yield _unpickled([_joined(stream, size) for size in np.frombuffer(sizes, "<i8").tolist()])


def _unpickled(parts: list[memoryview]) -> Record:
    record: Record = pickle.loads(parts[0], buffers=parts[1:])
    return record


def _joined(stream: Iterator[bytes], size: int) -> memoryview:
    whole = np.empty(size, np.uint8).data
    for at in range(0, size, _CHUNK_BYTES):
        whole[at : at + _CHUNK_BYTES] = next(stream)
    return whole
