"""The heaviest (critical) path through a directed acyclic graph, or the lightest.

Result: the path and its total, and for each vertex the best way to it: `distance` without the
vertex's own weight, `total` with it, the `previous` vertex and, if asked for, its `slack`.

Method: in topological order, each vertex keeps the best offer of its parents and makes its own.
Slack is the same pass backwards from the ends.

Ties go to the smallest end, and then to the smallest predecessor.

Cost: one visit to each vertex and edge, or two with slack.
"""

import math
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any, NamedTuple, Unpack

import polars as pl

import stepgraph as sg


class Offer(NamedTuple):
    """The least offer is the best, so that of equals the one by the smallest vertex wins."""

    cost: sg.Weight
    by: sg.Id


class Search(sg.Program):
    """What both passes share. A cost is a weight times `sign`."""

    sign: int
    target: sg.Id

    class Edge:
        weight: sg.Weight = 0

    schedule = "topological"
    Message = Offer
    combine = min
    hop: int = 0

    def along(self, offer: Offer, edge: sg.Edge) -> Offer:
        return Offer(offer.cost + self.sign * (edge.weight + self.hop), offer.by)

    def is_end(self, v: sg.Vertex) -> bool:
        return v.out_degree == 0 if self.target == sg.NO_ID else v.id == self.target


class BestPath(Search):
    sources: set[sg.Id]

    class State:
        weight: sg.Weight = sg.column(default=0)
        distance: sg.Weight | None = None
        previous: sg.Id = sg.NO_ID

    class Totals:
        end: Offer = sg.Min

    def compute(self, v: sg.Vertex, offers: Sequence[Offer]) -> None:
        starts = v.id in self.sources if self.sources else not offers
        if not (starts or offers):
            return
        best = offers[0] if offers else Offer(0, sg.NO_ID)
        if starts:
            best = min(best, Offer(0, sg.NO_ID))
        v.distance, v.previous = 0 + self.sign * best.cost, best.by
        own = Offer(self.sign * (v.distance + v.weight), v.id)
        v.broadcast(own)
        if self.is_end(v):
            v.add("end", own)


class Slack(Search):
    best: sg.Weight
    rounding: float
    """Less slack than this is only floats added in another order."""

    class State:
        weight: sg.Weight
        distance: sg.Weight | None
        previous: sg.Id
        slack: sg.Weight | None = None

    direction = "in"

    def compute(self, v: sg.Vertex, offers: Sequence[Offer]) -> None:
        if v.distance is not None and (offers or self.is_end(v)):
            onward = (offers[0].cost if offers else 0) + self.sign * v.weight
            slack = onward + self.sign * v.distance - self.best
            v.slack = slack if slack > self.rounding else 0
            v.broadcast(Offer(onward, v.id))


class Reach(sg.Program):
    sources: set[sg.Id]

    class State:
        reached: bool = sg.column("_start", default=False)

    schedule = "monotone"
    Message = bool
    combine = max

    def compute(self, v: sg.Vertex, messages: Sequence[bool]) -> None:
        if messages or v.reached or v.id in self.sources:
            v.reached = True
            v.broadcast(True)
            v.settle()


class MaxPath(sg.Result):
    answers = ("total", "path")
    total: int | float | None
    """None only for a graph with no vertices."""
    path: list[Any]
    _lightest: bool
    _with_slack: Callable[[], sg.Result]

    def pictures(self) -> "sg.Pictures":
        from stepgraph.report.critical import PathView

        if self.total is None:
            return super().pictures()
        return PathView(self._with_slack().sketch, self.path, self.total, self._lightest).pictures()


@sg.algorithm
def max_path(
    graph: sg.Graph,
    *,
    source: Any = None,
    target: Any = None,
    min: bool = False,
    slack: bool = False,
    **options: Unpack[sg.Options],
) -> MaxPath:
    """The heaviest path from a root (or from `source`, an id or several) to a leaf (or `target`).

    >>> import stepgraph as sg
    >>> result = sg.max_path({"from": [*"ABA"], "to": [*"BCC"], "weight": [5, 10, 12]})
    >>> result.total, result.path
    (15, ['A', 'B', 'C'])
    """
    several = isinstance(source, Collection) and not isinstance(source, str)
    sources = set(source if several else [] if source is None else [source])
    unweighted = "weight" not in graph.node_columns | graph.edge_columns
    shared: Any = {"sign": 1 if min else -1, "target": target, "hop": int(unweighted)}
    try:
        try:
            result = sg.run(BestPath(sources=sources, **shared), graph, **options)
        except sg.CycleError:
            if not sources:
                raise
            # A cycle that the sources do not reach is no obstacle.
            graph = sg.run(Reach(sources=sources), graph, **options).graph.leaving("reached")
            result = sg.run(BestPath(sources=sources, **shared), graph, **options)
        cost, end = result.totals.end
        if end is None and graph.num_vertices:
            raise sg.InputError(f"no path leads from the source to the target {target!r}")
        if end is not None and not abs(cost) < (2**63 if isinstance(cost, int) else math.inf):
            raise OverflowError
        path = [] if end is None else result.trace("previous", end)[::-1]
        search, rounding = result, 1e-12 * abs(cost) if isinstance(cost, float) else 0.0
        with_slack = cache(
            lambda: sg.run(Slack(best=cost, rounding=rounding, **shared), search.graph, **options)
        )
        if slack:
            result = with_slack()
    except OverflowError as error:
        raise sg.ProgramOverflowError(
            "overflow: a path weighs more than 64 bits hold. Scale the weights down"
        ) from error
    total = None if end is None else 0 + shared["sign"] * cost
    columns: list[Any] = [
        "id",
        "distance",
        pl.col("distance").add(pl.col("weight")).alias("total"),
        "previous",
    ]
    return MaxPath.of(
        result,
        about=search,
        shape=lambda table: table.select(*columns, *["slack"] * slack),
        total=total,
        path=path,
        _lightest=min,
        _with_slack=with_slack,
    )
