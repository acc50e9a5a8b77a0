"""HBase, through its Java client.

The client resumes a scan by itself after an expired scanner, a split or a restart. Cells leave it
in the form of `KeyValueCodec`, and enter it as the protocol's `MutationProto` messages.
"""

import itertools
from collections.abc import Generator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stepgraph.native import Span, kernel
from stepgraph.stores.tables import buffers, jvm
from stepgraph.stores.tables.address import Column, Rows, show
from stepgraph.stores.tables.buffers import note, number
from stepgraph.stores.tables.labels import conjunction, quote
from stepgraph.stores.tables.store import RefusalError, Store

# An empty list of authorizations would mean all of the user's, so name one that cannot exist.
_NO_AUTHORIZATIONS = ("stepgraph-none",)
_MOST_GUESSES = 64
# Protobuf fields: a mutation's type or a delete's, then the tag of the time that follows.
_PUT_AT, _DELETE, _VERSIONS_UP_TO = b"\x10\x02\x20", b"\x10\x03", b"\x20\x01\x18"


class HBase(Store):
    @staticmethod
    def client() -> jvm.Client:
        client = "org.apache.hbase:hbase-shaded-client:2.6.4-hadoop3"
        return jvm.Client("hbase", client, "org.slf4j:slf4j-nop:1.7.36")

    def open(self) -> Any:
        settings = self._class("HBaseConfiguration").create()
        if self.address.server:
            settings.set("hbase.zookeeper.quorum", self.address.server)
        self._name = self._class("TableName").valueOf(self.address.table)
        self._connection = self._class("client.ConnectionFactory").createConnection(settings)
        return self._connection

    def check(self, columns: Sequence[Column]) -> None:
        with self._connection.getAdmin() as admin:
            if not admin.tableExists(self._name):
                raise RefusalError("there is no such table; create it first")
            if not admin.isTableEnabled(self._name):
                raise RefusalError("the table is disabled; enable it first")
            families = [*map(bytes, admin.getDescriptor(self._name).getColumnFamilyNames())]
        for family in {column.family for column in columns}.difference(families):
            known = ", ".join(map(show, families))
            raise RefusalError(f"there is no family {show(family)}; add it, or name one of {known}")

    def holds(self, label: str) -> bool:
        return self._enforces_labels

    def boundaries(self) -> list[bytes]:
        with self._connection.getRegionLocator(self._name) as regions:
            return [*map(bytes, regions.getStartKeys())][1:]

    def scan(self, columns: Sequence[Column], rows: Rows) -> Generator[pl.DataFrame]:
        scan = self._class("client.Scan")().withStartRow(rows.start).withStopRow(rows.stop)
        if self.address.auths is not None:
            granted = self._class("security.visibility.Authorizations")
            scan.setAuthorizations(granted(*self.address.auths or _NO_AUTHORIZATIONS))
        elif self._enforces_labels:
            raise RefusalError(
                "cells here may carry labels, which HBase does not reveal; add auths=A,B to say "
                "which to read, or an empty auths= for unlabelled cells alone"
            )
        return self._cells(scan, columns)

    def labels(self, cells: pl.DataFrame) -> frozenset[str]:
        return frozenset(map(quote, self.address.auths or ()))

    def keys(self, columns: Sequence[Column]) -> Generator[pl.DataFrame]:
        # An old version under a looser label stays visible to those who cannot see the new one.
        scan = self._class("client.Scan")().readAllVersions()
        return self._cells(scan.setFilter(self._class("filter.KeyOnlyFilter")()), columns)

    def put(self, cells: pl.DataFrame, label: str, time: int) -> None:
        tail = _PUT_AT + _varint(np.array([time]), 9).tobytes()
        self._mutate(cells, "Put", _field(2, pl.col("value")), tail, label)

    def delete(self, cells: pl.DataFrame, labels: frozenset[str]) -> None:
        # A delete takes only cells with exactly its label, so try each that a result may have.
        terms = labels | self.labels(cells) if self._enforces_labels else frozenset()
        sizes = sorted(range(len(terms) + 1), key=lambda size: min(size, len(terms) - size))
        guesses = (each for size in sizes for each in itertools.combinations(terms, size))
        time = buffers.as_bytes(pl.col("time"), lambda times: _varint(times, 9))
        cell = pl.lit(_VERSIONS_UP_TO) + time
        for guess in itertools.islice(guesses, _MOST_GUESSES):
            self._mutate(cells, "Delete", cell, _DELETE, conjunction(guess))

    def _class(self, name: str) -> Any:
        return self.java(f"org.apache.hadoop.hbase.{name}")

    @cached_property
    def _enforces_labels(self) -> bool:
        with self._connection.getAdmin() as admin:
            return "CELL_VISIBILITY" in map(str, admin.getSecurityCapabilities())

    def _cells(self, scan: Any, columns: Sequence[Column]) -> Generator[pl.DataFrame]:
        for family, qualifier in columns:
            if qualifier is None or Column(family) in columns:
                scan.addFamily(family)
            else:
                scan.addColumn(family, qualifier)
        scan.setAllowPartialResults(True).setCacheBlocks(False)
        buffer = self.java("org.apache.hadoop.io.DataOutputBuffer")()
        encoder = self._class("codec.KeyValueCodec")().getEncoder(buffer)
        write = jvm.method(
            self._class("codec.Codec$Encoder"), "write", self._class("Cell"), on=encoder
        )
        write_row = jvm.function(
            "Consumer",
            jvm.method(self._class("client.Result"), "listCells"),
            jvm.method(
                self.java("java.lang.Iterable"),
                "forEach",
                "java.util.function.Consumer",
                given=jvm.function("Consumer", write),
            ),
        )
        with self._connection.getTable(self._name) as table, table.getScanner(scan) as scanner:
            for data in jvm.drain(scanner.iterator(), [write_row], buffer):
                yield buffers.unpack(data, _parse)

    def _mutate(
        self, cells: pl.DataFrame, kind: str, cell: pl.Expr, tail: bytes, label: str
    ) -> None:
        """Send a `kind` of mutation, given the fields that set its cells and itself apart."""
        message = self._class("shaded.protobuf.generated.ClientProtos$MutationProto")
        mutation = self._class("client.Mutation")
        steps = [jvm.method(self._class("shaded.protobuf.ProtobufUtil"), f"to{kind}", message)]
        if label:
            visibility = self._class("security.visibility.CellVisibility")
            steps.append(
                jvm.method(mutation, "setCellVisibility", visibility, given=visibility(label))
            )
        qualified = _field(2, _field(1, pl.col("qualifier")) + cell)
        column = _field(3, _field(1, pl.col("family")) + qualified)
        row = _field(1, pl.col("row"))
        head = _size(row.bin.size() + pl.col("size") + len(tail)) + row
        batches = buffers.pack(cells, head, column, pl.lit(tail))
        with self._connection.getBufferedMutator(self._name) as mutator:
            send = jvm.method(self._class("client.BufferedMutator"), "mutate", mutation, on=mutator)
            for count, data in batches:
                read = jvm.method(
                    message, "parseDelimitedFrom", "java.io.InputStream", given=jvm.source(data)
                )
                jvm.generate(count, read, *steps).forEach(jvm.function("Consumer", send))


STORE = HBase


@kernel
def _parse(data: Span, spans: Span, times: Span) -> int:
    """A cell is its size, the key's and the value's; then the row and the family, each after its
    size; then the qualifier, a time, a type and the value."""
    start = count = 0
    while start < len(data):
        row = start + 14
        family = row + number(data, start + 12, 2) + 1
        qualifier = family + data[family - 1]
        value = start + 12 + number(data, start + 4, 4)
        note(spans, count, 0, row, family - 1)
        note(spans, count, 1, family, qualifier)
        note(spans, count, 2, qualifier, value - 9)
        note(spans, count, 3, value, value)
        note(spans, count, 4, value, value + number(data, start + 8, 4))
        times[count] = number(data, value - 9, 8)
        start += 4 + number(data, start, 4)
        count += 1
    return count


def _varint(numbers: Span, width: int) -> Span:
    """Protobuf's integers, padded to one width so that a whole column converts at once."""
    digits = (numbers[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint8)).astype(np.uint8)
    digits[:, :-1] |= 0x80
    return digits


def _size(sizes: pl.Expr) -> pl.Expr:
    return buffers.as_bytes(sizes, lambda numbers: _varint(numbers, 5))


def _field(tag: int, content: pl.Expr) -> pl.Expr:
    """A protobuf field of bytes."""
    return pl.lit(bytes([tag << 3 | 2])) + _size(content.bin.size()) + content
