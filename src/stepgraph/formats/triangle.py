"""A triangle of numbers. Each is a vertex, counted from 1, with edges to the two below it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from stepgraph.errors import InputError, OutputError
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.joining import join
from stepgraph.formats.lines import in_parallel
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.formats.text import Block, as_utf8, blocks
from stepgraph.formats.words import Words
from stepgraph.graph.columns import Columns


class TriangleReader(Reader):
    description = "triangle of numbers, edges from each to the two below it"

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        height = 0
        for block, words in in_parallel(_words, blocks(as_utf8(stream), self.source, 0, None)):
            top, height = height, height + len(words.counts)
            words.refuse(
                words.counts != np.arange(top, height) + 1,
                "each row of a triangle has one number more than the last, but this has {}. "
                "If the file is not a triangle, give --format",
            )
            weights = replace(words.tails(0, "weight"), decimal_comma=b";" in block.data)
            yield self._rows(weights, top, height)
        if not height:
            raise InputError(f"{self.source.name} is empty: it has no numbers")

    def _rows(self, weights: Rows, top: int, bottom: int) -> Columns:
        """The vertices of rows `top` to `bottom`, and the edges that come into them."""
        first = top * (top + 1) // 2 + 1
        ids = np.arange(first, first + weights.frame.height, dtype=np.int32)
        nodes = weights.holding(weights.frame.with_columns(id=pl.Series(ids)))
        name = self.source.name
        edges = Rows(_edges_into(top, bottom), lambda _: name)
        return join([edge_columns(edges, self.options), node_columns(nodes, self.options)])


def _words(block: Block) -> tuple[Block, Words]:
    return block, Words.of(block, _gaps(block.data))


def _edges_into(top: int, bottom: int) -> pl.DataFrame:
    lengths = np.arange(max(top, 1), bottom, dtype=np.int32)
    first = top * (top - 1) // 2 + 1
    halves = np.arange(2 * first, 2 * (first + lengths.sum()) + 1, dtype=np.uint32)
    halves = np.right_shift(halves, 1, out=halves).view(np.int32)
    source, target = halves[:-1], np.repeat(lengths, 2 * lengths)
    target += halves[1:]
    return pl.DataFrame({"source": source, "target": target})


def _spaced_commas(data: bytes) -> bool:
    return b"," in data and b", " in data  # One byte is far quicker to look for.


def _gaps(data: bytes) -> bytes:
    """A comma separates numbers, unless something else does."""
    others = b";" in data or b"\t" in data or (b" " in data and not _spaced_commas(data))
    return b";" if others else b","


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    count = graph.require_numbered("triangle")
    height = math.isqrt(2 * count)
    edges = graph.edges.select("source", "target").sort("source", "target")
    shaped = count == height * (height + 1) // 2 and edges.equals(_edges_into(0, height))
    if not (shaped and "weight" in graph.vertices.columns):
        raise OutputError("this graph is not a triangle of numbers: choose another format")
    row = pl.Series("row", np.repeat(np.arange(height), np.arange(1, height + 1)))
    numbers = graph.vertices.select(pl.col("weight").cast(pl.String), row)
    rows = numbers.group_by("row", maintain_order=True).agg("weight")
    write_lines(rows, pl.col("weight").list.join(" "), stream)
