"""A vertex a line, followed by its neighbours: `id n1 n2 ...` or `id n1:w1 n2:w2 ...`."""

import re
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.joining import join
from stepgraph.formats.lines import LineReader
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.formats.text import Block, Head
from stepgraph.formats.words import Words
from stepgraph.graph.columns import Columns

_WITH_COMMAS = re.compile(r"[\d\s,]+|[^\s,:]+(\t(, |[^\s:])*+)?")
"""A line in which a comma cannot be part of an id or a weight."""


class AdjacencyReader(LineReader):
    description = "adjacency lists, edges from the first id of a line to the others"

    def learn(self, head: Head) -> None:
        self.gaps = b":," if all(map(_WITH_COMMAS.fullmatch, head.content)) else b":"

    def parse(self, block: Block) -> Columns:
        words = Words.of(block, self.gaps)
        colons = np.asarray(words.gaps == ord(":"))
        if not colons.any():
            return with_vertices(words.tails(1, "target"), words.heads("id"), self.options)
        # Every other word of a line is a neighbour, and those alone are followed by a colon.
        odd = (np.arange(len(colons)) - np.repeat(words.starts, words.counts)) & 1
        misplaced = np.logical_or.reduceat(colons != odd, words.starts)
        problem = "expected an id and then pairs of neighbour and weight, like 7:1.5"
        words.refuse(misplaced | (words.counts % 2 == 0), problem)
        return with_vertices(words.tails(1, "target", "weight"), words.heads("id"), self.options)


def with_vertices(links: Rows, vertices: Rows, options: ReadOptions) -> Columns:
    """The edges, and the lines' own vertices: as node rows if they have more than an id."""
    listed = node_columns(vertices, options)
    if vertices.frame.width == 1 and listed.nodes is not None:
        listed = replace(listed, nodes=None, declared=listed.nodes["id"])
    return join([edge_columns(links, options), listed])


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    entry = pl.format("{}:{}", "target", "weight") if graph.weighted else pl.col("target")
    table = graph.with_lists(entry.cast(pl.String))
    line = pl.format("{} {}", "id", pl.col("edges").list.join(" "))
    write_lines(table, line.str.strip_suffix(" "), stream)
