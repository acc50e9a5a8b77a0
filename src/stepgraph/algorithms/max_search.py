"""The heaviest path as Hadoop users know it: a wave of GRAY vertices, one iteration at a time.

Result: each vertex's line, with its distance, colour and path, in the last iteration's folder.

Method: a GRAY vertex makes its children the offers of `max_path`, and turns BLACK. A child that
gets a better offer than it had turns GRAY, even if it was BLACK, so the graph need not be layered.

Ties go to the smallest predecessor.

Cost: an iteration for each edge on the longest path. The lines hold every path in full.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import polars as pl

import stepgraph as sg
from stepgraph.algorithms.max_path import Offer, Reach, Search
from stepgraph.stores.hadoop_job import JobPaths

TO_BE_PROCESSED = "NUMBER_OF_GRAY_NODES_TOBE_PROCESSED"
PROCESSED = "NUMBER_OF_GRAY_NODES_PROCESSED"
Color = Enum("Color", "WHITE GRAY BLACK")


class Acyclic(sg.Program):
    """The schedule raises `CycleError` if it cannot reach every vertex."""

    class State:
        color: Color = sg.column(default=Color.WHITE)

    schedule = "topological"

    def compute(self, v: sg.Vertex, _: Sequence[Any]) -> None:
        v.count("BEGUN", v.color != Color.WHITE)


class Wave(Search):
    iterations: int

    class State:
        weight: sg.Weight = sg.column(default=0)
        distance: sg.Weight | None
        color: Color = sg.column(default=Color.WHITE)
        previous: sg.Id
        children: list[sg.Id] = []

    schedule = "synchronous"

    def compute(self, v: sg.Vertex, offers: Sequence[Offer]) -> None:
        if v.superstep == 0:
            v.children = [edge.other for edge in v.edges]
        for offer in offers:
            if v.color == Color.WHITE or -offer.cost > v.distance:
                v.color, v.distance, v.previous = Color.GRAY, 0 - offer.cost, offer.by
            elif -offer.cost == v.distance:
                v.previous = min(v.previous, offer.by)
        if v.color == Color.GRAY and v.superstep < self.iterations:
            v.count(PROCESSED)
            v.count(TO_BE_PROCESSED, v.out_degree)
            v.broadcast(Offer(-(v.distance + v.weight), v.id))
            v.color = Color.BLACK
        v.vote_to_halt()


class Paths(sg.Program):
    """Spells out each path from `previous`. One that the input began keeps its beginning."""

    class State(Wave.State):
        path: list[sg.Id]
        children: list[sg.Id] = sg.column()

    class Totals:
        end: Offer = sg.Min

    schedule = "topological"
    Message = list[sg.Id]

    def compute(self, v: sg.Vertex, paths: Sequence[list[sg.Id]]) -> None:
        for path in paths:
            if path[-1] == v.previous:
                v.path = path
        v.broadcast(v.path + [v.id])  # noqa: RUF005
        if v.color == Color.BLACK and not v.children:
            v.add("end", Offer(-(v.distance + v.weight), v.id))


class MaxSearch(sg.Result):
    answers = ("total", "path", "output", "iterations")
    total: int | float | None
    """Of the heaviest path to a leaf, if the search has reached one."""
    path: list[Any]
    output: str
    """The last iteration's folder."""
    iterations: list[dict[str, int]]
    """Each iteration's number and its two counters."""


def max_search(
    config: Any,
    *,
    iterations: int = 0,
    maps: int = 0,
    reducers: int = 1,
    keep_iterations: bool = False,
    overwrite: bool = False,
    engine: Any = None,
    master: str | None = None,
    progress: Callable[[sg.Progress], object] | None = None,
) -> MaxSearch:
    """Run the job that a Hadoop configuration file describes. 0 `iterations` is no limit."""
    paths = JobPaths.read(config)
    paths.check(overwrite)
    where: Any = {"engine": engine, "master": master, "progress": progress}
    where["shards" if engine == "spark" or master else "threads"] = maps or None
    kept = max(reducers, 1) if keep_iterations else 0
    return _search(
        paths.input, paths, iterations or 2**62, kept, overwrite, format="hadoop", **where
    )


@sg.algorithm
def _search(
    graph: sg.Graph, /, paths: JobPaths, limit: int, kept_parts: int, replace: bool, **options: Any
) -> MaxSearch:
    graph = _ready(graph, **options)
    counters: list[dict[str, int]] = []
    written, last = set(), False
    while not last:
        steps = 1 if kept_parts else limit
        wave = sg.run(Wave(iterations=steps, sign=-1, target=None), graph, **options)
        for row in wave.history.head(steps).iter_rows(named=True):
            counts = {name: row.get(name, 0) for name in (TO_BE_PROCESSED, PROCESSED)}
            counters.append({"iteration": paths.done + len(counters) + 1, **counts})
        graph, iteration = wave.graph, counters[-1]["iteration"]
        last = len(counters) == limit or not counters[-1][TO_BE_PROCESSED]
        visited = graph.with_columns(visited=pl.col("color") != "WHITE").leaving("visited")
        spelt = sg.run(Paths(), visited, **options)
        result = MaxSearch.of(
            spelt, _lines, about=wave, output=paths.folder(iteration), iterations=counters
        )
        result.write(
            result.output,
            output_format="hadoop",
            overwrite=replace,
            parts=1 if last else kept_parts,
        )
        written.add(iteration)
    paths.remove_all_but(written)
    cost, end = spelt.totals.end
    result.total, result.path = (
        (None, []) if end is None else (0 - cost, spelt.trace("previous", end)[::-1])
    )
    return result


def _ready(graph: sg.Graph, **options: Any) -> sg.Graph:
    """With the columns that the search starts from, unless it would go round a cycle."""
    if "weight" not in graph.node_columns:
        raise sg.InputError("these lines have no weights. For depths in such a file, use bfs")
    color, path = pl.col("color"), pl.col("path").str.strip_chars(", ").replace("", None)
    graph = graph.with_columns(
        _start=color.eq_missing("GRAY"),
        distance=pl.when(color.eq_missing("WHITE"))
        .then("distance")
        .otherwise(pl.col("distance").fill_null(0)),
        path=path.str.split(",").list.eval(pl.element().str.strip_chars()),
    ).with_columns(previous=pl.col("path").list.last())
    reached = sg.run(Reach(sources=set()), graph, **options).graph.leaving("reached")
    if not sg.run(Acyclic(), reached, **options).counters["BEGUN"]:
        raise sg.InputError("every vertex is WHITE. Mark the one that the search starts from GRAY")
    return graph


def _lines(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(
        "id", "weight", pl.col("children").alias("edges"), "distance", "color", "path"
    )
