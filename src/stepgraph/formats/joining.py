"""Batches of columns, each of which chose its own types, put together as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.cells import plain_integers
from stepgraph.graph.columns import Columns

_Part = tuple[pl.DataFrame, Callable[[int], str]]


def no_edges(kind: pl.DataType = pl.Int32()) -> pl.DataFrame:  # noqa: B008
    return pl.DataFrame(schema={"source": kind, "target": kind})


def with_one_id_type(columns: list[pl.Series]) -> list[pl.Series]:
    """Id columns as integers if all of them can be, else as text."""
    if len({column.dtype for column in columns}) <= 1:
        return columns
    filled = [column for column in columns if column.null_count() < len(column)]
    kinds = {column.dtype for column in filled}
    if pl.String in kinds and len(kinds) > 1:
        texts = (column for column in filled if column.dtype == pl.String)
        if any(plain_integers(text).dtype == pl.String for text in texts):
            kinds = {pl.String()}
    kind = kinds.pop() if len(kinds) == 1 else pl.Int64()
    return [column.cast(kind) for column in columns]


def join(batches: Sequence[Columns]) -> Columns:
    """All the batches in order, with no copy unless their types differ."""
    if len(batches) == 1:
        return batches[0]
    edges, locate_edge = _stack([(batch.edges, batch.locate_edge) for batch in batches])
    ids = [edges["source"], edges["target"]]
    joined = Columns(
        edges,
        undirected=any(batch.undirected for batch in batches),
        closed=any(batch.closed for batch in batches),
        labels=frozenset().union(*(batch.labels for batch in batches)),
        description=batches[0].description,
        locate_edge=locate_edge,
    )
    tables = [(batch.nodes, batch.locate_node) for batch in batches if batch.nodes is not None]
    if tables:
        nodes, locate_node = _stack(tables)
        ids.append(nodes["id"])
    declared = [batch.declared for batch in batches if batch.declared is not None]
    source, target, *rest = with_one_id_type(ids + declared)
    if tables:
        joined = replace(joined, nodes=nodes.with_columns(rest.pop(0)), locate_node=locate_node)
    return replace(
        joined, edges=edges.with_columns(source, target), declared=pl.concat(rest) if rest else None
    )


def join_inputs(inputs: Sequence[Columns]) -> Columns:
    """A graph and its node table. If both have node rows, each gains the other's columns."""
    tables = [columns.nodes for columns in inputs if columns.nodes is not None]
    if len(tables) < 2:
        return join(inputs)
    ids = with_one_id_type([table["id"] for table in tables])
    tables = [table.with_columns(id) for table, id in zip(tables, ids, strict=True)]
    filled = []
    for columns, own, other in zip(inputs, tables, reversed(tables), strict=True):
        lacking = other.drop(own.columns[1:], strict=False).unique("id", keep="first")
        nodes = own.join(lacking, on="id", how="left", maintain_order="left")
        filled.append(replace(columns, nodes=with_weights_filled(nodes)))
    return join(filled)


def with_weights_filled(nodes: pl.DataFrame) -> pl.DataFrame:
    """A vertex that had no node row weighs 0."""
    return nodes.with_columns(pl.selectors.by_name("weight", require_all=False).fill_null(0))


def _stack(parts: list[_Part]) -> _Part:
    parts = [part for part in parts if part[0].height] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    frames = [frame for frame, _ in parts]
    weighted = ["weight" in frame.columns for frame in frames]
    if any(weighted) and not all(weighted):
        where = parts[weighted.index(False)][1](0)
        raise InputError(f"{where}: there is no weight, though other rows have one: give it one")
    locate = partial(locate_in, [(frame.height, locate) for frame, locate in parts])
    try:
        return pl.concat(frames, how="diagonal_relaxed", rechunk=False), locate
    except pl.exceptions.PolarsError:
        where = next((at for frame, at in parts if frame.schema != frames[0].schema), locate)(0)
        raise InputError(
            f"{where}: from here on, a column has a type that does not mix with its earlier one"
        ) from None


def locate_in(parts: list[tuple[int, Callable[[int], str]]], row: int) -> str:
    for height, locate in parts:
        if row < height:
            return locate(row)
        row -= height
    raise IndexError(row)
