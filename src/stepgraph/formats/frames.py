"""Polars, pandas and Arrow frames, under the same rules as files."""

from dataclasses import replace
from typing import Any

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.joining import join_inputs
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import find_roles, require_column
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.graph.columns import Columns


def from_frames(edges: Any, nodes: Any, options: ReadOptions) -> Columns:
    """The graph in a frame of edges or tasks, and a frame of nodes. Either may be None."""
    given = {"edges": edges, "nodes": nodes}
    frames = {kind: _polars(frame) for kind, frame in given.items() if frame is not None}
    names = [name for frame in frames.values() for name in frame.columns]
    if not options.one_of_two:
        require_column(names, options.weight_column, "--weight-column")
    return join_inputs([_columns(frame, kind, options) for kind, frame in frames.items()])


def _columns(frame: pl.DataFrame, kind: str, options: ReadOptions) -> Columns:
    roles = find_roles(frame.columns, options, kind == "nodes", kind)
    columns = table_columns(Rows(frame, lambda row: f"{kind}, row {row + 1}"), roles, options)
    return replace(columns, description=roles.describe("data frame", options.reverse))


def _polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if type(frame).__module__.partition(".")[0] == "pandas" and frame.ndim == 2:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        return pl.DataFrame([_from_pandas(str(name), column) for name, column in frame.items()])
    if hasattr(frame, "__arrow_c_stream__") or isinstance(frame, dict):
        return pl.DataFrame(frame)
    raise InputError(f"expected a Polars, pandas or Arrow frame, not {type(frame).__name__}")


def _from_pandas(name: str, column: Any) -> pl.Series:
    if column.dtype != object:
        return pl.Series(name, column, nan_to_null=True)
    return from_values(name, column.where(column.notna(), None).tolist())


def from_values(name: str, values: list[Any]) -> pl.Series:
    """Python values as a column. A mix, such as numbers and words, becomes text."""
    try:
        return pl.Series(name, values)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        if all(isinstance(value, int | float | None) for value in values):
            return pl.Series(name, values, dtype=pl.Float64)
        return pl.Series(name, list(map(_text, values)), dtype=pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, list | tuple | set):
        return ";".join(map(str, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value)
