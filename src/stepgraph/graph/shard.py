"""A range of vertices with their edges. A whole graph is the shard that holds every vertex."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.columns import Columns
from stepgraph.graph.csr import balanced_bounds, count_targets
from stepgraph.graph.ids import Ids
from stepgraph.native import Span

Direction = Literal["out", "in", "both"]
_OPPOSITE: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
_T = TypeVar("_T")


@dataclass(frozen=True)
class Shard:
    """Indexes, such as the edges by target, are built when a program first needs them."""

    ids: Ids
    nodes: dict[str, pl.Series]
    out: Adjacency
    bounds: Span
    """The first vertex of every shard of the graph, and then the number of vertices."""
    index: int = 0
    incoming: Adjacency | None = None
    """The edges that end here. A whole graph finds its own; a part must be given them."""
    given_in_degrees: Span | None = None
    """For a part that needs these and not the edges themselves."""
    symmetric: bool = False
    """Whether every edge has its own reverse, columns aside."""
    builds_indexes: bool = True
    """False for a shard that lives for one round, and so has no time to build what it lacks."""
    _indexes: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def size(self) -> int:
        return self.out.size

    @cached_property
    def first(self) -> int:
        return int(self.bounds[self.index])

    @cached_property
    def num_vertices(self) -> int:
        return int(self.bounds[-1])

    @property
    def whole(self) -> bool:
        return len(self.bounds) == 2

    def remember(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """Keep something that depends on the edges alone for as long as they live."""
        if key not in self._indexes:
            self._indexes[key] = make()
        found: _T = self._indexes[key]
        return found

    def edges(self, direction: Direction, columns: tuple[str, ...] = ()) -> Adjacency:
        """Each own vertex's edges in a direction, with the far ends as numbers in the graph."""
        if direction == "out" or (direction == "in" and self.symmetric and not columns):
            return self.out.only(columns)
        if direction == "in" and not self.whole:
            assert self.incoming is not None
            return self.incoming.only(columns)

        def make() -> Adjacency:
            if direction == "in":
                return self.out.only(columns).transposed(self.size)
            return self.out.only(columns).merged(self.edges("in", columns), only_new=False)[0]

        return self.remember(("edges", direction, columns), make)

    def route(self, direction: Direction, columns: tuple[str, ...] = ()) -> Adjacency:
        """The same edges with the far ends as slots: own vertices, and then ghosts."""
        if self.whole:
            return self.edges(direction, columns)
        return self.remember(
            ("route", direction, columns),
            lambda: self.edges(direction, columns).in_slots(self.first, self.num_vertices),
        )

    def route_back(self, direction: Direction, columns: tuple[str, ...] = ()) -> Adjacency:
        """For each slot of a route, the own vertices that lead to it."""
        if self.whole and direction != "both":
            return self.edges(_OPPOSITE[direction], columns)
        route = self.route(direction, columns)
        if self.whole and not columns:
            return route
        return self.remember(
            ("back", direction, columns), lambda: route.transposed(self.size + len(route.ghosts))
        )

    def degrees(self, direction: Literal["out", "in"]) -> Span:
        """The number of each own vertex's edges."""

        def make() -> Span:
            if direction == "in" and self.given_in_degrees is not None:
                return self.given_in_degrees
            if direction == "in" and self.whole and not self.symmetric:
                return count_targets(self.out.targets, self.size)
            return np.diff(self.edges(direction).offsets).astype(np.uint32)

        return self.remember(("degrees", direction), make)

    def for_rounds(self, ids: Any, pulled: tuple[Direction, tuple[str, ...]] | None) -> "Shard":
        """Only the routes and degrees built so far. A `pulled` route gives way to its way back."""
        if pulled:
            self.route_back(*pulled)
            route = self.route(*pulled)
            self._indexes["route", *pulled] = replace(route, targets=route.targets[:0], columns={})
        kept = {key: index for key, index in self._indexes.items() if key[0] != "edges"}
        out = Adjacency(self.out.offsets, self.out.targets[:0])
        return Shard(ids, {}, out, self.bounds, self.index, builds_indexes=False, _indexes=kept)

    def with_nodes(self, nodes: dict[str, pl.Series]) -> "Shard":
        """With more node columns, which replace any of the same names."""
        return replace(self, nodes=self.nodes | nodes)

    def computed(self, columns: dict[str, pl.Expr]) -> dict[str, pl.Series]:
        nodes = pl.DataFrame({"id": self.ids.series, **self.nodes})
        return nodes.with_columns(**columns).select(list(columns)).to_dict()

    def columns(self, start: int, stop: int) -> Columns:
        """A range of a whole graph's vertices, and their edges, in its own ids."""
        out, ids = self.out.part(start, stop), self.ids[start:stop]
        ends = {
            "source": ids.at(pl.Series(out.sources())),
            "target": self.ids.at(pl.Series(out.targets)),
        }
        nodes = pl.DataFrame(
            {"id": ids.series, **{n: c[start:stop] for n, c in self.nodes.items()}}
        )
        return Columns(pl.DataFrame(ends | out.columns), nodes if self.nodes else None, ids.series)

    def leaving(self, column: str) -> "Shard":
        """With only the edges that leave a vertex whose node column is true."""
        kept = self.nodes[column].fill_null(False).to_numpy()
        return Shard(self.ids, self.nodes, self.out.of(kept), self.bounds, self.index)

    @staticmethod
    def joined(parts: Sequence["Shard"]) -> "Shard":
        """The whole graph, from all its shards in order."""
        nodes = {name: pl.concat([part.nodes[name] for part in parts]) for name in parts[0].nodes}
        out, bounds = Adjacency.joined([part.out for part in parts]), parts[0].bounds[[0, -1]]
        return Shard(Ids.joined([part.ids for part in parts]), nodes, out, bounds)

    def split(self, count: int, *, with_incoming: bool) -> list["Shard"]:
        """A whole graph as ranges of about equal work. Some may be empty."""
        if count == 1:
            return [self]
        bounds = balanced_bounds(self.out.offsets, count)
        incoming = self.edges("in", tuple(self.out.columns)) if with_incoming else None
        return [
            Shard(
                self.ids[start:stop],
                {name: column[start:stop] for name, column in self.nodes.items()},
                self.out.part(start, stop),
                bounds,
                index,
                incoming and incoming.part(start, stop),
                self.degrees("in")[start:stop],
                self.symmetric,
            )
            for index, (start, stop) in enumerate(pairwise(bounds.tolist()))
        ]
