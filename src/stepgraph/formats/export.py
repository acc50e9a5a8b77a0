"""A graph in the shapes that writers need, and the checks that keep them from losing any of it."""

from functools import cached_property
from typing import IO

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.formats import registry
from stepgraph.formats.cells import shown
from stepgraph.formats.joining import with_weights_filled
from stepgraph.formats.registry import Format
from stepgraph.formats.roles import is_weight
from stepgraph.graph.columns import Columns

_BATCH_ROWS = 1 << 18


class Export:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.weighted = "weight" in columns.edges.columns

    @property
    def edges_as_given(self) -> pl.DataFrame:
        """For a format that can say that they are undirected."""
        return _without_aliases(self.columns.edges)

    @cached_property
    def edges(self) -> pl.DataFrame:
        """Directed edges: an undirected graph gains the reverse edges that it lacks."""
        edges = self.edges_as_given
        if not self.columns.undirected:
            return edges
        reverse = edges.with_columns(source="target", target="source")
        missing = reverse.join(edges, on=["source", "target"], how="anti", maintain_order="left")
        return pl.concat([edges, missing])

    @cached_property
    def _linked(self) -> pl.Series:
        edges = self.columns.edges
        return _distinct([edges["source"].unique(), edges["target"].unique()])

    @property
    def _listed(self) -> list[pl.Series]:
        nodes, declared = self.columns.nodes, self.columns.declared
        return ([] if nodes is None else [nodes["id"]]) + ([] if declared is None else [declared])

    @cached_property
    def vertices(self) -> pl.DataFrame:
        """Every vertex once, in id order, with its node columns. One with no row weighs 0."""
        nodes, ids = self.columns.nodes, _distinct([self._linked, *self._listed]).sort()
        if nodes is None:
            return ids.to_frame()
        nodes = _without_aliases(nodes).cast({"id": ids.dtype}).unique(maintain_order=True)
        if len(twice := nodes["id"].filter(nodes["id"].is_duplicated())):
            raise OutputError(f"the node rows of {shown(twice[0])} disagree: keep one of them")
        table = ids.to_frame().join(nodes, on="id", how="left", maintain_order="left")
        return with_weights_filled(table)

    def with_lists(self, entry: pl.Expr) -> pl.DataFrame:
        """`vertices` with the list `edges`, which holds `entry` for each edge out, in order."""
        lists = self.edges.group_by(id=pl.col("source").cast(self.vertices["id"].dtype))
        lists_by_id = lists.agg(edges=entry)
        vertices = self.vertices.drop("edges", strict=False)
        table = vertices.join(lists_by_id, on="id", how="left", maintain_order="left")
        return table.with_columns(pl.col("edges").fill_null([]))

    def spaced_edge(self) -> pl.Expr:
        """`source target [weight]` for a row of `edges`."""
        return pl.concat_str("source", "target", *["weight"] * self.weighted, separator=" ")

    def require_fit(self, format: Format, separate_nodes: bool) -> list[str]:
        """Refuse a format that would lose vertices or weights; list other columns it drops."""
        if format.graph_writer is None and registry.EDGE_COLUMNS not in format.holds:
            raise OutputError(f"{format.name} has no place for edges: choose another format")
        self._require_ids(format)
        holds = set(format.holds)
        if separate_nodes:
            holds |= {registry.ISOLATED, registry.NODE_WEIGHTS, registry.NODE_COLUMNS}
        edges, nodes = self.columns.edges, self.columns.nodes
        node_names = [] if nodes is None else _without_aliases(nodes).columns[1:]
        advice = "write a node table too (convert has --nodes-output), or choose graphml"
        if self.weighted and registry.EDGE_WEIGHTS not in holds:
            raise OutputError(f"{format.name} would lose the edge weights: choose another format")
        if "weight" in node_names and registry.NODE_WEIGHTS not in holds:
            raise OutputError(f"{format.name} would lose the vertex weights: {advice}")
        if (
            registry.ISOLATED not in holds
            and self._listed
            and len(self.vertices) > len(self._linked)
        ):
            raise OutputError(f"{format.name} would lose the vertices with no edges: {advice}")
        dropped = [] if registry.EDGE_COLUMNS in holds else _without_aliases(edges).columns[2:]
        if registry.NODE_COLUMNS not in holds:
            dropped += [name for name in node_names if name not in holds]
        return [name for name in dropped if name != "weight"]

    def _require_ids(self, format: Format) -> None:
        edges = self.columns.edges
        if format.unfit_id is None or edges["source"].dtype != pl.String:
            return
        for ids in (edges["source"], edges["target"], *self._listed):
            if len(unfit := ids.filter(ids.str.contains(format.unfit_id))):
                problem = f"{format.name} cannot hold the id {shown(unfit[0])}"
                raise OutputError(f"{problem}: choose parquet")

    def require_numbered(self, format: str) -> int:
        """The number of vertices, whose ids must be 1, 2, 3 and so on."""
        ids = self.vertices["id"]
        if len(ids) and not (ids.dtype.is_integer() and ids[0] == 1 and ids[-1] == len(ids)):
            raise OutputError(
                f"{format} numbers vertices from 1 with no gaps, which these ids do not: "
                "choose a format that keeps ids, such as csv"
            )
        return len(ids)


def _distinct(ids: list[pl.Series]) -> pl.Series:
    return pl.concat([part.to_frame("id") for part in ids], how="vertical_relaxed")["id"].unique()


def _without_aliases(frame: pl.DataFrame) -> pl.DataFrame:
    """Without a `duration` or `Weight` that is only `weight` under the name it was read by."""
    others = set(filter(is_weight, frame.columns)) - {"weight"} if "weight" in frame else ()
    return frame.drop(name for name in others if frame[name].equals(frame["weight"]))


def write_lines(frame: pl.DataFrame, line: pl.Expr, stream: IO[bytes]) -> None:
    """Write the text of `line` for each row."""
    for batch in frame.iter_slices(_BATCH_ROWS):
        batch.select(line).write_csv(stream, include_header=False, quote_style="never")
