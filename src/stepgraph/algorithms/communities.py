"""Communities by label propagation, as LDBC Graphalytics defines it.

Result: each vertex's `label`, which is some vertex's id, and how many labels there are.

Method: all vertices at once take the commonest label among their in- and out-neighbours, so that
a mutual neighbour votes twice (Raghavan, Albert and Kumara, 2007).

Ties go to the smallest label.

Cost: two messages an edge in each iteration. It ends early if no label changes.
"""

from collections.abc import Sequence
from typing import Unpack

import stepgraph as sg


class Propagation(sg.Program):
    iterations: int

    class State:
        label: sg.Id = sg.NO_ID

    class Totals:
        changed: int = sg.Sum

    Message = sg.Id
    direction = "both"

    def compute(self, v: sg.Vertex, labels: Sequence[sg.Id]) -> None:
        label = sg.most_common(labels) if labels else v.id
        v.add("changed", label != v.label)
        v.label = label
        if v.superstep < self.iterations and (v.superstep == 0 or v.totals.changed):
            v.broadcast(label)
        v.vote_to_halt()


class SymmetricPropagation(Propagation):
    """Where every edge has a reverse, the in-neighbours alone give the same winner."""

    direction = "out"


class CountLabels(sg.Program):
    class State:
        label: sg.Id

    Message = bool
    combine = any

    def compute(self, v: sg.Vertex, messages: Sequence[bool]) -> None:
        if messages:
            v.count("LABELS")
        else:
            v.send(v.label, True)
        v.vote_to_halt()


class Communities(sg.Result):
    answers = ("communities",)
    communities: int

    def pictures(self) -> "sg.Pictures":
        yield [self.sketch.groups("label", f"Communities: {self.communities:,}")]


@sg.algorithm
def communities(
    graph: sg.Graph, *, iterations: int = 10, **options: Unpack[sg.Options]
) -> Communities:
    """Group the vertices by the labels that their neighbours have.

    >>> import stepgraph as sg
    >>> edges = {"from": [1, 2, 3, 4, 5, 6], "to": [2, 3, 1, 5, 6, 4]}
    >>> sg.communities(edges).table["label"].to_list()
    [1, 1, 1, 4, 4, 4]
    """
    if iterations < 0:
        raise sg.InputError("iterations must be at least 0")
    program = SymmetricPropagation if graph.symmetric else Propagation
    result = sg.run(program(iterations=iterations), graph, **options)
    counted = sg.run(CountLabels(), result.graph, **options | {"max_supersteps": None})
    return Communities.of(result, communities=counted.counters["LABELS"])
