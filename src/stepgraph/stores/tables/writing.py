"""Writing to a table, so that it ends up with the new cells and none of an earlier run's.

Every cell of a run has one time. Writing it again changes nothing, so tasks may be retried; and
once all are written, a cell in the run's own columns with an earlier time is stale.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic

import polars as pl

from stepgraph.errors import OutputError
from stepgraph.graph.columns import Columns
from stepgraph.stores.tables.address import Column, resolve
from stepgraph.stores.tables.encoders import (
    Data,
    Encoder,
    GraphEncoder,
    LayoutEncoder,
    ResultEncoder,
)
from stepgraph.stores.tables.labels import conjunction
from stepgraph.stores.tables.layout import Location
from stepgraph.stores.tables.store import RefusalError, Store, connect

_PARTLY_WRITTEN = ". The table is partly written: put that right and run again."


@dataclass(frozen=True)
class Writer(Generic[Data]):
    """One run's output. It can be pickled, and its `write` called anywhere."""

    encoder: Encoder[Data]
    labels: frozenset[str]
    time: int

    def write(self, data: Data) -> int:
        """Store all the rows of some ids, and return the number of cells."""
        return self.put(self.encoder.encode(data))

    def put(self, cells: pl.DataFrame) -> int:
        """Store cells that the encoder has made, and return their number."""
        with connect(self.encoder.address, partly_written) as store:
            store.put(cells, conjunction(self.labels), self.time)
        return cells.height

    def finish(self, written: int = 0) -> None:
        """Delete what is stale. Given the sum of what `write` returned, check that it shows."""
        with connect(self.encoder.address, partly_written) as store:
            if self._sweep(store, written) and (stale := self._sweep(store, written)):
                raise RefusalError(
                    f"{stale:,} stale cells would not go; name their labels in auths="
                )

    def _sweep(self, store: Store, written: int) -> int:
        fresh = deleted = 0
        for keys in store.keys(self.encoder.columns):
            own = keys.filter(self.encoder.owns())
            for row in own.filter(pl.col("time") > self.time)["row"].head(1):
                raise partly_written(
                    f"{self.encoder.address.at(row)}: a cell is newer than this result; "
                    "look for another writer, or a wrong clock"
                )
            stale = own.filter(pl.col("time") < self.time)
            if stale.height:
                store.delete(stale, self.labels)
            fresh += own.height - stale.height
            deleted += stale.height
        if fresh < written:
            raise RefusalError(
                f"only {fresh:,} of the {written:,} cells written can be read back; "
                "look for a later delete, a wrong clock, or a label that the user lacks"
            )
        return deleted


def check_output(
    location: Location,
    labels: frozenset[str] = frozenset(),
    drop_labels: bool = False,
    *,
    graph: bool = False,
    inputs: Iterable[Location] = (),
) -> None:
    """Fail now if a result, or a `graph`, could not be written, or would damage the `inputs`."""
    encoder: Encoder[Any] = _graph_encoder(location) if graph else _table_encoder(location, ())
    output = encoder.address
    for source, _ in map(resolve, inputs if graph else [location, *inputs]):
        if (source.scheme, source.table) != (output.scheme, output.table):
            continue
        if graph and source.server == output.server:
            for read, written in product(source.graph_columns, encoder.columns):
                if read.overlaps(written):
                    raise OutputError(f"{output}: that would replace the input's column {read}")
        elif not graph and source.edges in [Column(column.family) for column in encoder.columns]:
            raise OutputError(
                f"{output}: every cell in {source.edges} is an edge; name another family="
            )
    _open(encoder, labels, drop_labels)


def open_writer(
    location: Location,
    names: Sequence[str],
    *,
    labels: frozenset[str] = frozenset(),
    drop_labels: bool = False,
) -> Writer[pl.DataFrame]:
    """A writer of result tables that have the columns `names`."""
    return _open(_table_encoder(location, names), labels, drop_labels)


def write_table(
    table: pl.DataFrame,
    location: Location,
    *,
    labels: frozenset[str] = frozenset(),
    drop_labels: bool = False,
) -> None:
    """Store a result, sorted by `id`, in place of any earlier one."""
    writer = open_writer(location, table.columns, labels=labels, drop_labels=drop_labels)
    writer.finish(writer.write(table))


def write_graph(graph: Columns, location: Location, *, drop_labels: bool = False) -> None:
    """Store a graph in place of any earlier one."""
    writer = _open(_graph_encoder(location), graph.labels, drop_labels)
    writer.finish(writer.write(graph))


def _table_encoder(location: Location, names: Sequence[str]) -> Encoder[pl.DataFrame]:
    address, layout = resolve(location)
    return LayoutEncoder(address, layout) if layout else ResultEncoder(address, names)


def _graph_encoder(location: Location) -> Encoder[Columns]:
    address, layout = resolve(location)
    if layout:
        raise OutputError(f"{address}: a Layout writes results; for a graph, give a plain URL")
    return GraphEncoder(address)


def _open(encoder: Encoder[Data], labels: frozenset[str], drop_labels: bool) -> Writer[Data]:
    if encoder.address.start or encoder.address.stop:
        raise OutputError(f"{encoder.address}: start= and stop= are for reading; leave them out")
    with connect(encoder.address, OutputError, check=encoder.columns) as store:
        if labels and not store.holds(conjunction(labels)):
            if not drop_labels:
                raise RefusalError(
                    "the input has visibility labels, which this server does not enforce; "
                    "pass --drop-labels (drop_labels=True) to write without them"
                )
            labels = frozenset()
    return Writer(encoder, labels, time.time_ns() // 1_000_000)


def partly_written(message: str) -> OutputError:
    """The error for a write that fails once it has begun."""
    return OutputError(message.removesuffix(_PARTLY_WRITTEN) + _PARTLY_WRITTEN)
