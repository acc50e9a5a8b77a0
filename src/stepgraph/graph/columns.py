"""What every reader produces, and what a graph is built from."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl


def _edge_row(row: int) -> str:
    return f"edges, row {row + 1}"


def _node_row(row: int) -> str:
    return f"nodes, row {row + 1}"


@dataclass(frozen=True)
class Columns:
    """Edges and nodes in the user's own ids.

    Id columns hold no nulls, and are either all text or all integers (of any width that int64
    holds). Frames may be in many chunks. A `weight` column is numeric, finite and has no nulls.
    """

    edges: pl.DataFrame
    """`source`, `target`, then any edge columns."""

    nodes: pl.DataFrame | None = None
    """`id`, then any node columns. An id may repeat, if its rows agree."""

    declared: pl.Series | None = None
    """Ids of vertices that exist though they may have neither an edge nor a node row."""

    undirected: bool = False
    """Whether missing reverse edges are to be added."""

    closed: bool = False
    """Whether both ends of every edge must have a node row, as in a task table."""

    labels: frozenset[str] = frozenset()
    """The visibility expressions of the table cells that were read."""

    description: str = "data frame"
    """How the input was read, for a person: format, and which columns are the ends."""

    locate_edge: Callable[[int], str] = _edge_row
    """Where a row of `edges` came from, such as `links.csv, line 7`. Called only for errors."""

    locate_node: Callable[[int], str] = _node_row
    """The same for a row of `nodes`."""
