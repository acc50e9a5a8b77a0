"""Cells as a graph. The rules for ids and numbers are those of files."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.frames import from_values
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import weight_column
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import edge_columns, node_columns
from stepgraph.graph.columns import Columns
from stepgraph.stores.tables.address import BINARY_TYPES, Address, Column, show
from stepgraph.stores.tables.layout import Cell, Layout, Vertex


class Decoder(ABC):
    """Turns the cells in its `columns` into edges and nodes."""

    description: str

    def __init__(self, address: Address, options: ReadOptions, columns: Sequence[Column]) -> None:
        self.address = address
        self.options = options
        self.columns = columns

    @abstractmethod
    def decode(self, cells: pl.DataFrame) -> Iterator[Columns]:
        """The graph in some whole rows."""

    def required(self) -> list[Sequence[Column]]:
        """Groups of columns that must each hold a cell, or else were probably misspelt."""
        return [self.columns]

    def _rows(self, keys: pl.Series, columns: dict[str, pl.Series]) -> Rows:
        """Columns whose errors name the row `keys` that they came from."""
        address, runs = self.address, keys.rle().struct

        def locate(row: int) -> str:
            return address.at(runs["value"][runs["len"].cum_sum().search_sorted(row, "right")])

        return Rows(pl.DataFrame(columns), locate, textual=True)

    def _nodes(self, rows: Rows) -> Columns:
        return node_columns(rows, self.options, weight_column(rows.frame.columns, self.options))


class AddressDecoder(Decoder):
    """The ready-made layouts, which a URL selects."""

    def __init__(self, address: Address, options: ReadOptions) -> None:
        super().__init__(address, options, address.graph_columns)
        if not self.columns:
            raise InputError(
                f"{address}: say where the graph is, with children=FAMILY:QUALIFIER or "
                "edges=FAMILY, and columns=FAMILY:QUALIFIER,... for vertex columns"
            )
        if address.children and "children" in address.binary:
            raise InputError(f"{address}: a list of children is text; for binary ids, use edges=")
        links = [str(column) for column in (address.children, address.edges) if column]
        others = "parents" if options.reverse else "children"
        self.description = f"{others} in {' and '.join(links)}" if links else "vertex columns"

    def required(self) -> list[Sequence[Column]]:
        return [[column] for column in self.columns]

    def decode(self, cells: pl.DataFrame) -> Iterator[Columns]:
        if self.address.children:
            yield self._listed(cells.filter(self.address.children.matches()))
        if self.address.edges:
            yield self._qualified(cells.filter(self.address.edges.matches()))
        if self.address.columns:
            yield self._vertex_columns(cells)

    def _listed(self, cells: pl.DataFrame) -> Columns:
        lists = self._values(cells, "value", "children").str.split(self.address.separator)
        rows = self._rows(
            cells["row"], {"source": self._values(cells, "row", "id"), "target": lists}
        )
        edges = rows.explode("target").select("source", pl.col("target").str.strip_chars())
        return edge_columns(edges, self.options)

    def _qualified(self, cells: pl.DataFrame) -> Columns:
        fields = {
            "source": self._values(cells, "row", "id"),
            "target": self._values(cells, "qualifier", "id"),
        }
        if cells["value"].bin.size().max():
            fields["weight"] = self._values(cells, "value", "weight")
        return edge_columns(self._rows(cells["row"], fields), self.options)

    def _vertex_columns(self, cells: pl.DataFrame) -> Columns:
        frames = []
        for column in self.address.columns:
            found = cells.filter(column.matches())
            found = found.with_columns(pl.when(pl.col("value") != b"").then("value"))
            values = self._values(found, "value", column.name)
            frames.append(pl.DataFrame({"id": found["row"], column.name: values}))
        nodes = pl.concat(frames, how="align_full")
        ids = self._values(nodes.select(row="id"), "row", "id")
        return self._nodes(self._rows(nodes["id"], nodes.to_dict() | {"id": ids}))

    def _values(self, cells: pl.DataFrame, field: str, name: str) -> pl.Series:
        """A field as text, or as the binary type that the address gives to `name`."""
        data = cells[field]
        if kind := self.address.binary.get(name):
            values = data.bin.reinterpret(dtype=BINARY_TYPES[kind], endianness="big")
            misfits = cells.select("row", misfit=field).filter(
                values.is_null(), data.bin.size() > 0
            )
            for row, value in misfits.head(1).rows():
                raise InputError(
                    f"{self.address.at(row)}: {show(value)} is no {kind}; change binary="
                )
            return values
        try:
            return data.cast(pl.String)
        except pl.exceptions.PolarsError:
            row, value = next(
                pair
                for pair in zip(cells["row"], data, strict=True)
                if not _is_text(pair[1] or b"")
            )
            raise InputError(
                f"{self.address.at(row)}: {show(value)} is not UTF-8 text; "
                f"if it is a number, give its type, as in binary={name}:int64"
            ) from None


class LayoutDecoder(Decoder):
    """Whatever a user's `Layout.vertex` says."""

    def __init__(self, address: Address, options: ReadOptions, layout: Layout) -> None:
        super().__init__(address, options, Column.declared(layout, "reads"))
        self.layout = layout
        self.description = f"layout {type(layout).__name__}"

    def decode(self, cells: pl.DataFrame) -> Iterator[Columns]:
        edges: list[tuple[bytes, dict[str, Any]]] = []
        nodes: list[tuple[bytes, dict[str, Any]]] = []
        found = map(Cell._make, cells.select(Cell._fields).iter_rows())
        for row, group in itertools.groupby(found, lambda cell: cell.row):
            try:
                if (vertex := self.layout.vertex(row, list(group))) is None:
                    continue
                edges += [(row, edge) for edge in _edges(vertex)]
            except Exception as error:
                raise InputError(
                    f"{self.address.at(row)}: {self.description} raised {error!r}"
                ) from error
            if vertex.columns:
                nodes.append((row, {**vertex.columns, "id": vertex.id}))
        if edges:
            yield edge_columns(self._records(edges), self.options)
        if nodes:
            yield self._nodes(self._records(nodes))

    def _records(self, records: list[tuple[bytes, dict[str, Any]]]) -> Rows:
        names = dict.fromkeys(name for _, record in records for name in record)
        columns = {
            name: from_values(name, [each.get(name) for _, each in records]) for name in names
        }
        return self._rows(pl.Series([row for row, _ in records]), columns)


def _edges(vertex: Vertex) -> Iterator[dict[str, Any]]:
    if not len(vertex.children):
        yield {"source": vertex.id, "target": None}
    elif vertex.weights is None:
        yield from ({"source": vertex.id, "target": child} for child in vertex.children)
    else:
        for child, weight in zip(vertex.children, vertex.weights, strict=True):
            yield {"source": vertex.id, "target": child, "weight": weight}


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
