"""Triangles, and the clustering coefficient as LDBC Graphalytics defines it.

Result: for each vertex, the `triangles` that it is in, whatever the edges' directions, and its
`clustering`: the directed edges among its k neighbours, over k(k - 1). Loops and repeats are
ignored. The answer is the number of triangles in the graph.

Method: each vertex shows its neighbours only those of them with a greater degree, which are few.
A triangle's lowest corner finds it, and credits the other two (Schank and Wagner, 2005).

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
    ways: np.int32


class Credit(NamedTuple):
    to: sg.Id
    triangles: np.int32
    edges: np.int32


class Find(sg.Program):
    class State:
        neighbours: int = 0
        triangles: int = 0
        edges_among: int = 0
        above: list[Link] = []
        owed: list[Credit] = []

    Message = list[Link]
    direction = "both"

    def compute(self, v: sg.Vertex, lists: Sequence[list[Link]]) -> None:
        if v.superstep == 0:
            degree: Any = min(v.in_degree + v.out_degree, 2**31 - 1)
            v.above.append(Link(v.id, degree))
        elif v.superstep == 1:
            self.look_up(v, lists)
        else:
            self.close_triangles(v, lists)
        if v.superstep < 2:
            v.broadcast(v.above)
        v.vote_to_halt()

    def look_up(self, v: sg.Vertex, lists: Sequence[list[Link]]) -> None:
        own, previous, ways = v.above[0], sg.NO_ID, v.scratch
        for edge in v.edges:
            ways[edge.other] = 1
        for edge in v.in_edges:
            ways[edge.other] |= 2
        for theirs in lists:
            other, degree = theirs[0]
            if other != previous and other != v.id:
                v.neighbours += 1
                if (degree, other) > (own.ways, v.id):
                    v.above.append(Link(other, 1 + (ways[other] == 3)))
            previous = other

    def close_triangles(self, v: sg.Vertex, lists: Sequence[list[Link]]) -> None:
        mine, place, previous = v.above, v.scratch, sg.NO_ID
        for position in range(len(mine)):
            place[mine[position].other] = position
            v.owed.append(Credit(mine[position].other, np.int32(0), np.int32(0)))
        for theirs in lists:
            second = place[theirs[0].other] if theirs[0].other != previous else 0
            previous = theirs[0].other
            for position in range(1, len(theirs) if second else 0):
                if third := place[theirs[position].other]:
                    self.credit(v, 0, theirs[position].ways)
                    self.credit(v, second, mine[third].ways)
                    self.credit(v, third, mine[second].ways)

    def credit(self, v: sg.Vertex, position: int, edges: Any) -> None:
        if position:
            to, triangles, earlier = v.owed[position]
            v.owed[position] = Credit(to, triangles + 1, earlier + edges)
        else:
            v.triangles += 1
            v.edges_among += edges


class SymmetricFind(Find):
    direction = "out"


class Settle(sg.Program):
    class State:
        neighbours: int
        triangles: int
        edges_among: int
        _owed: list[Credit] = sg.column("owed")

    Message = tuple[int, int]

    def combine(self, first: Any, second: Any) -> Any:
        return first[0] + second[0], first[1] + second[1]

    def compute(self, v: sg.Vertex, credits: Sequence[tuple[int, int]]) -> None:
        if v.superstep == 0:
            v.count("TRIANGLES", v.triangles)
            for to, triangles, edges in v._owed:
                if triangles:
                    v.send(to, (triangles, edges))
        for triangles, edges in credits:
            v.triangles += triangles
            v.edges_among += edges
        v.vote_to_halt()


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
    found = sg.run(SymmetricFind() if graph.undirected else Find(), graph, **options)
    result = sg.run(Settle(), found.graph, **options)
    pairs = pl.col("neighbours") * (pl.col("neighbours") - 1)
    clustering = pl.col("edges_among") / pairs.clip(lower_bound=1)
    return Triangles.of(
        result,
        lambda table: table.select("id", "triangles", clustering=clustering),
        triangles=result.counters["TRIANGLES"],
    )
