"""To and from NetworkX graphs and SciPy sparse matrices."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.cells import shown
from stepgraph.formats.drawing import Drawing
from stepgraph.formats.export import Export
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns
from stepgraph.graph.columns import Columns

_DEFAULTS = ReadOptions()


def from_networkx(graph: Any, options: ReadOptions = _DEFAULTS) -> Columns:
    """Attributes become columns. A node that is neither an integer nor text goes by its `str`."""
    ids = {node: int(node) if isinstance(node, int | np.integer) else str(node) for node in graph}
    if len(set(map(str, ids.values()))) < len(ids):
        raise InputError("two NetworkX nodes are written alike, as 1 and '1' are: rename one")
    drawing = Drawing(_place, textual=False, undirected=not graph.is_directed())
    for node, attributes in graph.nodes(data=True):
        drawing.vertex(ids[node], (node,)).update(attributes)
    for source, target, attributes in graph.edges(data=True):
        drawing.edge(ids[source], ids[target], (source, target)).update(attributes)
    return replace(drawing.columns(options), description="NetworkX graph")


def _place(ends: tuple[Any, ...]) -> str:
    return ("node " if len(ends) == 1 else "edge from ") + " to ".join(map(shown, ends))


def to_networkx(columns: Columns) -> Any:
    """A `DiGraph` or `Graph`, or their `Multi` form where edges repeat."""
    import networkx

    export = Export(columns)
    edges = export.edges_as_given
    ends = [pl.col("source"), pl.col("target")]
    if columns.undirected:  # An edge that is listed in both directions is one edge.
        edges = export.edges.filter(pl.col("source") <= pl.col("target"))
    repeats = edges.select(ends).is_duplicated().any()
    kind = "Multi" * repeats + ("Graph" if columns.undirected else "DiGraph")
    graph = getattr(networkx, kind)()
    graph.add_nodes_from((row.pop("id"), _given(row)) for row in export.vertices.to_dicts())
    graph.add_edges_from(
        (row.pop("source"), row.pop("target"), _given(row)) for row in edges.to_dicts()
    )
    return graph


def _given(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if value is not None}


def from_scipy(matrix: Any, options: ReadOptions = _DEFAULTS) -> Columns:
    """Each stored entry, zero or not, is an edge from its row to its column, counted from 0."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"an adjacency matrix is square, but this has the shape {matrix.shape}")
    entries = matrix.tocoo()
    if entries.dtype.kind not in "biuf":
        raise InputError(f"a weight must be a real number, not {entries.dtype}")
    frame = pl.DataFrame({"source": entries.row, "target": entries.col})
    if entries.dtype != bool:
        frame = frame.with_columns(weight=pl.Series(entries.data))
    rows = Rows(frame, lambda row: f"entry ({entries.row[row]}, {entries.col[row]})")
    return replace(
        edge_columns(rows, options),
        declared=pl.int_range(matrix.shape[0], dtype=frame["source"].dtype, eager=True),  # type: ignore[call-overload]
        description="SciPy matrix, edges from row to column",
    )


def to_scipy(columns: Columns) -> Any:
    """A `csr_array` whose rows are the vertices in id order. A repeated edge stays two entries."""
    from scipy.sparse import csr_array

    export = Export(columns)
    ids, edges = export.vertices["id"], export.edges.sort("source", "target")
    rows, targets = (ids.search_sorted(edges[end].cast(ids.dtype)) for end in ("source", "target"))
    weights = edges["weight"].to_numpy() if export.weighted else np.ones(edges.height, np.int64)
    offsets = np.searchsorted(rows.to_numpy(), np.arange(len(ids) + 1))
    weights = weights.astype(np.result_type(weights, np.int64))
    return csr_array((weights, targets.to_numpy(writable=True), offsets), shape=(len(ids),) * 2)
