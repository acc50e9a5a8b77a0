"""What a graph is made of.

Result: how many roots, leaves, self-loops and repeated edges there are, and whether there is a
cycle. A root has no edge from another vertex, and a leaf none to one. A self-loop is a cycle.

Cost: one look at each edge, and a topological pass.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import stepgraph as sg


class Census(sg.Program):
    def compute(self, v: sg.Vertex, _: Sequence[Any]) -> None:
        loops, repeats, previous = 0, 0, sg.NO_ID
        for edge in v.edges:
            loops += edge.other == v.id
            repeats += edge.other == previous
            previous = edge.other
        v.count("roots", v.in_degree == loops)
        v.count("leaves", v.out_degree == loops)
        v.count("loops", loops)
        v.count("repeats", repeats)
        v.vote_to_halt()


class Acyclic(sg.Program):
    """The schedule reaches every vertex unless there is a cycle."""

    schedule = "topological"
    skip_cycles = True

    def compute(self, v: sg.Vertex, _: Sequence[Any]) -> None:
        v.count("reached")


class Info(sg.Result):
    answers = ("roots", "leaves", "loops", "repeats", "cycle")
    roots: int
    leaves: int
    loops: int
    repeats: int
    cycle: bool


@sg.algorithm
def info(graph: sg.Graph, **options: Unpack[sg.Options]) -> Info:
    """Count the roots, leaves, loops and repeats, and look for a cycle.

    >>> import stepgraph as sg
    >>> sg.info({"from": [1, 2, 2], "to": [2, 3, 3]}).repeats
    1
    """
    result = sg.run(Census(), graph, **options)
    counts: dict[str, Any] = {name: result.counters[name] for name in Info.answers[:-1]}
    cycle = counts["loops"] > 0 or (graph.undirected and graph.num_edges > 0)
    cycle = cycle or sg.run(Acyclic(), graph, **options).counters["reached"] < graph.num_vertices
    return Info.of(result, cycle=cycle, **counts)
