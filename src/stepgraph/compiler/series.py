"""Polars columns of vertex numbers and of lists, to and from arrays."""

from typing import Any

import nanoarrow
import numpy as np
import polars as pl

from stepgraph.native import Span

NUMBERED = "#"
"""Until it is shown, a column of ids is a struct whose one field, of this name, has numbers."""


def with_nulls(series: pl.Series, present: Span) -> pl.Series:
    if present.all():
        return series
    return pl.select(pl.when(pl.Series(present)).then(series)).to_series()


def numbered(numbers: pl.Series) -> pl.Series:
    return numbers.alias(NUMBERED).to_frame().to_struct()


def is_numbered(dtype: Any) -> bool:
    return isinstance(dtype, pl.Struct) and dtype.fields[0].name == NUMBERED


def flat(lists: pl.Series) -> pl.Series:
    """The items of all the lists, end to end."""
    return lists.explode(empty_as_null=False, keep_nulls=False)


def nested(items: pl.Series, lengths: Span) -> pl.Series:
    """The opposite of `flat`."""
    if not len(items):
        return pl.Series([[]], dtype=pl.List(items.dtype)).new_from_index(0, len(lengths))
    (child,) = nanoarrow.c_array_stream(items.rechunk())
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    lists = nanoarrow.c_array_from_buffers(
        nanoarrow.large_list(child.schema),
        len(lengths),
        [None, offsets],
        children=[child],
        validation_level="none",
    )
    return pl.Series(lists)
