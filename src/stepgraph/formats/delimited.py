"""Edge lists, node tables and task tables as delimited text."""

import copy
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Self

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.cells import PLAIN_INTEGER
from stepgraph.formats.dialect import SPACES, Dialect, find_dialect
from stepgraph.formats.flat import flattened
from stepgraph.formats.lines import LineReader
from stepgraph.formats.reader import Source
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.formats.text import Block, Head
from stepgraph.graph.columns import Columns

_Schema = dict[str, type[pl.DataType]]


class CsvReader(LineReader):
    """Polars parses a block straight to numbers if it can, else to text. Only a block that it
    rejects goes to Python's parser, which is more lenient and can name the faulty line."""

    quoted = True

    def prepare(self, head: Head, like: Dialect | None = None) -> None:
        self.dialect = find_dialect(head, self.options, self.nodes, self.source.name, like)
        self.roles = self.dialect.header.roles
        self.names = self.columns = self.dialect.header.names
        self.start = head.offset(self.dialect.header.start)
        self.decimal_comma = self.dialect.separator == ";"
        self.floated = self.dialect.floated_column(head.complete and len(head.lines) < 1000)
        self.multiline = any(line.count('"') % 2 for line in head.lines if '"' in line)
        self.splittable = not (head.recoded or self.multiline)
        kind = "CSV" if self.dialect.header.written else "CSV with no header"
        self.description = self.roles.describe(kind, self.options.reverse)

    def sibling(self, source: Source) -> Self:
        reader = copy.copy(self)
        reader.source = source
        reader.prepare(Head.of(source), self.dialect)
        return reader

    def parse(self, block: Block) -> Columns:
        block = Block(block.source, block.offset, self._without_comments(block.data))
        frame = self._numbers(block.data)
        if frame is None:
            frame = self._text(block)

        def locate(row: int) -> str:
            return block.where(next(islice(self._records(block), row, None), (0,))[0])

        rows = Rows(frame, locate, textual=True, decimal_comma=self.decimal_comma)
        first = self.roles.ids[0]
        if self.dialect.header.written and frame.schema[first] == pl.String:
            repeated = rows[first].eq_missing(first)  # as where files were joined end to end
            if repeated.any():
                last = self.roles.weight or self.roles.ids[-1]
                rows = rows.keep(~(repeated & rows[last].cast(pl.String).eq_missing(last)))
        if self.floated:
            plain = rows[self.floated].str.strip_suffix(".0")
            rows = rows.holding(rows.frame.with_columns(plain))
        return table_columns(rows, self.roles, self.options)

    def _without_comments(self, data: bytes) -> bytes:
        if b"#" not in data or self.multiline:
            return data
        fields = rb"[^\s#](?:[^\n%s]*+%s){%d}" % (
            *[re.escape(self.dialect.separator.encode())] * 2,
            len(self.columns) - 1,
        )
        comment = rb"\n#(?!%s)[^\n]*" % fields if self.dialect.hash_starts_id else rb"\n#[^\n]*"
        return re.sub(comment, b"\n", b"\n" + data)[1:]

    def _numbers(self, data: bytes) -> pl.DataFrame | None:
        """The block with ids and weights parsed as the numbers that the head suggests."""
        kinds = {name: _integer_type(self.dialect.sample[name]) for name in self.columns}
        if not all(kinds[name] for name in self.roles.ids) or self.floated or _has_padding(data):
            return None
        if self.roles.id and self.roles.source:
            return None
        schema: _Schema = {name: kinds[name] or pl.String for name in self.columns}
        for name in self.columns:
            if name == self.roles.weight:
                schema[name] = kinds[name] or pl.Float64
            elif kinds[name] and name not in self.roles.ids:
                schema[name] = pl.Int64
        return self._polars(data, schema)

    def _text(self, block: Block) -> pl.DataFrame:
        schema: _Schema = dict.fromkeys(self.columns, pl.String)
        data = _single_spaced(block.data) if self.dialect.separator == SPACES else block.data
        frame = self._polars(data, schema)
        if frame is None:
            frame = pl.DataFrame([row for _, row in self._records(block)], schema, orient="row")
            return _stripped(frame)
        return frame

    def _polars(self, data: bytes, schema: _Schema) -> pl.DataFrame | None:
        """The block's rows, or None unless they are all regular."""
        separator = self.dialect.separator
        if separator == SPACES and b"\t" in data:
            return None
        kinds = [*schema.values(), *[pl.String] * (self.dialect.width - len(schema))]
        fields = {str(position): kind for position, kind in enumerate(kinds)}
        # A header of our own fixes the width, whatever the block's first line is like.
        text = separator.join(fields).encode() + b"\n" + data
        try:
            frame = pl.read_csv(text, separator=separator, schema=fields)
        except pl.exceptions.PolarsError:
            return None
        margins = b"\t\xa0" if separator == SPACES else b' \t\xa0"'.replace(separator.encode(), b"")
        if pl.String in kinds and any(mark in data for mark in margins):
            frame = _stripped(frame)
        if any(spare.null_count() < len(spare) for spare in frame.get_columns()[len(schema) :]):
            return None
        frame = pl.DataFrame(dict(zip(schema, frame, strict=False)))
        return None if self._may_be_short(frame, data) else frame

    @property
    def _needed(self) -> int:
        """The fewest fields in a row. Blank cells after these may be left out."""
        ends = self.roles.ids if self.roles.id is None else [self.roles.id]
        return max(map(self.columns.index, ends)) + 1

    def _may_be_short(self, frame: pl.DataFrame, data: bytes) -> bool:
        if self.dialect.separator == SPACES:  # Any blank may be a second space, not a cell.
            blanks = sum(frame[name].null_count() for name in self.columns[: self._needed])
            filled = pl.any_horizontal(pl.all().is_not_null())
            return bool(blanks) and blanks > self._needed * frame.filter(~filled).height
        missing = frame[self.columns[self._needed - 1]].is_null()
        if not missing.any():
            return False
        lines = pl.read_lines(b"\n" + data).to_series()[1:]
        if len(lines) != frame.height:
            return True
        lines = lines.filter(missing).str.replace_all(r'"[^"]*"', "x")
        fields = lines.str.count_matches(self.dialect.separator, literal=True) + 1
        return ((fields < self._needed) & (lines.str.strip_chars() != "")).any()

    def _records(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """Each row, padded to the table's width, and the line on which it starts."""
        separator, width, needed = self.dialect.separator, len(self.columns), self._needed
        data = _single_spaced(block.data) if separator == SPACES else block.data
        lines = io.StringIO(data.decode(), newline="\n")
        records = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = 0
        try:
            for row in records:
                if "".join(row[width:]).strip() or (len(row) < needed and "".join(row).strip()):
                    advice = (
                        "If each line lists a vertex's neighbours, give --format adjacency"
                        if separator == SPACES
                        else f"Put a field that holds {separator!r} in double quotes"
                        if len(row) > width
                        else f"Keep the {separator!r} before a blank field"
                    )
                    problem = f"expected {width} fields but found {len(row)}. {advice}"
                    raise InputError(f"{block.where(line)}: {problem}")
                yield line, (row + [""] * width)[:width]
                line = records.line_num
        except csv.Error as error:
            advice = "Close each quoted field, and double any quote inside it"
            raise InputError(f"{block.where(line)}: {error}. {advice}") from None


def _integer_type(cells: list[str]) -> type[pl.DataType] | None:
    if not all(PLAIN_INTEGER.fullmatch(cell) for cell in cells if cell):
        return None
    return pl.Int32 if max(map(len, cells), default=0) < 10 else pl.Int64


def _has_padding(data: bytes) -> bool:
    """Whether a field may be `007`, `+7` or `-0`, which a parser of integers would tidy."""
    if b"+" in data or re.match(rb"0\d", data) or (b"-" in data and re.search(rb"-0(?!\.)", data)):
        return True
    text, step = np.frombuffer(data, np.uint8), 1 << 17  # A step's masks stay in the cache.
    for start in range(0, len(text), step):
        window = text[start : start + step + 2]
        digit = window - ord("0") < 10
        inside = digit[:-2] | (window[:-2] == ord("."))
        if ((window[1:-1] == ord("0")) & digit[2:] & ~inside).any():
            return True
    return False


def _single_spaced(data: bytes) -> bytes:
    """Each run of spaces and tabs as one space, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    for neighbour in (-1, 1):
        beside = np.roll(text, neighbour)
        spare = (text == ord(" ")) & (beside <= ord(" "))
        text = text[~spare] if spare.any() else text
    return text[1:-1].tobytes()


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars()
    return frame.with_columns(pl.when(text != "").then(text).name.keep())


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
