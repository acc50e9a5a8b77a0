"""Excel workbooks."""

import importlib.util
import io
import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import polars as pl

from stepgraph.errors import InputError, OutputError
from stepgraph.formats.cells import shown
from stepgraph.formats.flat import flattened
from stepgraph.formats.header import find_header, known_header
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.graph.columns import Columns

MAX_ROWS = 1_048_576
_SAMPLE_ROWS = 200


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("openpyxl", "xlsxwriter"))):
        raise InputError("workbooks need a package that is missing: install stepgraph[excel]")


class WorkbookReader(Reader):
    """Reads the first visible sheet that has a known header, else the first with any rows."""

    def prepare(self) -> None:
        with self.source.open() as stream:
            samples = {
                title: sample
                for title, rows in _sheets(stream).items()
                if any(map(any, sample := list(islice(rows, _SAMPLE_ROWS))))
            }
        if not samples:
            raise InputError(f"{self.source.name} is empty: it has neither a header nor any rows")
        known = {t: known_header(rows, self.options, self.nodes) for t, rows in samples.items()}
        self.sheet = next(chain(filter(known.get, samples), samples))
        self.where = f"{self.source.name}, sheet {shown(self.sheet)}"
        self.header = known[self.sheet] or find_header(
            samples[self.sheet], self.options, self.nodes, self.where
        )
        self.names = self.header.names
        self.description = self.header.describe(f"sheet {shown(self.sheet)}", self.options.reverse)

    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        names, start = self.header.names, self.header.start
        padding = [None] * len(names)
        cells = [
            [*(cell or None for cell in row), *padding][: len(names)]
            for row in islice(_sheets(stream)[self.sheet], start, MAX_ROWS)
        ]
        frame = pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="row")
        rows = Rows(frame, lambda row: f"{self.where}, row {start + row + 1}", textual=True)
        yield table_columns(rows, self.header.roles, self.options)


def _sheets(stream: IO[bytes]) -> dict[str, Iterator[list[str]]]:
    """The rows of each visible sheet, as text."""
    require_extra()
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles, which are of no use here
        workbook = load_workbook(stream, read_only=True, data_only=True)
    return {s.title: _rows(s) for s in workbook.worksheets if s.sheet_state == "visible"}


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare them wrongly.
    for row in sheet.iter_rows(values_only=True):
        yield [_text(value) for value in row]


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return "" if value is None else str(value).strip()


def write_table(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    require_extra()
    from xlsxwriter import Workbook

    packed = io.BytesIO()
    with Workbook(packed, {"in_memory": True}) as workbook:
        sheet, row = workbook.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        for frame in map(flattened, frames):
            if max(row, 1) + frame.height > MAX_ROWS:
                raise OutputError(f"a sheet holds {MAX_ROWS:,} rows at most: choose csv or parquet")
            for values in chain([] if row else [tuple(frame.columns)], frame.iter_rows()):
                for column, value in enumerate(values):
                    if value is not None and _write_cell(sheet, row, column, value):
                        raise OutputError(f"row {row + 1} is too large for a sheet: choose csv")
                row += 1
    stream.write(packed.getbuffer())


def _write_cell(sheet: Any, row: int, column: int, value: object) -> Any:
    """Text is never a formula, and an integer that Excel would round is written as text."""
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    exact = isinstance(value, int) and abs(value) < 10**15
    if exact or (isinstance(value, float) and math.isfinite(value)):
        return sheet.write_number(row, column, value)
    return sheet.write_string(row, column, str(value))
