"""Which vertices are roots.

Result: `is_root` for each vertex, and how many are. A root is no other vertex's child, so a
self-loop leaves it one.

Method: every vertex starts as a root, and tells its children that they are not.

Cost: two supersteps, and one message an edge.
"""

from collections.abc import Sequence
from typing import Unpack

import stepgraph as sg


class MarkRoots(sg.Program):
    class State:
        is_root: bool = True

    Message = sg.Id
    combine = min

    def along(self, parent: sg.Id, edge: sg.Edge) -> sg.Id:
        return sg.NO_ID if edge.other == parent else parent

    def compute(self, v: sg.Vertex, parents: Sequence[sg.Id]) -> None:
        if v.superstep == 0:
            v.broadcast(v.id)
        else:
            v.is_root = not parents or parents[0] == sg.NO_ID
            v.count("ROOTS", v.is_root)
            v.vote_to_halt()


class MarkedRoots(sg.Result):
    answers = ("roots",)
    roots: int

    def pictures(self) -> "sg.Pictures":
        yield [self.sketch.groups("is_root", f"Roots: {self.roots:,}")]


@sg.algorithm
def mark_roots(graph: sg.Graph, **options: Unpack[sg.Options]) -> MarkedRoots:
    """Mark the vertices that are no other vertex's child.

    >>> import stepgraph as sg
    >>> sg.mark_roots({"parent": [1, 2], "child": [2, 3]}).table["is_root"].to_list()
    [True, False, False]
    """
    result = sg.run(MarkRoots(), graph, **options)
    return MarkedRoots.of(result, roots=result.counters["ROOTS"])
