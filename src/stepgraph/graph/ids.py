"""The user's ids, and the dense numbers that stand for them in the same order."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.graph.interning import intern, renumber
from stepgraph.graph.pieces import Pieces
from stepgraph.graph.sorting import task_count
from stepgraph.native import Span, kernel
from stepgraph.native.memory import for_edges
from stepgraph.native.primitives import span_at

MOST_IN_A_SHARD = 2**31
_FEW_ROWS = 2048


def number_dtype(vertices: int) -> np.dtype[Any]:
    """What holds the number of any vertex, and one more value that stands for no vertex."""
    return np.dtype(np.uint32 if vertices < 2**32 - 1 else np.uint64)


class Ids:
    """Distinct ids in order. A run of consecutive integers takes no memory."""

    def __init__(self, values: pl.Series | range) -> None:
        self._values = values

    @classmethod
    def joined(cls, parts: Sequence["Ids"]) -> "Ids":
        return cls(pl.concat([part.series for part in parts], rechunk=True))

    def __reduce__(self) -> tuple[type, tuple[pl.Series | range]]:
        return Ids, (self._values,)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, part: slice) -> "Ids":
        return Ids(self._values[part])

    @property
    def dtype(self) -> pl.DataType:
        return pl.Int64() if isinstance(self._values, range) else self._values.dtype

    @property
    def first_of_run(self) -> int | None:
        """The least id, if they are consecutive integers."""
        return self._values.start if isinstance(self._values, range) else None

    @cached_property
    def series(self) -> pl.Series:
        if isinstance(self._values, range):
            return pl.Series("id", np.arange(len(self), dtype=np.int64) + self._values.start)
        return self._values.alias("id")

    def at(self, positions: pl.Series) -> pl.Series:
        """The id at each position, and null for null."""
        if isinstance(self._values, range):
            return positions.cast(pl.Int64) + self._values.start
        return self._values.gather(positions).alias(positions.name)

    def positions(self, ids: pl.Series) -> pl.Series:
        """The position of each id, or null if there is no such id."""
        ids = ids.cast(self.dtype, strict=False)
        if not len(self):
            return pl.Series(ids.name, [None] * len(ids), pl.Int64)
        found = self.series.search_sorted(ids).cast(pl.Int64).clip(0, len(self) - 1)
        return pl.select(pl.when(self.series.gather(found) == ids).then(found)).to_series()

    def position(self, given: object) -> int | None:
        """The position of one id, which may be typed as text or as a whole number."""
        if isinstance(given, float | np.floating) and float(given).is_integer():
            given = int(given)
        text = str(given)
        if self.dtype != pl.String and not re.fullmatch(r"0|-?[1-9][0-9]{0,18}", text):
            return None
        wanted = text if self.dtype == pl.String else int(text)
        found = bisect_left(self._values, wanted)  # For one id, far cheaper than a query.
        return found if found < len(self) and self._values[found] == wanted else None


def number(columns: Sequence[pl.Series]) -> tuple[Ids, list[Span]]:
    """The distinct ids of some columns, and each column as numbers."""
    filled = [column for column in columns if len(column)]
    if any(column.dtype == pl.String for column in filled):
        values, numbers = intern([column.cast(pl.String) for column in filled])
        ids = Ids(values)
    elif sum(map(len, filled)) <= _FEW_ROWS:
        joined = np.concatenate(
            [np.empty(0, np.int64), *(each.to_numpy() for each in filled)],
            dtype=np.int64,
            casting="unsafe",
        )
        distinct, numbers = np.unique(joined, return_inverse=True)
        ids, numbers = _integer_ids(distinct), numbers.astype(np.uint32)
    else:
        ids, numbers = _number_integers(filled)
    if len(ids) > MOST_IN_A_SHARD:
        raise InputError(f"one machine takes {MOST_IN_A_SHARD:,} vertices; use --engine spark")
    bounds = accumulate(map(len, columns), initial=0)
    return ids, [numbers[start:stop] for start, stop in pairwise(bounds)]


def _integer_ids(distinct: Span) -> Ids:
    if len(distinct) and int(distinct[-1]) - int(distinct[0]) == len(distinct) - 1:
        return Ids(range(int(distinct[0]), int(distinct[-1]) + 1))
    return Ids(pl.Series(distinct))


def _number_integers(columns: Sequence[pl.Series]) -> tuple[Ids, Span]:
    narrow = all(column.dtype == pl.Int32 for column in columns)
    like = np.empty(0, np.int32 if narrow else np.int64)
    pieces = Pieces([each if narrow else each.cast(pl.Int64) for each in columns], like.itemsize)
    limits = np.empty(2 * len(pieces), np.int64)
    _find_limits.each(len(pieces), pieces.table, like, limits)
    least, extent = int(limits.min()), int(limits.max()) - int(limits.min()) + 1
    if extent > min(4 * pieces.length, 2**32):
        values, numbers = intern(columns)
        return Ids(values), numbers
    numbers, present = for_edges(pieces.length, np.uint32), np.zeros(extent, np.bool_)
    _mark_present.each(len(pieces), pieces.table, like, least, numbers, present)
    if present.all():
        return Ids(range(least, least + extent)), numbers
    distinct = np.flatnonzero(present)
    ranks = np.empty(extent, np.uint32)
    ranks[distinct] = np.arange(len(distinct), dtype=np.uint32)
    renumber.each(task_count(len(numbers)), task_count(len(numbers)), numbers, ranks)
    return Ids(pl.Series(distinct + least)), numbers


@kernel
def _find_limits(task: int, pieces: Span, like: Span, limits: Span) -> None:
    values = span_at(like, pieces[task].address, pieces[task].length)
    least = most = values[0]
    for value in values:
        least, most = min(least, value), max(most, value)
    limits[2 * task], limits[2 * task + 1] = least, most


@kernel
def _mark_present(
    task: int, pieces: Span, like: Span, least: int, numbers: Span, present: Span
) -> None:
    values = span_at(like, pieces[task].address, pieces[task].length)
    numbers = numbers[pieces[task].row :]
    for row in range(len(values)):
        numbers[row] = values[row] - least
        # Writing only once keeps the threads from taking the cache line from each other.
        if not present[values[row] - least]:
            present[values[row] - least] = True
