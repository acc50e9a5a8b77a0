"""Labels spread along edges until they stop changing.

Result: each vertex's final `label`. The counters are `UPDATED` and, for each label, the edges
that carried it.

Method: in each iteration, all vertices at once take the label with the most weight among their
in-neighbours. A vertex with no label has no vote.

Ties go to the vertex's own label if it is among them, and otherwise to the smallest.

Cost: one message an edge in each iteration. It stops as `oscillating` at a state seen before, and
as `capped` after 10,000 iterations.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Unpack

import stepgraph as sg

_COLUMNS = ("label", "color", "colour")


class Diffusion(sg.MapReduce):
    fixed: bool

    stop_if_repeating = True
    max_supersteps = 10_000

    def map(self, v: sg.Vertex) -> None:
        if v.label is not None:
            v.broadcast(self.vote(v.label))
            v.count(v.label, v.out_degree)

    def reduce(self, v: sg.Vertex, votes: Sequence[Any]) -> None:
        if votes and not (self.fixed and v._given is not None):
            winner = sg.most_common(votes, prefer=v.label)
            if winner != v.label:
                v.label = winner
                v.count("UPDATED")

    def until(self, counters: Mapping[str, int]) -> bool:
        return counters["UPDATED"] == 0

    def vote(self, label: Any) -> Any:
        return label


class Weighted(Diffusion):
    def vote(self, label: Any) -> Any:
        return label, 0.0

    def along(self, vote: Any, edge: sg.Edge) -> Any:
        return vote[0], edge.weight


@cache
def _program(column: str, kind: Any, weighted: bool) -> type[Diffusion]:
    base: Any = Weighted if weighted else Diffusion

    class Diffuse(base):  # type: ignore[misc]
        class State:
            label: kind | None = sg.column(column, default=None)
            _given: kind | None = sg.column(column, default=None)

        Message = tuple[kind, float] if weighted else kind

    return Diffuse


class DiffusedLabels(sg.Result):
    def pictures(self) -> "sg.Pictures":
        yield [self.sketch.counters("Diffusion"), self.sketch.groups("label", "Final labels")]


@sg.algorithm
def diffuse(
    graph: sg.Graph, *, fixed: bool = False, **options: Unpack[sg.Options]
) -> DiffusedLabels:
    """Spread the labels of the node column `label`, `color` or `colour`; `fixed` pins those.

    >>> import stepgraph as sg
    >>> graph = sg.Graph({"from": [1, 2], "to": [2, 3]}, nodes={"id": [1], "label": ["red"]})
    >>> sg.diffuse(graph).table["label"].to_list()
    ['red', 'red', 'red']
    """
    named = {name.lower(): name for name in graph.node_columns}
    column = next((named[name] for name in _COLUMNS if name in named), None)
    if column is None and graph.num_vertices:
        raise sg.InputError(
            "diffuse starts from a node column called label, color or colour. "
            "Give a node table that has one with --nodes"
        )
    kind = int if column and graph.node_columns[column].is_integer() else str
    program = _program(column or "label", kind, "weight" in graph.edge_columns)
    return DiffusedLabels.of(sg.run(program(fixed=fixed), graph, **options))
