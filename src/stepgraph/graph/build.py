"""From columns in the user's ids to a whole graph."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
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

    @classmethod
    def of(cls, whole: Shard) -> "Profile":
        nodes, edges = (
            {n: c.dtype for n, c in each.items()} for each in (whole.nodes, whole.out.columns)
        )
        return cls(
            whole.size,
            len(whole.out.targets),
            whole.ids.dtype,
            nodes,
            edges,
            symmetric=whole.symmetric,
        )


def build(columns: Columns) -> tuple[Shard, Profile]:
    edges = columns.edges.to_dict()
    nodes = None if columns.nodes is None else columns.nodes.to_dict()
    ends = [edges.pop("source"), edges.pop("target")]
    listed = _NOTHING if nodes is None else nodes.pop("id")
    declared = _NOTHING if columns.declared is None else columns.declared
    ids, (sources, targets, node_numbers, _) = number([*ends, listed, declared])
    rows = None
    if nodes is not None:
        nodes, rows = align(nodes, node_numbers, ids, columns.locate_node)
    if columns.closed and rows is not None:
        require_listed(rows < 0, sources, targets, ids.series, columns.locate_edge)
    out, symmetric = Adjacency.from_edges(sources, targets, edges, len(ids)), False
    if columns.undirected and not (symmetric := out.is_symmetric()):
        out, symmetric = out.merged(out.transposed(len(ids)), only_new=True)
    shard = Shard(ids, nodes or {}, out, np.array([0, len(ids)]), symmetric=symmetric)
    return shard, replace(
        Profile.of(shard),
        undirected=columns.undirected,
        description=columns.description,
        labels=columns.labels,
        unlisted=0 if rows is None else int(np.count_nonzero(rows < 0)),
        locate_negative=negative_weight(columns),
    )


def negative_weight(columns: Columns) -> Callable[[], str] | None:
    weights: Any = columns.edges.get_column("weight", default=None)
    if weights is None or not len(weights) or weights.min() >= 0:
        return None
    return partial(columns.locate_edge, (weights < 0).arg_max())


def require_listed(
    unlisted: Span, sources: Span, targets: Span, ids: pl.Series, locate: Callable[[int], str]
) -> None:
    """Refuse the first edge with an end that a task table has no row for."""
    if unlisted.any() and (faulty := unlisted[sources] | unlisted[targets]).any():
        row = int(faulty.argmax())
        unknown = ids[int(sources[row] if unlisted[sources[row]] else targets[row])]
        advice = "Check its spelling. If it stands for none, give it as --null"
        if re.match(r".+(FS|SS|FF|SF)\b", str(unknown)):
            advice = "A task starts when its predecessors end, so make a lag a task of its own"
        elif unlisted[sources].all():
            advice = "If the lists refer to another column, name it with --id-column"
        raise InputError(f"{locate(row)}: {unknown!r} is not a listed task. {advice}")


def align(
    nodes: dict[str, pl.Series], numbers: Span, ids: Ids, locate: Callable[[int], str]
) -> tuple[dict[str, pl.Series], Span | None]:
    """Node columns in vertex order, and each vertex's row: -1 for none, None if all in place."""
    if len(numbers) == len(ids) and _in_place(numbers):
        return nodes, None
    rows = np.full(len(ids), -1, np.int64)
    repeats = _first_rows(numbers, rows)
    aligned = {}
    for name, column in nodes.items():
        firsts = _agreed_rows(name, column, numbers, ids, locate) if repeats else rows
        taken = pl.Series(firsts).replace(-1, None) if (firsts < 0).any() else firsts
        aligned[name] = column.rechunk().gather(taken)
    for name, column in nodes.items():
        # The column that the weights were read from may live on under its own name.
        if "weight" in nodes and (name == "weight" or column.equals(nodes["weight"])):
            aligned[name] = aligned[name].fill_null(0)
    return aligned, rows


def _agreed_rows(
    name: str, column: pl.Series, numbers: Span, ids: Ids, locate: Callable[[int], str]
) -> Span:
    """Each vertex's first row that has a value, which its other rows must not contradict."""
    filled, firsts = column.is_not_null().arg_true().to_numpy(), np.full(len(ids), -1, np.int64)
    _first_rows(numbers[filled], firsts)
    firsts[firsts >= 0] = filled[firsts[firsts >= 0]]
    differing = column.gather(filled).ne_missing(column.gather(firsts[numbers[filled]])).arg_true()
    if len(differing):
        row = int(filled[differing[0]])
        first, vertex = int(firsts[numbers[row]]), ids.at(pl.Series([numbers[row]]))[0]
        raise InputError(
            f"{locate(row)}: {vertex!r} has {name} {column[row]!r} here, "
            f"but {column[first]!r} at {locate(first)}"
        )
    return firsts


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
