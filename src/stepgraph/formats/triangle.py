"""A triangle of numbers. Each is a vertex, counted from 1, with edges to the two below it."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.joining import join
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.formats.text import as_utf8, blocks
from stepgraph.graph.columns import Columns


class TriangleReader(Reader):
    description = "triangle of numbers, edges from each to the two below it"

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        height = 0
        for block in blocks(as_utf8(stream), self.source, 0, None):
            lines = block.lines()
            rows = lines.select(weight=_numbers(block.data))
            rows = rows.keep(rows["weight"].list.len() > 0)
            top, height = height, height + rows.frame.height
            lengths = rows["weight"].list.len()
            rows.refuse(
                lengths != pl.Series(np.arange(top, height) + 1),
                "each row of a triangle has one number more than the last, but this has {}. "
                "If the file is not a triangle, give --format",
                lengths,
            )
            yield self._rows(rows.explode("weight"), top, height)
        if not height:
            raise InputError(f"{self.source.name} is empty: it has no numbers")

    def _rows(self, weights: Rows, top: int, bottom: int) -> Columns:
        """The vertices of rows `top` to `bottom`, and the edges that come into them."""
        first = top * (top + 1) // 2 + 1
        ids = np.arange(first, first + weights.frame.height, dtype=np.int32)
        nodes = weights.holding(weights.frame.with_columns(id=pl.Series(ids)))
        lengths = np.arange(max(top, 1), bottom, dtype=np.int32)
        above = np.arange(first - top, first - top + lengths.sum(), dtype=np.int32)
        source = np.repeat(above, 2)
        target = source + np.repeat(lengths, 2 * lengths)
        target[1::2] += 1
        name = self.source.name
        edges = Rows(pl.DataFrame({"source": source, "target": target}), lambda _: name)
        return join([edge_columns(edges, self.options), node_columns(nodes, self.options)])


def _numbers(data: bytes) -> pl.Expr:
    text = pl.col("text")
    if any(mark in data for mark in (b"\t", b"  ", b",", b";")):
        spaced = b" " in data and b", " not in data
        return text.str.extract_all(r"[^\s;]+" if b";" in data or spaced else r"[^\s,]+")
    return text.str.split(" ")
