"""What the API asks of an engine. Whatever is large stays where the engine keeps it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import polars as pl

from stepgraph.graph.build import Profile
from stepgraph.graph.shard import Shard
from stepgraph.runtime.job import Job, Session
from stepgraph.stores.outputs import Output

Shape = Callable[[pl.DataFrame], pl.DataFrame]
"""Changes the rows of some vertices, without regard to the others'."""


_held: ContextVar[ExitStack | None] = ContextVar("held", default=None)


@contextmanager
def holding() -> Iterator[ExitStack]:
    """What an engine pushes on this stack, such as cached blocks, is let go when the job ends."""
    if outer := _held.get():
        yield outer
        return
    with ExitStack() as stack:
        stack.callback(_held.reset, _held.set(stack))
        yield stack


class Stored(Protocol):
    """A graph, wherever it is."""

    profile: Profile

    @property
    def ids(self) -> Any:
        """Has `position`, `positions` and `at`, as `Ids` does."""

    def texts(self, node_columns: list[str], edge_columns: list[str]) -> list[pl.Series]:
        """At least the distinct texts in some columns."""

    def checksum(self) -> int: ...

    def whole(self) -> Shard:
        """All of it, in this process."""

    def with_columns(self, columns: dict[str, pl.Expr]) -> "Stored":
        """With more node columns."""

    def leaving(self, column: str) -> "Stored":
        """With only the edges that leave a vertex whose node column is true."""

    def start(self, job: Job, shards: int | None) -> "Running": ...


class Running(Session, Protocol):
    def outcome(self) -> "Outcome":
        """The state as it is now, which lasts until the next order."""

    def close(self) -> None:
        """Free all that the outcome does not need."""


class Outcome(Protocol):
    """A run's state."""

    def graph(self) -> Stored:
        """With the state as node columns."""

    def unfinished(self) -> Stored | None:
        """If some vertices never computed: the graph, with those marked in the column `stuck`."""

    def trace(self, field: str, start: int) -> list[Any]:
        """The ids met by following a field from a vertex, to no vertex or to one met before."""

    def table(self, shape: Shape) -> pl.DataFrame: ...

    def to_spark(self, shape: Shape) -> Any: ...

    def write(self, shape: Shape, output: Output) -> None: ...
