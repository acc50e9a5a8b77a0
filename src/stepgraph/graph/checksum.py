"""A checksum of a graph that is the sum of its shards', wherever they are cut.

Checkpoints store it, so it depends on nothing but this file.
"""

from typing import Any

import numpy as np
import polars as pl

from stepgraph.graph.csr import vertex_tasks
from stepgraph.graph.pieces import Pieces, text_address
from stepgraph.graph.shard import Shard
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import fetch_add, span_at


def checksum(shard: Shard) -> int:
    total, each_vertex = np.zeros(1, np.int64), np.arange(shard.size + 1)
    columns = [
        ("id", shard.ids.series, each_vertex),
        ("target", pl.Series(shard.out.targets), shard.out.offsets),
    ]
    columns += [(f"node {name}", column, each_vertex) for name, column in shard.nodes.items()]
    columns += [
        (f"edge {name}", column, shard.out.offsets) for name, column in shard.out.columns.items()
    ]
    for name, column, offsets in columns:
        bounds, salt = vertex_tasks(offsets), _words(pl.Series([name]))[0]
        _add_rows.each(len(bounds) - 1, bounds, offsets, _words(column), shard.first, salt, total)
    return int(total[0]) % 2**64


def _words(column: pl.Series) -> Span:
    """An integer for each value, whatever the column's width."""
    if column.dtype.is_integer():
        filled = (
            column.cast(pl.Int64, strict=False).fill_null(-(2**63))
            if column.has_nulls()
            else column
        )
        return filled.to_numpy()
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_null(np.nan).to_numpy().view(np.int64)
    if column.dtype.is_nested():
        column = column.alias("").to_frame().to_struct().struct.json_encode()
    pieces = Pieces([column.cast(pl.String).fill_null("\0")], 16)
    words = np.empty(pieces.length, np.int64)
    _hash_texts.each(len(pieces), pieces.table, words)
    return words


def _mix(state: int, word: Any) -> Any:
    state = (state ^ word) * 0x2545F4914F6CDD1D
    return state ^ ((state >> 29) & 0x7FFFFFFFF)


@kernel
def _hash_texts(task: int, pieces: Span, words: Span) -> None:
    piece = pieces[task]
    for row in range(piece.length):
        length = span_at(np.int32, piece.address + 16 * row, 1)[0]
        word = length
        for byte in span_at(np.uint8, text_address(piece, row), length):
            word = _mix(word, byte)
        words[piece.row + row] = word


@kernel
def _add_rows(
    task: int, bounds: Span, offsets: Span, words: Span, first: int, salt: int, total: Span
) -> None:
    own = 0
    for vertex in range(bounds[task], bounds[task + 1]):
        row = _mix(salt, first + vertex)
        for word in words[offsets[vertex] : offsets[vertex + 1]]:
            row = _mix(row + 1, np.int64(word))
        own += _mix(row, 1)
    fetch_add(total, 0, own)
