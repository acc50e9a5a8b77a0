"""Lines of any length, split into words. They are kept in one flat column, not a list a line."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt
import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats import integers
from stepgraph.formats.cells import narrowed, plain_integers
from stepgraph.formats.rows import Rows
from stepgraph.formats.text import Block

_Indexes = npt.NDArray[np.intp]


@dataclass(frozen=True)
class Words:
    cells: pl.Series
    """Every word in order: as integers, or as text that may yet be."""
    counts: _Indexes
    """How many of them each line has. Blank lines and comments are left out."""
    locate: Callable[[int], str]
    gaps: npt.NDArray[np.uint8] | None = None
    """The byte after each word."""

    @classmethod
    def of(cls, block: Block, gaps: bytes = b"") -> "Words":
        """Split at spaces and tabs, and at any of `gaps`."""
        data = block.without_comments(b"#").data.removesuffix(b"\n") + b"\n"
        if b"#" in data:
            data = re.sub(rb"[ \t]#(?=\s)[^\n]*", b"", data)
        if b'"' in data and (quote := re.search(rb'(?<!\S)"', data)):
            problem = "this format has no quotes, so an id cannot hold spaces: use CSV"
            raise replace(block, data=data).error(quote.start(), problem)
        gaps += b" \t\r"
        cells, after = _cells(data, gaps)
        so_far = np.flatnonzero(after == ord("\n")) + 1
        if cells.has_nulls():  # Two gaps in a row have an empty cell between them.
            empty = cells.is_null().arg_true().to_numpy()
            so_far -= np.searchsorted(empty, so_far)
            cells, after = cells.drop_nulls(), np.delete(after, empty)
        counts = np.diff(so_far, prepend=0)
        lines = np.flatnonzero(counts)
        return cls(cells, counts[lines], lambda row: block.where(int(lines[row])), after)

    @classmethod
    def of_lists(cls, lists: pl.Series, locate: Callable[[int], str]) -> "Words":
        return cls(lists.explode(), lists.list.len().to_numpy().astype(np.intp), locate)

    @property
    def starts(self) -> _Indexes:
        return np.cumsum(self.counts) - self.counts

    def heads(self, *names: str) -> Rows:
        """A row a line, of its first words."""
        starts = self.starts
        columns = {name: self.cells.gather(starts + n) for n, name in enumerate(names)}
        return Rows(pl.DataFrame(columns), self.locate, textual=True)

    def tails(self, skip: int, *names: str) -> Rows:
        """The words after the first `skip` of each line, dealt in turn to the columns `names`.

        If any are skipped, the line's first word is each row's `source`.
        """
        starts, rest, rows = self.starts, self.cells, (self.counts - skip) // len(names)
        columns = {}
        if skip:
            wanted = np.ones(len(self.cells), bool)
            wanted[starts[:, None] + np.arange(skip)] = False
            rest = rest.filter(pl.Series(wanted))
            columns["source"] = repeated(plain_integers(self.cells.gather(starts)), rows)
        dealt = (
            [rest.gather_every(len(names), n) for n in range(len(names))] if names[1:] else [rest]
        )
        frame = pl.DataFrame(dict(zip(names, dealt, strict=True)) | columns)
        return Rows(frame, by_counts(self.locate, rows), textual=True)

    def refuse(self, faulty: npt.NDArray[np.bool_], problem: str) -> None:
        """Raise at the first faulty line. A `{}` in `problem` is its number of words."""
        if faulty.any():
            line = int(faulty.argmax())
            raise InputError(f"{self.locate(line)}: {problem.format(self.counts[line])}")


def repeated(values: pl.Series, counts: _Indexes) -> pl.Series:
    if values.dtype.is_integer() and not values.has_nulls():
        return pl.Series(np.repeat(narrowed(values).to_numpy(), counts))
    return values.gather(np.repeat(np.arange(len(counts), dtype=np.uint32), counts))


def by_counts(locate: Callable[[int], str], counts: _Indexes) -> Callable[[int], str]:
    """Where a row is, if each line gave so many."""
    return lambda row: locate(int(np.searchsorted(np.cumsum(counts), row, side="right")))


def _cells(data: bytes, gaps: bytes) -> tuple[pl.Series, npt.NDArray[np.uint8]]:
    """What lies between the gaps, with null for nothing, and the gap after each."""
    if fields := integers.parse(data, gaps):
        cells, blank = pl.Series(fields.values.copy()), fields.gaps >= integers.BLANK
        cells = cells.set(pl.Series(blank), None) if blank.any() else cells
        return cells, fields.gaps & np.uint8(0x7F)
    one_a_line = data.translate(bytes.maketrans(gaps, b"\n" * len(gaps)))
    ends = np.flatnonzero(np.frombuffer(one_a_line, np.uint8) == ord("\n"))
    text = pl.read_csv(b"word\n" + one_a_line, separator="\0", quote_char=None, infer_schema=False)
    return text.to_series(), np.frombuffer(data, np.uint8)[ends]
