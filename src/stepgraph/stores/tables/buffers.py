"""Frames of cells to and from the flat buffers that cross into Java."""

from collections.abc import Callable, Iterator
from typing import Any

import nanoarrow as na
import numpy as np
import polars as pl
from numpy.typing import NDArray

from stepgraph.native import Span
from stepgraph.stores.tables.jvm import BATCH_BYTES

FIELDS = ("row", "family", "qualifier", "label", "value")

_SHORTEST_CELL = 10
_CELL_OVERHEAD = 40
_CELLS_A_MUTATION = 1000

Parser = Callable[[Span, Span, Span], int]


def number(data: Span, start: int, size: int) -> int:
    """The big-endian integer at `start`."""
    value = 0
    for byte in data[start : start + size]:
        value = value << 8 | byte
    return value


def note(spans: Span, cell: int, field: int, start: int, stop: int) -> None:
    """Record where one of a cell's `FIELDS` lies."""
    spans[2 * (cell * len(FIELDS) + field)] = start
    spans[2 * (cell * len(FIELDS) + field) + 1] = stop


def unpack(data: Span, parse: Parser) -> pl.DataFrame:
    """The cells in a buffer. `parse` fills in their spans and times, and returns their number."""
    times = np.empty(len(data) // _SHORTEST_CELL, np.int64)
    spans = np.empty((len(times), len(FIELDS), 2), np.int64)
    count = parse(data, spans.ravel(), times)
    # Offsets leave no gaps, so the bytes between two values of a field make a value to skip.
    fields = {
        name: _binary(data, spans[:count, field].ravel()).gather_every(2)
        for field, name in enumerate(FIELDS)
    }
    return pl.DataFrame({**fields, "time": times[:count]})


def pack(
    cells: pl.DataFrame, head: pl.Expr, cell: pl.Expr, tail: pl.Expr
) -> Iterator[tuple[int, Span]]:
    """Buffers of mutations, each with how many it holds.

    A mutation is a `head`, a `cell` for each of a run of one row's cells, and a `tail`. Head and
    tail are made from the run's `row`, its `size` in bytes and its `count` of cells.
    """
    size = pl.sum_horizontal(pl.col(pl.Binary).bin.size().cast(pl.Int64)) + _CELL_OVERHEAD
    lengths = cells.select((size.cum_sum() // BATCH_BYTES).rle().struct.field("len")).to_series()
    run = pl.struct("row", part=pl.int_range(pl.len()) // _CELLS_A_MUTATION).rle_id()
    for stop, length in zip(lengths.cum_sum(), lengths, strict=True):
        batch = cells.slice(stop - length, length).select("row", run=run, piece=cell)
        runs = batch.group_by("run").agg(
            pl.col("row").first(), size=pl.col("piece").bin.size().sum(), count=pl.len()
        )
        parts = [runs.select("run", piece=head), batch.drop("row"), runs.select("run", piece=tail)]
        pieces = pl.concat(parts).sort("run", maintain_order=True)["piece"]
        yield runs.height, pieces.cast(pl.List(pl.UInt8)).explode().to_numpy()


def as_bytes(numbers: pl.Expr, encode: Callable[[NDArray[Any]], NDArray[Any]]) -> pl.Expr:
    """Numbers as bytes of one width. `encode` gives an array with an item or a row for each."""

    def convert(series: pl.Series) -> pl.Series:
        encoded = np.ascontiguousarray(encode(series.to_numpy()))
        offsets = np.arange(len(series) + 1) * encoded[:1].nbytes
        return _binary(encoded.ravel().view(np.uint8), offsets)

    return numbers.map_batches(convert, pl.Binary, is_elementwise=True)


def big_endian(numbers: pl.Expr, kind: str) -> pl.Expr:
    """Numbers as Java stores them. `kind` is a NumPy type that holds them."""
    return as_bytes(numbers, lambda array: array.astype(np.dtype(kind).newbyteorder(">")))


def _binary(data: Span, offsets: Span) -> pl.Series:
    buffers = [None, offsets, data]
    return pl.Series(na.c_array_from_buffers(na.large_binary(), len(offsets) - 1, buffers))
