"""What NetworkX's `write_edgelist` writes by default: `a b {}` or `a b {'weight': 2}`."""

from typing import IO

import polars as pl

from stepgraph.formats.export import Export, write_lines
from stepgraph.formats.lines import LineReader
from stepgraph.formats.tabular import edge_columns
from stepgraph.formats.text import Block
from stepgraph.graph.columns import Columns

_EDGE = r"^(?<source>\S+)\s+(?<target>\S+)\s+\{(?:'weight': (?<weight>[^,}]+))?\}$"


class EdgeListReader(LineReader):
    description = "NetworkX edge list, edges from the first id of a line to the second"

    def parse(self, block: Block) -> Columns:
        lines = block.lines()
        rows = lines.select(pl.col("text").str.extract_groups(_EDGE).struct.unnest())
        problem = "expected two ids and no attribute but a weight, yet found {}: use GraphML"
        rows.refuse(rows["source"].is_null(), problem, lines["text"])
        if rows["weight"].is_null().all():
            rows = rows.select("source", "target")
        return edge_columns(rows, self.options)


def write_graph(graph: Export, stream: IO[bytes]) -> None:
    weight = [pl.lit("'weight': "), pl.col("weight")] if graph.weighted else []
    line = pl.concat_str("source", pl.lit(" "), "target", pl.lit(" {"), *weight, pl.lit("}"))
    write_lines(graph.edges, line, stream)
