"""What a program's methods are given. Each engine has its own objects with these members."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

from stepgraph.model.values import Id


class Edge(Protocol):
    """One edge. Its columns are attributes, such as `edge.weight`."""

    @property
    def other(self) -> Id:
        """The far end. In `along`, the vertex that the message goes to."""

    def __getattr__(self, column: str) -> Any: ...


class Vertex(Protocol):
    """One vertex. The fields of the program's `State` are attributes, and win a clash of names."""

    @property
    def id(self) -> Id: ...

    @property
    def superstep(self) -> int:
        """Counted from 0."""

    @property
    def num_vertices(self) -> int: ...

    @property
    def out_degree(self) -> int: ...

    @property
    def in_degree(self) -> int: ...

    @property
    def edges(self) -> Sequence[Edge]:
        """The edges that leave this vertex, in order of `other`."""

    @property
    def in_edges(self) -> Sequence[Edge]:
        """The edges that end at this vertex, in order of `other`."""

    @property
    def totals(self) -> Any:
        """What each aggregator of `Totals` came to in the previous superstep."""

    @property
    def scratch(self) -> Any:
        """A mark from 0 to 255 for every id, as in `v.scratch[id] = 1`. All are 0 at each call."""

    def random(self, seed: int = 0) -> float:
        """The next number from 0 up to 1. Each vertex, superstep and seed has its own series."""

    def broadcast(self, message: Any) -> None:
        """Send a message along every edge in the program's `direction`."""

    def broadcast_across(self, message: Any) -> None:
        """The same, but only along edges that leave the shard. It goes with `sweep`."""

    def send(self, to: Id, message: Any) -> None:
        """Send a message to any vertex."""

    def vote_to_halt(self) -> None:
        """Stop computing until a message arrives."""

    def settle(self) -> None:
        """Halt for good. Later messages are dropped, which lets the engine skip their edges."""

    def count(self, counter: str | int | Enum, by: int = 1) -> None:
        """Add to a counter, which starts each superstep at 0."""

    def add(self, aggregator: str, value: Any) -> None: ...

    def emit(self, *values: Any, **named: Any) -> None:
        """Append a `Row` to the result."""

    def __getattr__(self, field: str) -> Any: ...

    def __setattr__(self, field: str, value: Any) -> None: ...


class Shard(Protocol):
    """The vertices of one shard, in id order. The local engine has a single shard."""

    @property
    def superstep(self) -> int: ...

    @property
    def whole(self) -> bool:
        """Whether this shard is the entire graph."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Vertex]: ...

    def __contains__(self, vertex: Id) -> bool: ...

    def __getitem__(self, vertex: Id | int) -> Vertex:
        """An own vertex, by its id or by its position."""

    def index(self, vertex: Id) -> int:
        """An own vertex's position, from 0."""


@dataclass
class Step:
    """The superstep that has just ended, as `master` sees it."""

    superstep: int
    counters: Mapping[str, int]
    totals: Any
    quiet: bool
    """Whether every vertex has halted and no message is waiting, so that the run would end."""
    waking: bool = False
    halting: bool = False

    def wake_all(self) -> None:
        """Have every vertex that has not settled compute in the next superstep."""
        self.waking = True

    def halt(self) -> None:
        """End the run now."""
        self.halting = True
