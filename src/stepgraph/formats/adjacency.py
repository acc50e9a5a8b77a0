"""A vertex a line, followed by its neighbours: `id n1 n2 ...` or `id n1:w1 n2:w2 ...`."""

from dataclasses import replace
from typing import IO

import polars as pl

from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.joining import join
from stepgraph.formats.lines import LineReader
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.formats.text import Block
from stepgraph.formats.words import Words
from stepgraph.graph.columns import Columns


class AdjacencyReader(LineReader):
    description = "adjacency lists, edges from the first id of a line to the others"

    def parse(self, block: Block) -> Columns:
        entry = ("target", "weight") if _pairs(block) else ("target",)
        words = Words.of(block, b":")
        return with_vertices(words.tails(1, *entry), words.heads("id"), self.options)


def _pairs(block: Block) -> bool:
    """Whether neighbours have weights, as all must if any has."""
    if b":" not in block.without_comments(b"#").data:
        return False
    lines = block.lines()
    sound = lines["text"].str.contains(r"^[^ \t:]+([ \t]+[^ \t\r:]+:[^ \t\r:]+)*$")
    problem = "expected an id and then pairs of neighbour and weight, like 7:1.5, but found {}"
    lines.refuse(~sound, problem, lines["text"])
    return True


def with_vertices(links: Rows, vertices: Rows, options: ReadOptions) -> Columns:
    """The edges, and the lines' own vertices: as node rows if they have more than an id."""
    listed = node_columns(vertices, options)
    if vertices.frame.width == 1 and listed.nodes is not None:
        listed = replace(listed, nodes=None, declared=listed.nodes["id"])
    return join([edge_columns(links, options), listed])


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    graph.require_words("adjacency")
    graph.require_ids("adjacency", ":")
    entry = pl.format("{}:{}", "target", "weight") if graph.weighted else pl.col("target")
    table = graph.with_lists(entry.cast(pl.String))
    line = pl.format("{} {}", "id", pl.col("edges").list.join(" "))
    write_lines(table, line.str.strip_suffix(" "), stream)
