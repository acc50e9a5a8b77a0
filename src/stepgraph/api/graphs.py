"""Writing graphs: one that was read, or one that is made up."""

from typing import Any, Unpack

import polars as pl

from stepgraph.api.graph import check_keywords, load_columns, read_options, working
from stepgraph.api.options import ConvertOptions, OutputOptions
from stepgraph.api.result import output_for
from stepgraph.graph.generate import generate as made_up


@working()
def convert(
    source: Any,
    output: Any,
    *,
    nodes: Any = None,
    nodes_output: Any = None,
    **options: Unpack[ConvertOptions],
) -> list[str]:
    """Write a graph in another format, to a table, or as `.sg`, which opens at once.

    `nodes_output` takes the node columns that a list of edges has no place for. Returns the names
    of any columns that were left out; to lose a vertex or a weight is an error.
    """
    check_keywords(options, ConvertOptions)
    destination = output_for(output, frozenset(), options)
    destination.check_for_graph([source, nodes], nodes_output)
    columns = load_columns(source, nodes, read_options(options), options.get("progress"))
    return destination.write_graph(columns, nodes_output)


@working()
def generate(
    kind: str,
    output: Any,
    *,
    size: int | None = None,
    depth: int | None = None,
    seed: int = 0,
    nodes: Any = None,
    **options: Unpack[OutputOptions],
) -> None:
    """Write a `triangle`, `dag`, `forest`, `kron`, `grid`, `chain` or `hub`.

    `size` is a triangle's rows, a grid's side, a Kronecker graph's scale, and otherwise the number
    of vertices. `depth` is about how many levels a dag or forest has. `nodes` takes the vertex
    weights; without it, a table format holds a triangle as a table of tasks.
    """
    check_keywords(options, OutputOptions)
    destination = output_for(output, frozenset(), options)
    destination.check_for_graph([], nodes)
    columns = made_up(kind, size, depth, seed)
    if columns.nodes is not None and nodes is None and destination.holds_only_rows:
        destination.write(_tasks(columns.edges, columns.nodes))
    else:
        destination.write_graph(columns, nodes)


def _tasks(edges: pl.DataFrame, nodes: pl.DataFrame) -> pl.DataFrame:
    parents = edges.group_by(id="target").agg(predecessors="source")
    tasks = nodes.join(parents, on="id", how="left", maintain_order="left")
    return tasks.rename({"id": "task", "weight": "duration"})
