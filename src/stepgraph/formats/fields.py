"""Blocks of delimited text to rows.

Polars parses a block straight to numbers if it can, else to text. Only a block that it rejects
goes to Python's parser, which is more lenient and can name the faulty line.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats import integers
from stepgraph.formats.cells import PLAIN_INTEGER, SHEET_ERROR, has_padding
from stepgraph.formats.dialect import SPACES, Dialect
from stepgraph.formats.rows import Rows
from stepgraph.formats.text import Block

_Schema = dict[str, type[pl.DataType]]


class FieldParser:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.roles = dialect.header.roles
        self.columns = dialect.header.names
        self.decimal_comma = dialect.separator == ";"
        self.schema = self._likely_schema()

    def rows(self, block: Block) -> Rows:
        block = self._without_comments(block)
        frame = self._integers(block.data)
        text_ids = self.schema[self.roles.ids[0]] == pl.String
        if frame is None and (text_ids or not has_padding(block.data)):
            frame = self._polars(block.data, self.schema)
        if frame is None:
            frame = self._text(block)

        def locate(row: int) -> str:
            return block.where(next(islice(self._records(block), row, None), (0,))[0])

        return Rows(frame, locate, textual=True, decimal_comma=self.decimal_comma).filled()

    def _without_comments(self, block: Block) -> Block:
        separator, gaps = re.escape(self.dialect.separator.encode()), len(self.columns) - 1
        full_row = rb"[^\s#](?:[^\n%s]*+%s){%d}" % (separator, separator, gaps)
        unless = full_row if self.dialect.hash_starts_id else SHEET_ERROR.encode()
        return block.without_comments(self.dialect.comments.encode(), unless)

    def _likely_schema(self) -> _Schema:
        """The types that the head suggests."""
        kinds = {name: _integer_type(self.dialect.sample[name]) for name in self.columns}
        if self.roles.listed or not all(map(kinds.get, self.roles.ids)):
            kinds = {name: kind for name, kind in kinds.items() if name == self.roles.weight}
        if self.roles.weight in kinds and not self.decimal_comma:
            sample = "".join(self.dialect.sample[self.roles.weight])
            if not kinds[self.roles.weight] and sample.strip("0123456789+-"):
                kinds[self.roles.weight] = pl.Float64
        return {name: kinds.get(name) or pl.String for name in self.columns}

    def _integers(self, data: bytes) -> pl.DataFrame | None:
        """The block's rows, if they are all full of plain integers."""
        if not all(kind.is_integer() for kind in self.schema.values()):
            return None
        spaced, width = self.dialect.separator == SPACES, len(self.columns)
        fields = integers.parse(data, b" \t" if spaced else self.dialect.separator.encode())
        if fields is None or len(fields.gaps) % width or fields.gaps.max() >= integers.BLANK:
            return None
        line_ends = fields.gaps == ord("\n")
        if (
            width * np.count_nonzero(line_ends) > len(line_ends)
            or not line_ends[width - 1 :: width].all()
        ):
            return None
        return pl.DataFrame(
            {name: fields.values[at::width].copy() for at, name in enumerate(self.columns)}
        )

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
        if separator == SPACES:
            data = data.replace(b"\t", b" ")
        if b'"' in data and _has_loose_quotes(data, separator):
            return None
        kinds = list(schema.values())
        kinds += [pl.String] * (self.dialect.width - len(schema))
        fields: _Schema = {str(position): kind for position, kind in enumerate(kinds)}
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
                        "If the file is not a table, give --format"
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
            problem = str(error).partition(" - ")[0]  # The rest is advice for programmers.
            raise InputError(f"{block.where(line)}: {problem}. {advice}") from None


def _integer_type(cells: list[str]) -> type[pl.DataType] | None:
    if not all(PLAIN_INTEGER.fullmatch(cell) for cell in cells if cell):
        return None
    return pl.Int32 if max(map(len, cells), default=0) < 10 else pl.Int64


def _has_loose_quotes(data: bytes, separator: str) -> bool:
    """Whether a quote is unpaired, or opens a field after a space. Polars misreads both."""
    spaced = (b'%s "' % before in data for before in (separator.encode(), b"\n", b" "))
    return data.count(b'"') % 2 == 1 or data.startswith(b' "') or (b" " in data and any(spaced))


def _single_spaced(data: bytes) -> bytes:
    """Each run of spaces and tabs as one space, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    for neighbour in (-1, 1):
        spare = (text == ord(" ")) & (np.roll(text, neighbour) <= ord(" "))
        text = text[~spare] if spare.any() else text
    return text[1:-1].tobytes()


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String).str.strip_chars()
    return frame.with_columns(pl.when(text != "").then(text).name.keep())
