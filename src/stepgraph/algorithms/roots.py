"""Every root that each vertex can be traced back to.

Result: a row for each vertex and root, with the fewest hops between them and, if asked for, the
path. A vertex that no root reaches has one row with a null root. A root is no other vertex's child.

Method: a breadth-first search from all roots at once. Each root travels as a message of its own,
so a vertex with many roots costs no more than their number.

Ties go to the smallest root, and then to the smallest predecessor.

Cost: at most N + 2 supersteps, where N is the most hops from a root, and one message for each
edge and root above it. With `nearest`, one message an edge.
"""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

import stepgraph as sg


def is_root(v: sg.Vertex) -> bool:
    loops = 0
    if 0 < v.in_degree <= v.out_degree:
        for edge in v.edges:
            loops += edge.other == v.id
    return loops == v.in_degree


class AllRoots(sg.Program):
    class State:
        reached: bool = False
        roots: set[sg.Id] = set()

    class Row:
        root: sg.Id
        depth: int

    Message = sg.Id
    every_vertex = True

    def compute(self, v: sg.Vertex, roots: Sequence[sg.Id]) -> None:
        v.vote_to_halt()
        if v.superstep == 0 and is_root(v):
            self.pass_on(v, v.id)
            v.settle()
        for root in roots:
            if self.is_new(v, root):
                self.pass_on(v, root)

    def pass_on(self, v: sg.Vertex, root: sg.Id) -> None:
        self.tally(v)
        v.emit(root, v.superstep)
        v.broadcast(root)

    def is_new(self, v: sg.Vertex, root: sg.Id) -> bool:
        if v.in_degree == 1:  # Its one parent passes each root on once.
            return True
        known = len(v.roots)
        v.roots.add(root)
        return len(v.roots) > known

    def tally(self, v: sg.Vertex) -> None:
        v.count("ROOTS", v.superstep == 0)
        v.count("REACHED", not v.reached)
        v.count("FURTHER_ROOTS", v.reached)
        v.reached = True


class NearestRoot(sg.Program):
    class State:
        root: sg.Id = sg.NO_ID
        depth: np.int32 | None = None

    Message = sg.Id
    combine = min

    def compute(self, v: sg.Vertex, roots: Sequence[sg.Id]) -> None:
        v.vote_to_halt()
        if roots or is_root(v):
            v.root, v.depth = min(roots, default=v.id), v.superstep
            v.count("ROOTS", not roots)
            v.count("REACHED")
            v.broadcast(v.root)
            v.settle()


class Paths(AllRoots):
    """The messages are paths, each of which starts with its root."""

    nearest: bool

    class Row:
        root: sg.Id
        depth: int
        path: list[sg.Id]

    Message = list[sg.Id]

    def compute(self, v: sg.Vertex, paths: Sequence[list[sg.Id]]) -> None:  # type: ignore[override]
        v.vote_to_halt()
        if v.superstep == 0 and is_root(v):
            self.extend(v, [v.id])
            v.settle()
        elif paths and self.nearest:
            self.extend(v, min(paths, key=lambda path: path[0]) + [v.id])  # noqa: RUF005
            v.settle()
        else:
            for path in paths:
                if self.is_new(v, path[0]):
                    self.extend(v, path + [v.id])  # noqa: RUF005

    def extend(self, v: sg.Vertex, path: list[sg.Id]) -> None:
        self.tally(v)
        v.emit(path[0], v.superstep, path)
        v.broadcast(path)


class Roots(sg.Result):
    answers = ("roots", "rootless")
    roots: int
    rootless: int

    def pictures(self) -> "sg.Pictures":
        families = self.sketch.groups("root", f"Roots: {self.roots:,}")
        yield [families, self.sketch.distribution("depth", "Depth below a root")]


@sg.algorithm
def roots(
    graph: sg.Graph, *, nearest: bool = False, paths: bool = False, **options: Unpack[sg.Options]
) -> Roots:
    """Trace each vertex back to all its roots, or to the `nearest` one.

    >>> import stepgraph as sg
    >>> sg.roots({"parent": ["a", "b"], "child": ["b", "c"]}).table.rows()
    [('a', 'a', 0), ('b', 'a', 1), ('c', 'a', 2)]
    """
    one_each = nearest or graph.is_known_forest()
    program = Paths(nearest=nearest) if paths else NearestRoot() if one_each else AllRoots()
    try:
        result = sg.run(program, graph, **options)
    except sg.TooLargeError as error:
        advice = "leave out --paths" if paths else "keep one root a vertex with --nearest"
        raise sg.TooLargeError(f"{error}; or {advice}") from None
    counters = result.counters
    several = "FURTHER_ROOTS" in counters

    def shape(table: pl.DataFrame) -> pl.DataFrame:
        table = table.cast({"depth": pl.Int64})
        return table.sort(pl.col("id").rle_id(), "root") if several else table

    return Roots.of(
        result,
        shape,
        roots=counters["ROOTS"],
        rootless=graph.num_vertices - counters["REACHED"],
    )
