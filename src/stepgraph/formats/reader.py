"""What a format's reader is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import IO, Protocol, Self

import polars as pl

from stepgraph.formats import cells
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.columns import Columns


class Source(Protocol):
    """One file's bytes, decompressed. It can be opened again, which is how errors find a line."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    def open(self) -> AbstractContextManager[IO[bytes]]: ...


@dataclass(frozen=True)
class Share:
    """One of `count` equal parts of a file."""

    index: int = 0
    count: int = 1

    def of(self, total: int) -> range:
        return range(total * self.index // self.count, total * (self.index + 1) // self.count)


class Reader(ABC):
    """Made from the start of a file, and then sent to wherever each share of it is read."""

    description: str
    splittable = False
    textual = True
    """Whether values come as text, whose type is to be found from how they look."""
    verbatim: frozenset[str] = frozenset()
    """Columns that stay text, however they look here, because of how they look in other shares."""
    decimal_comma = False
    names: Sequence[str] | None = ()
    """The columns that `--weight-column` can name, or None if only reading will tell."""

    def __init__(self, source: Source, options: ReadOptions, nodes: bool = False) -> None:
        self.source = source
        self.options = options
        self.nodes = nodes
        self.prepare()

    def prepare(self) -> None:  # noqa: B027
        """Learn what the start of the file has to tell."""

    def sibling(self, source: Source) -> Self:
        """A reader for a later file of the same input."""
        return type(self)(source, self.options, self.nodes)

    @abstractmethod
    def read(self, stream: IO[bytes], share: Share) -> Iterator[Columns]:
        """Batches, each of which takes well under a second."""

    def finish(self, columns: Columns) -> Columns:
        """Give the other columns their types, which depend on all the batches."""
        if not self.textual:
            return columns
        nodes = None if columns.nodes is None else self._typed(columns.nodes, 1)
        return replace(columns, edges=self._typed(columns.edges, 2), nodes=nodes)

    def _typed(self, frame: pl.DataFrame, id_columns: int) -> pl.DataFrame:
        values = [c for c in frame.get_columns()[id_columns:] if c.name not in self.verbatim]
        return frame.with_columns(cells.typed(column, self.decimal_comma) for column in values)
