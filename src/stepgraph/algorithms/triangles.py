"""Triangles, and the clustering coefficient as LDBC Graphalytics defines it.

Result: for each vertex, the `triangles` that it is in, whatever the edges' directions, and its
`clustering`: the directed edges among its k neighbours, over k(k - 1). Loops and repeats are
ignored. The answer is the number of triangles in the graph.

Method: each vertex shows its neighbours only those of them with a greater degree, which are few
(Schank and Wagner, 2005). So each edge among a vertex's neighbours is in just one of their lists.

Cost: O(m^1.5) for m edges at worst, and far less on most graphs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

import stepgraph as sg


class Link(NamedTuple):
    """A neighbour, and whether edges run one way or two. A list starts with its sender's degree."""

    other: sg.Id
    number: np.int32


def directions_to_neighbours(v: sg.Vertex) -> Any:
    """For each vertex: 1 for an edge to it, 2 for one from it, and 3 for both."""
    directions = v.scratch
    for edge in v.edges:
        directions[edge.other] = 1
    for edge in v.in_edges:
        directions[edge.other] |= 2
    directions[v.id] = 0
    return directions


class Count(sg.Program):
    """Its supersteps: show degrees, list the neighbours above, and look for them in each other."""

    class State:
        neighbours: int = 0
        triangles: int = 0
        edges_among: int = 0
        _above: list[Link] = []

    Message = list[Link]
    direction = "both"

    def compute(self, v: sg.Vertex, lists: Sequence[list[Link]]) -> None:
        if v.superstep == 0:
            degree: Any = min(v.in_degree + v.out_degree, 2**31 - 1)
            v._above.append(Link(v.id, degree))
        else:
            directions, previous = directions_to_neighbours(v), v.id
            for theirs in lists:
                if theirs[0].other != previous and theirs[0].other != v.id:
                    self.meet(v, theirs, directions)
                previous = theirs[0].other
        if v.superstep < 2:
            v.broadcast(v._above)
        v.count("CORNERS", v.triangles)
        v.vote_to_halt()

    def meet(self, v: sg.Vertex, theirs: list[Link], directions: Any) -> None:
        other, degree = theirs[0]
        if v.superstep == 1:
            v.neighbours += 1
            if (degree, other) > (v._above[0].number, v.id):
                v._above.append(Link(other, 1 + (directions[other] == 3)))
            return
        triangles, edges = -1, -degree  # The list's head is no third corner.
        for third, ways in theirs:
            triangles += directions[third] > 0
            edges += (directions[third] > 0) * ways
        v.triangles += triangles
        v.edges_among += edges


class SymmetricCount(Count):
    direction = "out"


class Triangles(sg.Result):
    answers = ("triangles",)
    triangles: int

    def pictures(self) -> "sg.Pictures":
        most = self.sketch.greatest("triangles", f"Triangles: {self.triangles:,}")
        yield [most, self.sketch.distribution("clustering", "Clustering")]


@sg.algorithm
def triangles(graph: sg.Graph, **options: Unpack[sg.Options]) -> Triangles:
    """Count the triangles at each vertex.

    >>> import stepgraph as sg
    >>> sg.triangles({"from": [1, 2, 3, 3], "to": [2, 3, 1, 4]}).triangles
    1
    """
    options["max_supersteps"] = None
    result = sg.run(SymmetricCount() if graph.undirected else Count(), graph, **options)
    pairs = pl.col("neighbours") * (pl.col("neighbours") - 1)
    clustering = pl.col("edges_among") / pairs.clip(lower_bound=1)
    return Triangles.of(
        result,
        lambda table: table.select("id", "triangles", clustering=clustering),
        triangles=result.counters["CORNERS"] // 3,
    )
