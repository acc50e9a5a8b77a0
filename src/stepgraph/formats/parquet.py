"""Parquet tables, a range of rows at a time."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from stepgraph.formats.cells import narrowed
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.roles import find_roles
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.graph.columns import Columns

_BATCH_ROWS = 4 << 20


class ParquetReader(Reader):
    splittable = True
    textual = False

    def prepare(self) -> None:
        with self.source.open() as stream:
            self.names = names = _table(stream).names
        self.roles = find_roles(names, self.options, self.nodes, self.source.name)
        self.description = self.roles.describe("Parquet", self.options.reverse)

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        table = _table(stream)
        for first, frame in table.batches(share, {*self.roles.ids, self.roles.weight}):
            yield table_columns(self._rows(frame, first), self.roles, self.options)

    def _rows(self, frame: pl.DataFrame, first: int) -> Rows:
        name = self.source.name
        return Rows(frame, lambda row: f"{name}, row {first + row + 1}")


class _MappedTable:
    """Polars maps a local file into memory, and touches only what it needs."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.rows = pl.scan_parquet(stream)
        self.names = self.rows.collect_schema().names()
        self.height: int = self.rows.select(pl.len()).collect().item()

    def batches(self, share: Share, narrow: set[str | None]) -> Iterator[tuple[int, pl.DataFrame]]:
        """Integers are narrowed as they are decoded, while they are still in the cache."""
        span, kinds = share.of(self.height), self.rows.collect_schema()
        wide = [name for name in self.names if name in narrow and kinds[name] == pl.Int64]
        for first in span[::_BATCH_ROWS] or [span.start]:
            rows = self.rows.slice(first, min(_BATCH_ROWS, span.stop - first))
            try:
                frame = rows.cast(dict.fromkeys(wide, pl.Int32)).collect(engine="streaming")
            except pl.exceptions.InvalidOperationError:
                frame, wide = rows.collect(), []
            yield first, frame


class _RemoteTable:
    """Polars would fetch all of any other stream, whereas Arrow fetches by row group."""

    def __init__(self, stream: IO[bytes]) -> None:
        from pyarrow.parquet import ParquetFile

        self.file = ParquetFile(stream)
        self.names: list[str] = self.file.schema_arrow.names
        self.height: int = self.file.metadata.num_rows

    def batches(self, share: Share, narrow: set[str | None]) -> Iterator[tuple[int, pl.DataFrame]]:
        groups = share.of(self.file.num_row_groups)
        first = sum(self.file.metadata.row_group(group).num_rows for group in range(groups.start))
        for batch in self.file.iter_batches(_BATCH_ROWS, list(groups)) if groups else ():
            columns = pl.DataFrame(batch).get_columns()
            yield first, pl.DataFrame([narrowed(c) if c.name in narrow else c for c in columns])
            first += batch.num_rows


def _table(stream: IO[bytes]) -> _MappedTable | _RemoteTable:
    if isinstance(getattr(stream, "raw", stream), io.FileIO | io.BytesIO):
        return _MappedTable(stream)
    return _RemoteTable(stream)


def write_table(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    rest = iter(frames)
    first = next(rest, pl.DataFrame())
    rows = register_io_source(lambda *_: chain([first], rest), schema=first.schema)
    rows.sink_parquet(stream)
