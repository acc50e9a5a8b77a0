"""Polars columns as pieces of raw memory, for kernels to read in place and in parallel."""

from collections.abc import Sequence
from typing import Any

import nanoarrow
import numpy as np
import polars as pl

from stepgraph.native import Span
from stepgraph.native.memory import for_edges, spill_file
from stepgraph.native.primitives import span_at, swap_bytes

_MOST_ROWS = 1 << 17
_PIECE = np.dtype([(name, np.int64) for name in ("address", "length", "row", "buffers")])
INLINE = 12
"""Arrow keeps a text of up to this many bytes inside its 16-byte view."""


class Pieces:
    """Some columns of one type, with no nulls, end to end."""

    def __init__(self, columns: Sequence[pl.Series], width: int) -> None:
        self._alive: list[object] = []
        rows = []
        self.length = 0
        for column in columns:
            for chunk in nanoarrow.c_array_stream(column):
                buffers = np.array(chunk.buffers[2:], np.int64)
                self._alive += chunk, buffers
                for start in range(0, chunk.length, _MOST_ROWS):
                    address = chunk.buffers[1] + (chunk.offset + start) * width
                    length = min(_MOST_ROWS, chunk.length - start)
                    rows.append((address, length, self.length + start, buffers.ctypes.data))
                self.length += chunk.length
        self.table = np.array(rows, _PIECE)

    def __len__(self) -> int:
        return len(self.table)


def contiguous(column: pl.Series) -> Span:
    """A column of numbers with no nulls as one array."""
    if column.n_chunks() == 1:
        return column.to_numpy()
    chunks = [chunk.to_numpy() for chunk in column.get_chunks()]
    joined: Span = np.concatenate(chunks, out=for_edges(len(column), chunks[0].dtype))
    return joined


def spilled(frame: pl.DataFrame) -> pl.DataFrame:
    """The same frame, mapped from a temporary file that has no name."""
    with spill_file() as file:
        frame.write_ipc(file)
        file.seek(0)
        return pl.read_ipc(file)


def text_address(piece: Any, row: int) -> int:
    """Where the bytes of a text start."""
    view = span_at(np.int32, piece.address + 16 * row, 4)
    if view[0] <= INLINE:
        return int(piece.address + 16 * row + 4)
    return int(span_at(np.int64, piece.buffers, 0)[view[2]] + view[3])


def word_at(address: int, length: int, offset: int) -> int:
    """Eight bytes of a text of at least eight, first byte highest, with zeros past its end."""
    beyond = max(offset + 8 - length, 0)
    word = swap_bytes(span_at(np.int64, address + offset - beyond, 1)[0])
    return word << (8 * beyond) if beyond < 8 else 0


def text_series(offsets: Span, content: Span) -> pl.Series:
    buffers = [None, offsets, content]
    array = nanoarrow.c_array_from_buffers(
        nanoarrow.large_string(), len(offsets) - 1, buffers, validation_level="none"
    )
    return pl.Series(array)
