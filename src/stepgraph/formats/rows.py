"""A frame that remembers where its rows came from, so that an error can name the line."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.cells import shown


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    locate: Callable[[int], str]
    textual: bool = False
    """Whether the source has no types, so that the text `7` is the integer."""
    decimal_comma: bool = False

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    def holding(self, frame: pl.DataFrame) -> Self:
        """The same rows with other columns."""
        return replace(self, frame=frame)

    def select(self, *columns: pl.Expr | str, **named: pl.Expr | str) -> Self:
        return self.holding(self.frame.select(*columns, **named))

    def keep(self, wanted: pl.Series) -> Self:
        if wanted.all(ignore_nulls=False):
            return self
        locate = self.locate
        return replace(
            self, frame=self.frame.filter(wanted), locate=lambda row: locate(wanted.arg_true()[row])
        )

    def filled(self) -> Self:
        """Without the rows that are wholly blank."""
        if not all(column.has_nulls() for column in self.frame):
            return self
        return self.keep(self.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())

    def explode(self, *lists: str) -> Self:
        """A row for each item of the list columns, and none for an empty or missing list."""
        locate, lengths = self.locate, self[lists[0]].list.len().fill_null(0)
        return replace(
            self,
            frame=self.frame.explode(lists, empty_as_null=False, keep_nulls=False),
            locate=lambda row: locate(lengths.cum_sum().search_sorted(row, side="right")),
        )

    def refuse(self, faulty: pl.Series, problem: str, quoting: pl.Series | None = None) -> None:
        """Raise at the first faulty row. A `{}` in `problem` is that row's cell of `quoting`."""
        if faulty.any():
            row = faulty.arg_true()[0]
            if quoting is not None:
                problem = problem.replace("{}", shown(quoting[row]))
            raise InputError(f"{self.locate(row)}: {problem}")
