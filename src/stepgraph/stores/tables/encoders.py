"""Results and graphs as cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.formats.cells import shown
from stepgraph.formats.export import Export
from stepgraph.graph.columns import Columns
from stepgraph.stores.tables.address import BINARY_TYPES, Address, Column
from stepgraph.stores.tables.buffers import big_endian
from stepgraph.stores.tables.layout import Cell, Layout

Data = TypeVar("Data")

_KEY = ("row", "family", "qualifier")


class Encoder(ABC, Generic[Data]):
    """Turns data into cells, all of which lie in its own `columns`."""

    scatters = False
    """Whether the data of different ids may give cells of one row, which must then be `merged`."""

    def __init__(self, address: Address, columns: Sequence[Column]) -> None:
        self.address = address
        self.columns = columns

    @abstractmethod
    def encode(self, data: Data, /) -> pl.DataFrame:
        """The `row`, `family`, `qualifier` and `value` of cells, with those of a row together."""

    def merged(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Cells in any order and with repeats, as `encode` gives them."""
        cells = cells.unique()
        self._refuse(cells, pl.struct(_KEY).is_duplicated(), "is given two values by the layout")
        return cells.sort("row")

    def _refuse(self, cells: pl.DataFrame, wrong: pl.Expr, problem: str) -> None:
        for row, family, qualifier in cells.filter(wrong).select(_KEY).head(1).rows():
            raise OutputError(f"{self.address.at(row)}: {Column(family, qualifier)} {problem}")

    def owns(self) -> pl.Expr:
        """Whether a cell is this encoder's to replace."""
        return pl.any_horizontal(column.matches() for column in self.columns)

    def _bytes(self, values: pl.Series, name: str) -> pl.Series:
        """Values as text, or as the binary type that the address gives to `name`."""
        value = pl.col(values.name)
        if kind := self.address.binary.get(name):
            numbers = values.cast(BINARY_TYPES[kind], strict=False)
            exact = numbers.cast(values.dtype, strict=False) == values
            kept = numbers.is_not_null() if numbers.dtype.is_float() else exact
            for misfit in values.filter(values.is_not_null() & ~kept.fill_null(False)).head(1):
                raise OutputError(f"{self.address}: {name} {misfit!r} is no {kind}; change binary=")
            return numbers.to_frame().select(big_endian(value, kind)).to_series()
        if values.dtype.is_nested():
            wrapped = pl.struct(v=value).struct.json_encode()
            value = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
        return values.to_frame().select(value.cast(pl.String).cast(pl.Binary)).to_series()

    def _cells(self, frame: pl.DataFrame, name: str, column: Column) -> pl.DataFrame:
        """A cell for each value that a frame has under `name`."""
        frame = frame.filter(pl.col(name).is_not_null())
        cells = {"row": self._bytes(frame["id"], "id"), "value": self._bytes(frame[name], name)}
        return pl.DataFrame(cells).with_columns(family=column.family, qualifier=column.qualifier)


class ResultEncoder(Encoder[pl.DataFrame]):
    """A column is a qualifier. An id's second row is in `name#2`, its third in `name#3`."""

    def __init__(self, address: Address, names: Sequence[str]) -> None:
        super().__init__(address, [Column(address.family)])
        self.names = [name for name in names if name != "id"]
        # The URL of the input may serve for the output too.
        known = {"id", "weight", *names, *(column.name for column in address.columns)}
        if names and (unknown := address.binary.keys() - known):
            raise OutputError(
                f"{address}: binary= names {min(unknown)!r}, but the result has {', '.join(names)}"
            )

    def owns(self) -> pl.Expr:
        # Qualifiers need not be text, so the pattern is matched against their hexadecimal.
        names = "|".join(name.encode().hex() for name in self.names)
        return pl.col("qualifier").bin.encode("hex").str.contains(f"^({names})(23(3[0-9])+)?$")

    def encode(self, table: pl.DataFrame) -> pl.DataFrame:
        if not self.names:
            raise OutputError(f"{self.address}: the result has no column to store beside its ids")
        index = pl.int_range(pl.len())
        first = pl.when(pl.col("id").ne_missing(pl.col("id").shift())).then(index).forward_fill()
        suffix = pl.when(index > first).then(pl.format("#{}", index - first + 1)).fill_null("")
        places = table.select(index=index, suffix=suffix.cast(pl.Binary))
        parts = [
            self._cells(table, name, Column(self.address.family, name.encode())).hstack(
                places.filter(table[name].is_not_null())
            )
            for name in self.names
        ]
        cells = pl.concat(parts).sort("index", maintain_order=True)
        return cells.select("row", "family", pl.col("qualifier") + pl.col("suffix"), "value")


class LayoutEncoder(Encoder[pl.DataFrame]):
    """Whatever a user's `Layout.cells` says."""

    scatters = True

    def __init__(self, address: Address, layout: Layout) -> None:
        super().__init__(address, Column.declared(layout, "writes"))
        self.layout = layout

    def encode(self, table: pl.DataFrame) -> pl.DataFrame:
        found = [
            [part if isinstance(part, bytes) else str(part).encode() for part in cell]
            for record in table.iter_rows(named=True)
            for cell in self.layout.cells(record)
            if Cell(*cell).value is not None
        ]
        cells = pl.DataFrame(found, dict.fromkeys(Cell._fields, pl.Binary), orient="row")
        self._refuse(cells, ~self.owns(), "is not among the layout's `writes`")
        return self.merged(cells)


class GraphEncoder(Encoder[Columns]):
    """A graph in the layout that its address gives, so that the same address reads it back."""

    def __init__(self, address: Address) -> None:
        if (address.children is None) == (address.edges is None):
            raise OutputError(f"{address}: add either children=FAMILY:QUALIFIER or edges=FAMILY")
        super().__init__(address, address.graph_columns)

    def encode(self, graph: Columns) -> pl.DataFrame:
        export = Export(graph)
        edges = export.edges.select(pl.col("^weight$"), id="source", target="target")
        leaves = export.vertices.select("id").filter(~pl.col("id").is_in(edges["id"].implode()))
        link = self._listed if self.address.children else self._qualified
        cells = pl.concat([*link(edges, leaves), *self._nodes(export.vertices)])
        return cells.sort("row")

    def _listed(self, edges: pl.DataFrame, leaves: pl.DataFrame) -> Iterator[pl.DataFrame]:
        assert self.address.children
        if "weight" in edges.columns:
            raise OutputError(f"{self.address}: children= has no place for weights; use edges=")
        separator, child = self.address.separator, pl.col("target").cast(pl.String)
        altered = child.str.contains(separator, literal=True) | (child != child.str.strip_chars())
        for misfit in edges.filter(altered)["target"].head(1):
            raise OutputError(
                f"{self.address}: the id {shown(misfit)} would not survive in a list of children; "
                "use another separator=, or edges="
            )
        lists = edges.group_by("id").agg(children=child.str.join(separator))
        for rows in lists, leaves.with_columns(children=pl.lit("")):
            yield self._cells(rows, "children", self.address.children)

    def _qualified(self, edges: pl.DataFrame, leaves: pl.DataFrame) -> Iterator[pl.DataFrame]:
        assert self.address.edges
        ends = edges.select("id", "target")
        for source, target in ends.filter(ends.is_duplicated()).head(1).rows():
            raise OutputError(
                f"{self.address}: the edge from {shown(source)} to {shown(target)} is repeated, "
                "and edges= holds each once; use children=, or merge the repeats"
            )
        # A cell with no qualifier keeps a vertex that has no edges.
        blank = Column(self.address.edges.family, b"")
        yield self._cells(leaves, "id", blank).with_columns(value=b"")
        if "weight" in edges.columns:
            cells = self._cells(edges, "weight", blank)
        else:
            cells = self._cells(edges, "id", blank).with_columns(value=b"")
        yield cells.with_columns(qualifier=self._bytes(edges["target"], "id"))

    def _nodes(self, vertices: pl.DataFrame) -> Iterator[pl.DataFrame]:
        names = vertices.columns[1:]
        if names and not self.address.columns:
            raise OutputError(
                f"{self.address}: say which of the vertex columns {names} to store, "
                "with columns=FAMILY:NAME,..."
            )
        for column in self.address.columns:
            if column.name not in names:
                raise OutputError(f"{self.address}: the graph has no vertex column {column.name!r}")
            yield self._cells(vertices, column.name, column)
