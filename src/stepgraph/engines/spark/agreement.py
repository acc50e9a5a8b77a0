"""What pieces that were read apart are to have in common. The driver settles it once."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from stepgraph.engines.spark.pieces import Summary, Types
from stepgraph.native import Span


@dataclass(frozen=True)
class Agreement:
    cuts: pl.Series
    """The least id of each shard but the first, in the type that all ids are to have."""
    edge_types: Types
    node_types: Types | None
    undirected: bool
    closed: bool

    @classmethod
    def of(cls, summaries: list[Summary], width: int) -> "Agreement":
        edges, nodes = _examples(summaries)
        no_edges = summaries[0].origin.edges.drop("source", "target")
        return cls(
            _cuts([each for each in summaries if each.work], width),
            _common_types(edges or [no_edges]),
            _common_types(nodes) if nodes else None,
            any(each.origin.undirected for each in summaries),
            any(each.origin.closed for each in summaries),
        )

    def owners(self, ids: pl.Series) -> Span:
        return self.cuts.search_sorted(ids, side="right").to_numpy()


def disputed(summaries: list[Summary]) -> frozenset[str]:
    """The columns that look like, say, numbers in one piece and text in another."""
    return frozenset(
        name
        for tables in _examples(summaries)
        for name, kinds in _kinds(tables).items()
        if len(set(kinds)) > 1 and not all(kind.is_numeric() for kind in kinds)
    )


def conformed(table: pl.DataFrame, types: Types, height: int) -> dict[str, pl.Series]:
    """A table's columns in the agreed types, with nulls for any that it lacks."""
    columns = {}
    for name, kind in types.items():
        given = table.get_column(name, default=None)
        blank = given is None or given.null_count() == height
        nulls = pl.Series(name, dtype=kind).extend_constant(None, height * blank)
        columns[name] = nulls if given is None or blank else given.cast(kind)
    return columns


def _examples(summaries: list[Summary]) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    return (
        [each.edges for each in summaries if each.edges is not None],
        [each.nodes for each in summaries if each.nodes is not None],
    )


def _kinds(tables: Iterable[pl.DataFrame]) -> dict[str, list[pl.DataType]]:
    """Each column's types. A piece in which it is blank has a say only if it is blank in all."""
    filled: dict[str, list[pl.DataType]] = {}
    first: Types = {}
    for column in (column for table in tables for column in table):
        first.setdefault(column.name, column.dtype)
        if column.null_count() < len(column):
            filled.setdefault(column.name, []).append(column.dtype)
    return {name: filled.get(name, [kind]) for name, kind in first.items()}


def _common_types(tables: list[pl.DataFrame]) -> Types:
    def widest(kinds: list[pl.DataType]) -> pl.DataType:
        empties = [pl.DataFrame(schema={"column": kind}) for kind in dict.fromkeys(kinds)]
        return pl.concat(empties, how="vertical_relaxed").dtypes[0]

    return {name: widest(kinds) for name, kinds in _kinds(tables).items()}


def _cuts(filled: list[Summary], width: int) -> pl.Series:
    """Ids that part the work evenly."""
    if not filled:
        return pl.Series("id", dtype=pl.Int64)
    all_text = all(each.sample.dtype == pl.String for each in filled)
    kind = pl.String if all_text or any(each.needs_text_ids for each in filled) else pl.Int64
    samples = pl.concat(
        pl.DataFrame({"id": each.sample.cast(kind), "work": each.work / len(each.sample)})
        for each in filled
    ).sort("id")
    before = samples["work"].cum_sum().to_numpy()
    return samples["id"].gather(np.searchsorted(before, before[-1] * np.arange(1, width) / width))
