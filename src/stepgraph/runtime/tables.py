"""From a graph's columns to a program's arrays, and from its arrays to a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler.fields import column_array
from stepgraph.compiler.schema import Source
from stepgraph.compiler.series import NUMBERED, flat, is_numbered, nested, with_nulls
from stepgraph.errors import InputError
from stepgraph.graph.csr import group
from stepgraph.graph.shard import Shard
from stepgraph.model.values import MISSING
from stepgraph.native import Span, kernel
from stepgraph.native.memory import require
from stepgraph.runtime.job import Job


def source_array(job: Job, source: Source, column: pl.Series | None, size: int, what: str) -> Span:
    """The values of a field, from its column and its default."""
    field, default = source.field, job.default(source, what)
    try:
        if column is not None and (default is MISSING or not column.has_nulls()):
            return np.ascontiguousarray(column_array(field, column, job.codes))
        filler = np.zeros(1, field.dtype)
        filler[0] = default
        array = np.repeat(filler, size) if any(filler.tobytes()) else np.zeros(size, field.dtype)
        if column is not None:
            present = column.is_not_null().to_numpy()
            array[present] = column_array(field, column.drop_nulls(), job.codes)
    except (ValueError, pl.exceptions.PolarsError) as error:
        problem = str(error).splitlines()[0]
        advice = f". Declare it `{field.name} | None`" if problem == "it has blanks" else ""
        raise InputError(
            f"the column '{source.column}' cannot be {what}, of type {field.name}: "
            f"{problem}{advice}"
        ) from None
    return array


def first_state(job: Job, shard: Shard) -> dict[str, Span]:
    require(shard.size * sum(source.field.dtype.itemsize for source in job.schema.state.values()))
    state = {}
    for name, source in job.schema.state.items():
        column = shard.nodes[source.column] if source.column else None
        array = source_array(job, source, column, shard.size, f"State.{name}")
        state[name] = array if array.flags.owndata and array.flags.writeable else array.copy()
    return state


def state_columns(job: Job, state: dict[str, Span]) -> dict[str, pl.Series]:
    fields = job.schema.state
    return {n: fields[n].field.to_series(array, job.codes).alias(n) for n, array in state.items()}


def result_table(job: Job, shard: Shard, state: dict[str, Span], rows: Span) -> pl.DataFrame:
    """With the vertices in its other columns still as numbers."""
    return _row_table(job, shard, rows) if job.schema.row else _state_table(job, shard, state)


def _state_table(job: Job, shard: Shard, state: dict[str, Span]) -> pl.DataFrame:
    """`id` and the fields whose names do not start with an underscore."""
    shown = {name: array for name, array in state.items() if not name.startswith("_")}
    return _with_ids(shard.ids.series, state_columns(job, shown))


def _row_table(job: Job, shard: Shard, rows: Span) -> pl.DataFrame:
    """Emitted rows by vertex and, within a vertex, in the order emitted."""
    require(3 * rows.nbytes)
    vertices = np.ascontiguousarray(rows["vertex"])
    places = np.arange(len(rows), dtype=np.int32 if len(rows) < 2**31 else np.int64)
    offsets, _, order, _ = group(vertices, vertices, places, shard.size, by_target=False)
    counts, taken, values = np.diff(offsets), None, rows["values"].take(order)
    if job.program.every_vertex and not counts.all():
        silent = offsets[:-1][counts == 0]
        taken = pl.Series(np.insert(places, silent, -1)).replace(-1, None)
        counts = np.maximum(counts, 1)
    one_each = (counts == 1).all()
    ids = (
        shard.ids.series
        if one_each
        else shard.ids.at(pl.Series(np.repeat(np.arange(shard.size), counts)))
    )
    columns = {
        name: field.to_series(values[name], job.codes) for name, field in job.schema.row.items()
    }
    if taken is not None:
        columns = {name: column.gather(taken) for name, column in columns.items()}
    return _with_ids(ids, columns)


def _with_ids(ids: pl.Series, columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({"vertex" if "id" in columns else "id": ids, **columns})


def in_ids(table: pl.DataFrame, ids_at: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """With the graph's own ids in place of vertex numbers, however deep they lie."""
    return pl.DataFrame([map_numbers(column, ids_at) for column in table])


def has_numbers(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return is_numbered(dtype) or any(has_numbers(field.dtype) for field in dtype.fields)
    return isinstance(dtype, pl.List) and has_numbers(dtype.inner)


def map_numbers(column: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if not has_numbers(column.dtype):
        return column
    if is_numbered(column.dtype):
        return change(column.struct[NUMBERED]).alias(column.name)
    if isinstance(column.dtype, pl.List):
        changed = nested(
            map_numbers(flat(column), change), column.list.len().fill_null(0).to_numpy()
        )
    else:
        changed = in_ids(column.struct.unnest(), change).to_struct()
    return with_nulls(changed, column.is_not_null().to_numpy()).alias(column.name)


def texts(shard: Shard, node_columns: list[str], edge_columns: list[str]) -> list[pl.Series]:
    """The texts in some columns, and in any lists or structs that they hold."""

    def leaves(column: pl.Series) -> list[pl.Series]:
        if isinstance(column.dtype, pl.Struct):
            return [leaf for part in column.struct.unnest() for leaf in leaves(part)]
        return (
            leaves(flat(column)) if isinstance(column.dtype, pl.List) else [column.cast(pl.String)]
        )

    columns = [shard.nodes[name] for name in node_columns] + [
        shard.out.columns[n] for n in edge_columns
    ]
    return [leaf for column in columns for leaf in leaves(column)]


def follow(previous: Span, start: int) -> Span:
    """The vertices from `start` along a field, until it has none or one comes again."""
    route = np.empty(len(previous) + 1, np.int64)
    return route[: _follow(previous, start, route, np.zeros(len(previous), np.bool_))]


@kernel
def _follow(previous: Span, vertex: Any, route: Span, met: Span) -> int:
    length = 0
    while vertex < len(previous):
        route[length] = vertex
        length += 1
        if met[vertex]:
            break
        met[vertex] = True
        vertex = np.int64(previous[vertex])
    return length
