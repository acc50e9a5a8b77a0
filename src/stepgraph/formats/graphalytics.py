"""LDBC Graphalytics: `NAME.v` lists the ids, and `NAME.e` has `source target [weight]`."""

from typing import IO

import polars as pl

from stepgraph.formats.dialect import Dialect
from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.fields import FieldParser
from stepgraph.formats.lines import LineReader
from stepgraph.formats.roles import Roles
from stepgraph.formats.tabular import table_columns
from stepgraph.formats.text import Block, Head
from stepgraph.graph.columns import Columns


class GraphalyticsReader(LineReader):
    description = "Graphalytics, edges from the first id of a line to the second"

    def learn(self, head: Head) -> None:
        width = len(head.content[0].split()) if head.content else 0
        if self.nodes:
            names, self.roles = ("id", "value")[: max(width, 1)], Roles(id="id")
        else:
            names = ("source", "target", "weight")[: max(width, 2)]
            self.roles = Roles("source", "target", weight="weight")
        self.parser = FieldParser(Dialect.spaced(names, self.roles, head.content, "#"))

    def parse(self, block: Block) -> Columns:
        columns = table_columns(self.parser.rows(block), self.roles, self.options)
        if columns.nodes is not None and columns.nodes.width == 1:
            return Columns(columns.edges, declared=columns.nodes["id"])
        return columns


def write_edges(graph: Export, stream: IO[bytes]) -> None:
    write_lines(graph.edges, graph.spaced_edge(), stream)


def write_vertices(graph: Export, stream: IO[bytes]) -> None:
    write_lines(graph.vertices, pl.col("id"), stream)
