"""Excel workbooks."""

import importlib.util
import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

import polars as pl

from stepgraph.errors import InputError, OutputError
from stepgraph.formats.cells import shown
from stepgraph.formats.flat import flattened
from stepgraph.formats.header import find_header, known_header
from stepgraph.formats.reader import Reader, Share
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns, without_repeated_headers
from stepgraph.graph.columns import Columns

MAX_ROWS = 1_048_576
_SAMPLE_ROWS = 200
_CELL = rb"([A-Z]{1,3})(\d{1,7})"
_MERGED = re.compile(rb'<mergeCell ref="%s:[A-Z]+(\d{1,7})"' % _CELL)
_UNCALCULATED = re.compile(
    rb'<c r="%s"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>' % _CELL
)


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("openpyxl", "xlsxwriter"))):
        raise InputError("workbooks need a package that is missing: install stepgraph[excel]")


class WorkbookReader(Reader):
    """Reads the first visible sheet that has a known header, else the first with any rows."""

    def prepare(self) -> None:
        with self.source.open() as stream:
            samples = {
                title: sample
                for title, sheet in self._sheets(stream).items()
                if any(map(any, sample := list(islice(self._rows(sheet), _SAMPLE_ROWS))))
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
        names, start, roles = self.header.names, self.header.start, self.header.roles
        sheet, padding = self._sheets(stream)[self.sheet], [None] * len(names)
        cells = [
            [*(cell or None for cell in row), *padding][: len(names)]
            for row in islice(self._rows(sheet), start, MAX_ROWS)
        ]
        if any(None in row for row in cells):
            with sheet._get_source() as xml:  # A sheet that is read as a stream tells no more.
                self._explain_blanks(cells, xml.read())
        frame = pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="row")
        rows = Rows(frame, lambda row: f"{self.where}, row {start + row + 1}", textual=True)
        lone = pl.all_horizontal(True, pl.nth(range(1, len(names))).is_null())
        notes = frame.select(pl.first().str.starts_with("# ").fill_null(False) & lone)
        rows = without_repeated_headers(rows.keep(~notes.to_series()), roles)
        yield table_columns(rows, roles, self.options)

    def _explain_blanks(self, cells: list[list[str | None]], xml: bytes) -> None:
        """A blank may lie under a merged cell, or be a formula that nothing has worked out."""
        from openpyxl.utils import column_index_from_string

        def place(letters: bytes, number: bytes) -> tuple[int, int]:
            column = column_index_from_string(letters.decode()) - 1
            return int(number) - 1 - self.header.start, column

        for letters, number in _UNCALCULATED.findall(xml):
            row, column = place(letters, number)
            if row >= 0 and column < len(self.header.names):
                raise InputError(
                    f"{self.where}, row {int(number)}: the formula in column {letters.decode()} "
                    "has no saved value: open the workbook in a spreadsheet program, and save it"
                )
        for letters, top, bottom in _MERGED.findall(xml):
            first, column = place(letters, top)
            if first >= 0 and column < len(self.header.names):
                for below in cells[first + 1 : place(letters, bottom)[0] + 1]:
                    below[column] = cells[first][column] if any(below) else None

    def _sheets(self, stream: IO[bytes]) -> dict[str, Any]:
        require_extra()
        from openpyxl import load_workbook

        with self._undamaged(), warnings.catch_warnings(action="ignore"):  # about styles
            workbook = load_workbook(stream, read_only=True, data_only=True)
        return {s.title: s for s in workbook.worksheets if s.sheet_state == "visible"}

    def _rows(self, sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # Some programs declare them wrongly.
        with self._undamaged():
            for row in sheet.iter_rows(values_only=True):
                yield [_text(value) for value in row]

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{self.source.name} is a damaged workbook: save it again") from error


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
