"""Shortest paths from one vertex.

Result: each vertex's least `distance` and the `previous` vertex on the way, or nulls if no path
leads to it. Where the graph has no weights, an edge counts 1. Negative weights are refused.

Method: relaxation under the monotone schedule, which serves the nearest vertices first.

Ties go to the path that ends in the fewest edges of no length, so that `previous` cannot loop, and
then to the smallest predecessor.

Cost: each edge a small number of times.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

import stepgraph as sg


class Route(NamedTuple):
    distance: sg.Weight
    idle_hops: np.int32
    previous: sg.Id


class ShortestPaths(sg.Program):
    source: sg.Id

    class State:
        distance: sg.Weight | None = None
        previous: sg.Id = sg.NO_ID
        _idle_hops: np.int32 = np.int32(0)

    schedule = "monotone"
    Message = Route
    combine = min

    def along(self, route: Any, edge: sg.Edge) -> Route:
        distance = route.distance + edge.weight
        idle: Any = route.idle_hops + 1 if distance == route.distance else 0
        return Route(distance, idle, route.previous)

    def compute(self, v: sg.Vertex, routes: Sequence[Route]) -> None:
        if v.id == self.source:
            v.distance = 0
            v.broadcast(Route(0, v._idle_hops, v.id))
            v.settle()
        elif routes:
            distance, idle_hops, v.previous = routes[0]
            if distance != v.distance or idle_hops != v._idle_hops:
                v.distance, v._idle_hops = distance, idle_hops
                v.broadcast(Route(distance, idle_hops, v.id))


class FewestEdges(sg.Program):
    """With no weights, the first superstep to reach a vertex is its distance."""

    source: sg.Id

    class State:
        distance: int | None = None
        previous: sg.Id = sg.NO_ID

    Message = sg.Id
    combine = min

    def compute(self, v: sg.Vertex, parents: Sequence[sg.Id]) -> None:
        v.vote_to_halt()
        if parents or v.id == self.source:
            v.distance, v.previous = v.superstep, min(parents, default=sg.NO_ID)
            v.broadcast(v.id)
            v.settle()


class Distances(sg.Result):
    def pictures(self) -> "sg.Pictures":
        farthest = self.sketch.greatest("distance", "Farthest from the source")
        yield [farthest, self.sketch.distribution("distance", "All distances")]


@sg.algorithm
def shortest_paths(graph: sg.Graph, *, source: Any, **options: Unpack[sg.Options]) -> Distances:
    """The least total edge weight from `source` to each vertex.

    >>> import stepgraph as sg
    >>> edges = {"from": [1, 2, 1], "to": [2, 3, 3], "weight": [2, 2, 5]}
    >>> sg.shortest_paths(edges, source=1).table.rows()
    [(1, 0, None), (2, 2, 1), (3, 4, 2)]
    """
    if place := graph.first_negative_weight():
        raise sg.InputError(
            f"{place}: the weight is negative. With no cycles, max-path --min takes those"
        )
    program = ShortestPaths if "weight" in graph.edge_columns else FewestEdges
    return Distances.of(sg.run(program(source=source), graph, **options))
