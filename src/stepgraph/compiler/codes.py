"""The numbers that stand for ids and text labels in one run."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from stepgraph.graph.interning import intern
from stepgraph.model.values import NO_ID
from stepgraph.native import Span

LABEL_INDEX = 0xFFFFFFFF


def literal_code(position: int) -> int:
    """The code of one of the sorted texts that a program itself mentions.

    A code's low half indexes the labels: the program's, then the data's. Its high half places it
    among the program's, so that codes compare as texts do, and compiled code needs no data.
    """
    return (2 * position + 1) << 32 | position


class Labels:
    """Every text that a run can meet."""

    def __init__(self, literals: Sequence[str], found: Sequence[pl.Series] = ()) -> None:
        self.literals = literals
        self.others: pl.Series | None = None
        if found := [texts.drop_nulls() for texts in found if texts.count()]:
            distinct = intern(found)[0]
            self.others = distinct.filter(~distinct.is_in(list(literals)))

    def __len__(self) -> int:
        return len(self.literals) + (0 if self.others is None else len(self.others))

    @cached_property
    def texts(self) -> pl.Series:
        own = pl.Series(self.literals, dtype=pl.String)
        return own if self.others is None else pl.concat([own, self.others], rechunk=True)

    def text(self, index: int) -> str:
        return self.literals[index] if index < len(self.literals) else str(self.texts[index])

    def index(self, text: str) -> int | None:
        position = bisect_left(self.literals, text)
        if position < len(self.literals) and self.literals[position] == text:
            return position
        rank = 0 if self.others is None else self.others.search_sorted(text)
        if self.others is None or rank == len(self.others) or self.others[rank] != text:
            return None
        return len(self.literals) + rank

    def code(self, text: str) -> int:
        index = self.index(text)
        if index is None:
            raise ValueError(
                f"{text!r} is new text. A label must be written in the program, "
                "or come from a parameter or a column"
            )
        return 2 * bisect_left(self.literals, text) + (index < len(self.literals)) << 32 | index

    def codes(self, texts: pl.Series) -> Span:
        if not len(texts):
            return np.empty(0, np.int64)
        own, ranks = len(self.literals), intern([self.texts, texts])[1]
        index = np.arange(len(self), dtype=np.int64)
        codes = 2 * np.searchsorted(ranks[:own], ranks[: len(self)]) + (index < own) << 32 | index
        by_rank = np.empty(len(self), np.int64)
        by_rank[ranks[: len(self)]] = codes
        return by_rank[ranks[len(self) :]]


class RunCodes:
    """Converts between what a user gives or sees and what kernels hold."""

    def __init__(self, labels: Labels, ids: Any) -> None:
        self.labels, self._ids = labels, ids
        self.alive: list[Span] = []

    def pack_id(self, given: Any) -> int | None:
        if given is None or given is NO_ID:
            return None
        number: int | None = self._ids.position(given)
        if number is None:
            raise ValueError(f"the graph has no vertex {given!r}")
        return number

    def unpack_id(self, number: int | None) -> Any:
        return None if number is None else self._ids.at(pl.Series([number]))[0]

    def number_ids(self, ids: pl.Series) -> pl.Series:
        numbers: pl.Series = self._ids.positions(ids)
        if len(unknown := ids.filter(numbers.is_null() & ids.is_not_null())):
            raise ValueError(f"the graph has no vertex {unknown[0]!r}")
        return numbers

    def pack_text(self, text: str) -> int:
        return self.labels.code(text)

    def unpack_text(self, code: int) -> str:
        return self.labels.text(code & LABEL_INDEX)

    def pack_texts(self, texts: pl.Series) -> Span:
        return self.labels.codes(texts)

    def unpack_texts(self, codes: Span) -> pl.Series:
        return self.labels.texts.gather((codes & LABEL_INDEX).astype(np.uint32))
