"""Breadth-first search.

Result: each vertex's `depth`, the fewest edges from the source, or null if none lead to it.

Method: a vertex takes its depth from the superstep in which it first hears anything, and then
settles. That lets the engine search from the unvisited side while the frontier is large (Beamer,
Asanović and Patterson, 2012).

Cost: a superstep a level, and at most one look at each edge.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

import stepgraph as sg


class BreadthFirst(sg.Program):
    source: sg.Id

    class State:
        depth: np.int32 | None = None

    Message = bool
    combine = any

    def compute(self, v: sg.Vertex, messages: Sequence[bool]) -> None:
        v.vote_to_halt()
        if messages or v.id == self.source:
            v.depth = v.superstep
            v.broadcast(True)
            v.settle()


class Depths(sg.Result):
    def pictures(self) -> "sg.Pictures":
        yield [self.sketch.distribution("depth", "Edges from the source")]


@sg.algorithm
def bfs(graph: sg.Graph, *, source: Any, **options: Unpack[sg.Options]) -> Depths:
    """The fewest edges from `source` to each vertex.

    >>> import stepgraph as sg
    >>> sg.bfs({"from": [1, 2, 4], "to": [2, 3, 1]}, source=1).table["depth"].to_list()
    [0, 1, 2, None]
    """
    result = sg.run(BreadthFirst(source=source), graph, **options)
    return Depths.of(result, lambda table: table.cast({"depth": pl.Int64}))
