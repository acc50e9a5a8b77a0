"""Edge lists, node tables and task tables as delimited text."""

import copy
from collections.abc import Iterable
from typing import IO, Self

import polars as pl

from stepgraph.formats.dialect import Dialect, find_dialect
from stepgraph.formats.fields import FieldParser
from stepgraph.formats.flat import flattened
from stepgraph.formats.lines import LineReader
from stepgraph.formats.reader import Source
from stepgraph.formats.tabular import table_columns, without_repeated_headers
from stepgraph.formats.text import Block, Head
from stepgraph.graph.columns import Columns


class CsvReader(LineReader):
    quoted = True

    def learn(self, head: Head, like: Dialect | None = None) -> None:
        self.dialect = find_dialect(head, self.options, self.nodes, self.source.name, like)
        self.parser, header = FieldParser(self.dialect), self.dialect.header
        self.roles, self.names, self.start = header.roles, header.names, head.offset(header.start)
        self.decimal_comma = self.dialect.separator == ";"
        self.splittable = not (head.recoded or self.dialect.multiline)
        self.description = header.describe("CSV", self.options.reverse)

    def sibling(self, source: Source) -> Self:
        reader = copy.copy(self)
        reader.source = source
        reader.learn(Head.of(source), self.dialect)
        return reader

    def parse(self, block: Block) -> Columns:
        rows = self.parser.rows(block)
        if self.dialect.header.written:
            rows = without_repeated_headers(rows, self.roles)
        if (name := self.dialect.floated) and rows[name].dtype == pl.String:
            rows = rows.holding(rows.frame.with_columns(rows[name].str.strip_suffix(".0")))
        return table_columns(rows, self.roles, self.options)


def write_table(frames: Iterable[pl.DataFrame], stream: IO[bytes], separator: str = ",") -> None:
    for index, frame in enumerate(frames):
        frame = flattened(frame)
        first = frame.to_series()
        commented = first.dtype == pl.String and first.str.starts_with("#").any()
        frame.write_csv(
            stream,
            include_header=index == 0,
            separator=separator,
            quote_style="non_numeric" if commented else "necessary",
        )


def write_tab_separated(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    write_table(frames, stream, "\t")
