"""What one task has read, with its ids numbered among themselves."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stepgraph.engines.spark.tasks import Post
from stepgraph.formats.cells import plain_integers
from stepgraph.graph.build import negative_weight
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import number
from stepgraph.native import Span

Name = tuple[int, int]
"""The task that read a piece, and how many it had read before."""
Types = dict[str, pl.DataType]
_SAMPLES = 256


@dataclass
class Piece:
    name: Name
    ids: pl.Series
    sources: Span
    targets: Span
    listed: Span
    """The vertex of each node row."""
    edges: pl.DataFrame
    """The columns beside the ends."""
    nodes: pl.DataFrame | None
    origin: Columns
    """With no rows: how they were read, and where they came from."""

    @classmethod
    def of(cls, name: Name, columns: Columns) -> "Piece":
        edges, nodes, nothing = columns.edges, columns.nodes, pl.Series(dtype=pl.Int64)
        listed = nothing if nodes is None else nodes["id"]
        declared = nothing if columns.declared is None else columns.declared
        ids, (sources, targets, rows, _) = number(
            [edges["source"], edges["target"], listed, declared]
        )
        origin = replace(columns, edges=edges.clear(), nodes=None, declared=None)
        edges, nodes = edges.drop("source", "target"), None if nodes is None else nodes.drop("id")
        return cls(name, ids.series, sources, targets, rows, edges, nodes, origin)

    @property
    def work(self) -> int:
        return len(self.sources) + len(self.ids)

    def sample(self) -> pl.Series:
        """Ids that each stand for an equal share of the work."""
        edges = len(self.sources)
        chosen = np.random.default_rng(0).integers(0, self.work or 1, _SAMPLES * bool(self.work))
        of_edges, of_vertices = chosen[chosen < edges], chosen[chosen >= edges] - edges
        return self.ids.gather(np.append(self.sources[of_edges], of_vertices))


@dataclass
class Summary:
    """What the driver needs to know of a piece."""

    name: Name
    work: int
    sample: pl.Series
    needs_text_ids: bool
    edges: pl.DataFrame | None
    """One value of each column, if it has any. None if there are no edges."""
    nodes: pl.DataFrame | None
    first_negative: int | None
    origin: Columns
    """Without the means to locate a row, which may be large."""

    @classmethod
    def of(cls, piece: Piece) -> "Summary":
        negative = negative_weight(Columns(piece.edges, locate_edge=str))
        return cls(
            piece.name,
            piece.work,
            piece.sample(),
            plain_integers(piece.ids).dtype == pl.String,
            _examples(piece.edges) if len(piece.sources) else None,
            None if piece.nodes is None else _examples(piece.nodes),
            None if negative is None else int(negative()),
            replace(piece.origin, locate_edge=str, locate_node=str),
        )


def _examples(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.all().drop_nulls().first())


def keep_pieces(post: Post, batches: Iterable[Columns]) -> list[Summary]:
    pieces = [Piece.of((post.index, at), columns) for at, columns in enumerate(batches)]
    for piece in pieces:
        post.keep("piece", piece)
    return [Summary.of(piece) for piece in pieces]
