"""PageRank, as LDBC Graphalytics defines it.

Result: each vertex's `rank`. The ranks add up to 1. Weights are ignored, and a repeated edge
counts each time.

Method: power iteration from equal ranks. The rank of vertices with no edges is shared by all.

Cost: one message an edge in each iteration, until the ranks change by less than the tolerance in
all, or for a given number of iterations.
"""

import math
from collections.abc import Sequence
from typing import Unpack

import stepgraph as sg


class PageRank(sg.Program):
    damping: float
    iterations: int
    tolerance: float

    class State:
        rank: float = 0.0

    class Totals:
        dangling: float = sg.Sum
        change: float = sg.Sum

    Message = float
    combine = sum

    def compute(self, v: sg.Vertex, shares: Sequence[float]) -> None:
        rank = even = 1 / v.num_vertices
        if v.superstep > 0:
            inflow = sum(shares) + v.totals.dangling * even
            rank = (1 - self.damping) * even + self.damping * inflow
        v.add("change", abs(rank - v.rank))
        v.rank = rank
        if v.superstep == self.iterations or (v.superstep and v.totals.change < self.tolerance):
            v.vote_to_halt()
        elif v.out_degree:
            v.broadcast(rank / v.out_degree)
        else:
            v.add("dangling", rank)


class Ranks(sg.Result):
    def pictures(self) -> "sg.Pictures":
        leaders = self.sketch.greatest("rank", "Highest ranks")
        yield [leaders, self.sketch.distribution("rank", "All ranks")]


@sg.algorithm
def pagerank(
    graph: sg.Graph,
    *,
    damping: float = 0.85,
    iterations: int | None = None,
    tolerance: float = 1e-8,
    **options: Unpack[sg.Options],
) -> Ranks:
    """The share of its time that a random walk spends at each vertex.

    >>> import stepgraph as sg
    >>> sg.pagerank({"from": [1, 2], "to": [2, 1]}).table["rank"].to_list()
    [0.5, 0.5]
    """
    if not 0 <= damping <= 1 or (damping == 1 and iterations is None):
        raise sg.InputError("damping must be at least 0 and, unless iterations is given, below 1")
    if (iterations or 0) < 0 or not tolerance >= 1e-14:
        raise sg.InputError("iterations must be at least 0, and tolerance at least 1e-14")
    if iterations is None:
        # The change shrinks by the damping in each iteration, until rounding is all that is left.
        iterations = 2 + int(math.log(tolerance / 2) / math.log(damping or 1e-9))
    else:
        tolerance = 0
    program = PageRank(damping=damping, iterations=max(iterations, 0), tolerance=tolerance)
    return Ranks.of(sg.run(program, graph, **options))
