"""Accumulo, through its Java client.

The client resumes a scan by itself after an expired session, a split or a restart. Cells leave and
enter it in the `Writable` forms of `Key`, `Value` and `Mutation`.
"""

import os
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from stepgraph.native import Span, kernel
from stepgraph.stores.tables import buffers, jvm
from stepgraph.stores.tables.address import Column, Rows
from stepgraph.stores.tables.buffers import note, number
from stepgraph.stores.tables.store import RefusalError, Store

_TIMEOUT_SECONDS = 120
_CELLS_A_CALL = 100_000
_AFTER_THE_TABLES_OWN_ITERATORS = 1_000_000
_FORM_2, _HAS_TIME, _FOUR_BYTES, _EIGHT_BYTES = b"\x80", b"\x01", b"\x8c", b"\x88"


class Accumulo(Store):
    @staticmethod
    def client() -> jvm.Client:
        client = "org.apache.accumulo:accumulo-core:2.1.4"
        return jvm.Client("accumulo", client, "org.slf4j:slf4j-nop:2.0.17")

    def open(self) -> Any:
        builder = self._class("client.Accumulo").newClientProperties()
        settings = builder.from_(str(_properties())).build()
        if self.address.server:
            settings.setProperty("instance.name", self.address.server)
        self._seconds = self.java("java.util.concurrent.TimeUnit").SECONDS
        self._client = self._class("client.Accumulo").newClient().from_(settings).build()
        return self._client

    def check(self, columns: Sequence[Column]) -> None:
        try:
            held = self._held()
        except self._class("client.AccumuloSecurityException") as refusal:
            code = refusal.getSecurityErrorCode()
            raise RefusalError(f"{code}; check the user and password in {_properties()}") from None
        if not self._client.tableOperations().exists(self.address.table):
            raise RefusalError("there is no such table; create it first")
        for auth in self.address.auths or ():
            if not held.contains(auth):
                raise RefusalError(f"the user does not hold the authorization {auth!r}")

    def holds(self, label: str) -> bool:
        # The server would take any label, but what the user cannot see could never be replaced.
        visibility = self._class("security.ColumnVisibility")(label)
        if not self._class("security.VisibilityEvaluator")(self._held()).evaluate(visibility):
            raise RefusalError(f"the user lacks the authorizations for the label {label!r}")
        return True

    def boundaries(self) -> list[bytes]:
        last_rows = self._client.tableOperations().listSplits(self.address.table)
        return [bytes(row.copyBytes()) + b"\0" for row in last_rows]

    def scan(self, columns: Sequence[Column], rows: Rows) -> Generator[pl.DataFrame]:
        given = self.address.auths
        auths = self._held() if given is None else self._class("security.Authorizations")(*given)
        return self._cells(columns, rows, auths, "user.VersioningIterator")

    def labels(self, cells: pl.DataFrame) -> frozenset[str]:
        return frozenset(label.decode() for label in cells["label"].unique() if label)

    def keys(self, columns: Sequence[Column]) -> Generator[pl.DataFrame]:
        return self._cells(columns, Rows(), self._held(), "SortedKeyIterator")

    def put(self, cells: pl.DataFrame, label: str, time: int) -> None:
        self._mutate(cells.with_columns(label=label.encode(), time=time), deleted=False)

    def delete(self, cells: pl.DataFrame, labels: frozenset[str]) -> None:
        self._mutate(cells, deleted=True)

    def _class(self, name: str) -> Any:
        return self.java(f"org.apache.accumulo.core.{name}")

    def _held(self) -> Any:
        return self._client.securityOperations().getUserAuthorizations(self._client.whoami())

    def _text(self, data: bytes) -> Any:
        return self.java("org.apache.hadoop.io.Text")(self.java("[B")(data))

    def _cells(
        self, columns: Sequence[Column], rows: Rows, auths: Any, iterator: str
    ) -> Generator[pl.DataFrame]:
        buffer = self.java("org.apache.hadoop.io.DataOutputBuffer")()
        writable = self.java("org.apache.hadoop.io.Writable")
        write = jvm.method(writable, "write", "java.io.DataOutput", given=buffer)
        writers = [
            jvm.function("Consumer", jvm.method(self.java("java.util.Map$Entry"), part), write)
            for part in ("getKey", "getValue")
        ]
        with self._client.createScanner(self.address.table, auths) as scanner:
            for family, qualifier in columns:
                if qualifier is None or Column(family) in columns:
                    scanner.fetchColumnFamily(self._text(family))
                else:
                    scanner.fetchColumn(self._text(family), self._text(qualifier))
            stop = self._text(rows.stop) if rows.stop else None
            scanner.setRange(self._class("data.Range")(self._text(rows.start), True, stop, False))
            scanner.addScanIterator(
                self._class("client.IteratorSetting")(
                    _AFTER_THE_TABLES_OWN_ITERATORS,
                    "stepgraph",
                    self._class(f"iterators.{iterator}"),
                )
            )
            scanner.setBatchSize(_CELLS_A_CALL)
            scanner.setTimeout(_TIMEOUT_SECONDS, self._seconds)
            for data in jvm.drain(scanner.iterator(), writers, buffer):
                yield buffers.unpack(data, _parse)

    def _mutate(self, cells: pl.DataFrame, deleted: bool) -> None:
        key = _field("family") + _field("qualifier") + _field("label")
        time = pl.lit(_HAS_TIME + _EIGHT_BYTES) + buffers.big_endian(pl.col("time"), "int64")
        batches = buffers.pack(
            cells,
            head=pl.lit(_FORM_2) + _field("row") + _size(pl.col("size")),
            cell=key + time + pl.lit(bytes([deleted])) + _field("value"),
            tail=_size(pl.col("count")),
        )
        mutation = self._class("data.Mutation")
        settings = self._class("client.BatchWriterConfig")()
        settings.setTimeout(_TIMEOUT_SECONDS, self._seconds)
        with self._client.createBatchWriter(self.address.table, settings) as writer:
            send = jvm.method(self._class("client.BatchWriter"), "addMutation", mutation, on=writer)
            for count, data in batches:
                read = jvm.method(
                    mutation, "readFields", "java.io.DataInput", given=jvm.source(data)
                )
                blank = jvm.generate(count, jvm.method(mutation, "new"))
                blank.peek(jvm.function("Consumer", read)).forEach(jvm.function("Consumer", send))


STORE = Accumulo


def _properties() -> Path:
    folders = [
        os.environ.get("ACCUMULO_CONF_DIR"),
        (home := os.environ.get("ACCUMULO_HOME")) and Path(home, "conf"),
        Path.home() / ".accumulo",
        "/etc/accumulo",
    ]
    for folder in filter(None, folders):
        if (path := Path(folder, "accumulo-client.properties")).exists():
            return path
    raise RefusalError("set ACCUMULO_CONF_DIR to the folder that holds accumulo-client.properties")


def _vlong(data: Span, start: int) -> tuple[int, int]:
    """Hadoop's integer at `start`, and where it ends. The first byte is it, or its size."""
    first = data[start] - (data[start] >> 7 << 8)
    if first >= -112:
        return first, start + 1
    if first >= -120:
        return number(data, start + 1, -112 - first), start - 111 - first
    return ~number(data, start + 1, -120 - first), start - 119 - first


@kernel
def _parse(data: Span, spans: Span, times: Span) -> int:
    """A cell is where its row, family, qualifier and label end; then those four, a time and a
    flag; then the value, after its size."""
    start = count = 0
    while start < len(data):
        family, start = _vlong(data, start)
        qualifier, start = _vlong(data, start)
        label, start = _vlong(data, start)
        end, start = _vlong(data, start)
        note(spans, count, 0, start, start + family)
        note(spans, count, 1, start + family, start + qualifier)
        note(spans, count, 2, start + qualifier, start + label)
        note(spans, count, 3, start + label, start + end)
        times[count], flag = _vlong(data, start + end)
        start = flag + 5 + number(data, flag + 1, 4)
        note(spans, count, 4, flag + 5, start)
        count += 1
    return count


def _size(sizes: pl.Expr) -> pl.Expr:
    """Hadoop's integers, padded to one width so that a whole column converts at once."""
    return pl.lit(_FOUR_BYTES) + buffers.big_endian(sizes, "int32")


def _field(name: str) -> pl.Expr:
    return _size(pl.col(name).bin.size()) + pl.col(name)
