"""What a user writes to map rows of their own shape to vertices, and results to cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Cell(NamedTuple):
    """One cell. Those that are read hold bytes; those to be written may hold text too."""

    row: Any
    family: Any
    qualifier: Any
    value: Any


@dataclass(frozen=True)
class Vertex:
    """A vertex, the targets of its edges, their weights if they have any, and its columns."""

    id: str | int
    children: Sequence[str | int] = ()
    weights: Sequence[float] | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)


class Layout:
    """Subclass this with `reads` and `vertex` to read, or with `writes` and `cells` to write."""

    reads: Sequence[str] = ()
    """The columns that `vertex` is given, each a `family` or a `family:qualifier`."""

    writes: Sequence[str] = ()
    """The columns that hold the result, in the same form. Whatever else lies in them is deleted."""

    def vertex(self, row: bytes, cells: list[Cell]) -> Vertex | None:
        """The vertex that a whole row stands for, or None to pass over the row."""
        raise NotImplementedError

    def cells(self, record: dict[str, Any]) -> Iterable[Cell]:
        """The cells that store one row of a result's table."""
        raise NotImplementedError


@dataclass(frozen=True)
class Table:
    """A table's URL with a `Layout`, or a subclass of it that takes no arguments."""

    url: str
    layout: Layout | type[Layout] | None = None


Location = str | Table
