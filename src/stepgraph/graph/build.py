"""From columns in the user's ids to a whole graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import Ids, number
from stepgraph.graph.shard import Shard
from stepgraph.native import Span, kernel

_NOTHING = pl.Series(dtype=pl.Int64)


@dataclass(frozen=True)
class Profile:
    """What can be said of a graph without holding it."""

    vertices: int
    edges: int
    id_type: pl.DataType
    node_types: dict[str, pl.DataType]
    edge_types: dict[str, pl.DataType]
    undirected: bool = False
    symmetric: bool = False
    description: str = ""
    labels: frozenset[str] = frozenset()
    unlisted: int = 0
    """The vertices that a node table has no row for."""
    locate_negative: Callable[[], str] | None = None
    """Says where the first negative edge weight is, if there is one."""


def build(columns: Columns) -> tuple[Shard, Profile]:
    edges, nodes = (
        columns.edges.to_dict(),
        None if columns.nodes is None else columns.nodes.to_dict(),
    )
    ends = [edges.pop("source"), edges.pop("target")]
    listed = _NOTHING if nodes is None else nodes.pop("id")
    declared = _NOTHING if columns.declared is None else columns.declared
    ids, (sources, targets, node_numbers, _) = number([*ends, listed, declared])
    rows = None
    if nodes is not None:
        nodes, rows = align(nodes, node_numbers, ids, columns.locate_node)
    if columns.closed and rows is not None and (unknown := np.flatnonzero(rows[sources] < 0)).size:
        row = int(unknown[0])
        raise unknown_predecessor(columns.locate_edge(row), ends[0][row], ends[1][row])
    out, symmetric = Adjacency.from_edges(sources, targets, edges, len(ids)), False
    if columns.undirected:
        out, symmetric = out.merged(out.transposed(len(ids)), only_new=True)
    shard = Shard(ids, nodes or {}, out, np.array([0, len(ids)]), symmetric=symmetric)
    profile = Profile(
        len(ids),
        len(out.targets),
        ids.dtype,
        {name: column.dtype for name, column in shard.nodes.items()},
        {name: column.dtype for name, column in out.columns.items()},
        columns.undirected,
        symmetric,
        columns.description,
        columns.labels,
        0 if rows is None else int(np.count_nonzero(rows < 0)),
        negative_weight(columns),
    )
    return shard, profile


def negative_weight(columns: Columns) -> Callable[[], str] | None:
    weights: Any = columns.edges.get_column("weight", default=None)
    if weights is None or not len(weights) or weights.min() >= 0:
        return None
    return partial(columns.locate_edge, (weights < 0).arg_max())


def unknown_predecessor(where: str, predecessor: object, task: object) -> InputError:
    return InputError(f"{where}: task {task!r} follows {predecessor!r}, which is not a listed task")


def align(
    nodes: dict[str, pl.Series], numbers: Span, ids: Ids, locate: Callable[[int], str]
) -> tuple[dict[str, pl.Series], Span | None]:
    """Node columns in vertex order, and each vertex's row: -1 for none, None if all in place."""
    if len(numbers) == len(ids) and _in_place(numbers):
        return nodes, None
    rows = np.full(len(ids), -1, np.int64)
    repeats = _first_rows(numbers, rows)
    for name, column in nodes.items() if repeats else ():
        firsts = rows[numbers]
        differing = column.ne_missing(column.gather(firsts)).arg_true()
        if len(differing):
            row, first = differing[0], int(firsts[differing[0]])
            vertex = ids.at(pl.Series([numbers[row]]))[0]
            raise InputError(
                f"{locate(row)}: {vertex!r} has {name} {column[row]!r} here, "
                f"but {column[first]!r} at {locate(first)}"
            )
    taken = pl.Series(rows).replace(-1, None) if len(numbers) - repeats < len(ids) else rows
    aligned = {name: column.rechunk().gather(taken) for name, column in nodes.items()}
    for name, column in nodes.items():
        # The column that the weights were read from may live on under its own name.
        if "weight" in nodes and (name == "weight" or column.equals(nodes["weight"])):
            aligned[name] = aligned[name].fill_null(0)
    return aligned, rows


@kernel
def _in_place(numbers: Span) -> int:
    strays = 0
    for row in range(len(numbers)):
        strays += numbers[row] != row
    return strays == 0


@kernel
def _first_rows(numbers: Span, rows: Span) -> int:
    """Note each vertex's first row, and return how many rows repeat a vertex."""
    repeats = 0
    for row in range(len(numbers) - 1, -1, -1):
        repeats += rows[numbers[row]] >= 0
        rows[numbers[row]] = row
    return repeats
