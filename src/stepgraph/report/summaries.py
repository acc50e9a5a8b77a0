"""Small answers about a table of any size. Each shard sums up its own rows, where they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stepgraph.native import Span

Rows = Callable[[Callable[[pl.DataFrame], pl.DataFrame]], pl.DataFrame]
"""Applies a function to each shard's rows, and joins what it returns."""

_CANDIDATES = 1000


class Extent(NamedTuple):
    rows: int
    finite: int
    least: Any
    greatest: Any
    least_positive: Any
    mean: float


def first(rows: Rows, count: int, *order: pl.Expr) -> pl.DataFrame:
    """So many rows in an order, with nulls last. Of equals, the earlier row comes first."""

    def least(table: pl.DataFrame) -> pl.DataFrame:
        by = [*order, pl.int_range(pl.len())]
        return table.select(pl.all().gather(_least_rows(table, count, by)))

    return least(rows(least))


def _least_rows(table: pl.DataFrame, count: int, by: list[pl.Expr]) -> pl.Series:
    keys = table.select(key.alias(str(index)) for index, key in enumerate(by))
    return keys.bottom_k(count, by=keys.columns).sort(keys.columns, nulls_last=True)[:, -1]


def extent(rows: Rows, value: pl.Expr) -> Extent:
    def measure(table: pl.DataFrame) -> pl.DataFrame:
        finite = pl.col("value").filter(pl.col("value").is_finite())
        return table.select(value=value).select(
            rows=pl.len().cast(pl.Int64),
            finite=finite.len().cast(pl.Int64),
            least=finite.min(),
            greatest=finite.max(),
            positive=finite.filter(finite > 0).min(),
            sum=finite.cast(pl.Float64).sum(),
        )

    whole = rows(measure).select(
        pl.sum("rows", "finite"),
        pl.min("least"),
        pl.max("greatest"),
        pl.min("positive"),
        pl.sum("sum") / pl.sum("finite"),
    )
    return Extent(*whole.row(0))


def histogram(rows: Rows, value: pl.Expr, bounds: Span) -> Span:
    def count(table: pl.DataFrame) -> pl.DataFrame:
        values = table.select(value.cast(pl.Float64).drop_nulls()).to_series().to_numpy()
        return pl.DataFrame({"count": np.histogram(values, bounds)[0]})

    counts: Span = rows(count)["count"].to_numpy().reshape(-1, len(bounds) - 1).sum(axis=0)
    return counts


def largest_groups(rows: Rows, column: str, count: int) -> list[tuple[Any, int]]:
    """The commonest values. Each shard names candidates, which all shards then count exactly."""
    key = pl.col(column).hash().alias("key")

    def candidates(table: pl.DataFrame) -> pl.DataFrame:
        sizes = table.select(key).group_by("key", maintain_order=True).len()
        return sizes[_least_rows(sizes, _CANDIDATES, [_most("len"), pl.int_range(pl.len())])]

    def counted(table: pl.DataFrame) -> pl.DataFrame:
        chosen = table.select(key, value=column).filter(pl.col("key").is_in(keys))
        return chosen.group_by("key", maintain_order=True).agg(pl.first("value"), pl.len())

    keys = _added(rows(candidates)).head(_CANDIDATES)["key"].implode()
    return _added(rows(counted)).head(count).select("value", "len").rows()


def _most(column: str) -> pl.Expr:
    return -pl.col(column).cast(pl.Int64)


def _added(sizes: pl.DataFrame) -> pl.DataFrame:
    groups = sizes.group_by("key", maintain_order=True)
    added = groups.agg(pl.exclude("len").first(), pl.col("len").cast(pl.Int64).sum())
    return added.sort(_most("len"), maintain_order=True)
