"""A vertex a line, followed by its neighbours: `id n1 n2 ...` or `id n1:w1 n2:w2 ...`."""

from dataclasses import replace
from typing import IO

import polars as pl

from stepgraph.formats.cells import plain_integers
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.joining import join
from stepgraph.formats.lines import LineReader
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.formats.text import Block
from stepgraph.graph.columns import Columns


class AdjacencyReader(LineReader):
    description = "adjacency lists, edges from the first id of a line to the others"

    def parse(self, block: Block) -> Columns:
        words = pl.col("words")
        lines = block.words().select(id=words.list.first(), target=words.list.slice(1))
        links = fan_out(lines, "target")
        if b":" in block.data:
            entries = links["target"]
            parts = entries.str.splitn(":", 2).struct.rename_fields(["target", "weight"])
            links = links.holding(links.frame.with_columns(parts.struct.unnest()))
            problem = "expected a neighbour and a weight, like 7:1.5, but found {}"
            links.refuse(links["weight"].is_null() | (links["target"] == ""), problem, entries)
        return with_vertices(links, lines.select("id"), self.options)


def fan_out(lines: Rows, lists: str) -> Rows:
    """A row for each item of a line's list, with the line's id as its `source`."""
    source = plain_integers(lines["id"]).alias("source")
    return lines.holding(pl.DataFrame([source, lines[lists]])).explode(lists)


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
