"""What one task has read, with its ids numbered among themselves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stepgraph.graph.build import negative_weight
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import number
from stepgraph.native import Span

_SAMPLES = 256


@dataclass
class Summary:
    """What the driver needs to know of a piece."""

    edges: pl.DataFrame
    """No rows: only the columns beside the ends."""
    nodes: pl.DataFrame | None
    sample: pl.Series
    """Ids that each stand for an equal share of the `work`."""
    work: int
    has_edges: bool
    facts: Columns
    locate_negative: Any


@dataclass
class Piece:
    ids: pl.Series
    sources: Span
    targets: Span
    listed: Span
    """The vertex of each node row."""
    edges: pl.DataFrame
    nodes: pl.DataFrame | None
    facts: Columns
    """With no rows: how it was read, and where its rows came from."""

    @classmethod
    def of(cls, columns: Columns) -> tuple["Piece", Summary]:
        edges, nodes, nothing = columns.edges, columns.nodes, pl.Series(dtype=pl.Int64)
        listed = nothing if nodes is None else nodes["id"]
        declared = nothing if columns.declared is None else columns.declared
        ids, (sources, targets, rows, _) = number(
            [edges["source"], edges["target"], listed, declared]
        )
        facts = Columns(**vars(columns) | {"edges": edges.clear(), "nodes": None, "declared": None})
        edges, nodes = edges.drop("source", "target"), None if nodes is None else nodes.drop("id")
        piece = cls(ids.series, sources, targets, rows, edges, nodes, facts)
        work = len(sources) + len(ids)
        chosen = np.random.default_rng(0).integers(0, work, _SAMPLES) if work else rows
        from_edges = chosen < len(sources)
        sample = np.append(sources[chosen[from_edges]], chosen[~from_edges] - len(sources))
        return piece, Summary(
            edges.clear(),
            None if nodes is None else nodes.clear(),
            ids.series.gather(sample),
            work,
            len(sources) > 0,
            facts,
            negative_weight(columns),
        )
