"""Putting a graph that is already built on the executors, in a given number of shards."""

import weakref
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from pyspark import SparkContext

from stepgraph.engines.interface import Stored, holding
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.graph import SparkGraph
from stepgraph.engines.spark.ids import SparkIds, each_shard, ends_of
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import InputError
from stepgraph.graph.build import Profile
from stepgraph.graph.csr import balanced_bounds
from stepgraph.graph.shard import Shard
from stepgraph.native import Span

_LEAST_WORK, _USUAL_WORK = 1 << 16, 1 << 25
_SENT_BYTES = 16 << 20
"""What leaves the driver with one task, well below Spark's limit."""

_placed: dict[int, SparkGraph] = {}
"""The latest placing of each graph, by its `id`, for as long as that graph lives."""


def shard_count(context: SparkContext, work: int) -> int:
    """For so many vertices plus edges: one a core, unless that makes them tiny or large."""
    one_a_core = min(context.defaultParallelism, work // _LEAST_WORK + 1)
    return int(max(one_a_core, -(-work // _USUAL_WORK)))


def on_spark(stored: Stored, master: str | None, shards: int | None) -> SparkGraph:
    """The graph itself if it will do, or else a copy that later calls will find."""
    context = session(master).sparkContext
    for graph in (stored, _placed.get(id(stored))):
        if isinstance(graph, SparkGraph) and graph.shards.context is context:
            if shards in (None, graph.shards.width):
                return graph
        elif graph is stored and isinstance(graph, SparkGraph):
            raise InputError("this graph's Spark session has stopped: read the graph again")
    profile = stored.profile
    width = shards or shard_count(context, profile.vertices + profile.edges)
    with holding():
        if isinstance(stored, SparkGraph):
            graph = _regrouped(stored.shards, _balanced(stored, width), profile)
        else:
            whole = stored.whole()
            graph = _regrouped(
                _sent(context, whole), balanced_bounds(whole.out.offsets, width), profile
            )
    if isinstance(stored, SparkGraph):  # A job looks its parameters up in either.
        graph.ids.known = stored.ids.known
    _placed[id(stored)] = graph
    weakref.finalize(stored, _placed.pop, id(stored), None)
    return graph


def _sent(context: SparkContext, whole: Shard) -> Stage:
    columns = [whole.ids.series, *whole.nodes.values(), *whole.out.columns.values()]
    size = sum(int(column.estimated_size()) for column in columns)
    size += whole.out.offsets.nbytes + whole.out.targets.nbytes
    bounds = balanced_bounds(whole.out.offsets, size // _SENT_BYTES + 1)
    parts = [_part(whole, bounds, index) for index in range(len(bounds) - 1)]
    return Stage.of(context.parallelize(parts, len(parts)))


def _part(shard: Shard, bounds: Span, index: int) -> Shard:
    """Those of a shard's vertices that lie in one range of some other bounds."""
    start, stop = np.clip(bounds[index : index + 2] - shard.first, 0, shard.size).tolist()
    nodes = {name: column[start:stop] for name, column in shard.nodes.items()}
    return Shard(shard.ids[start:stop], nodes, shard.out.part(start, stop), bounds, index)


def _balanced(graph: SparkGraph, width: int) -> Span:
    """Bounds between which there are about as many vertices plus edges."""
    works = each_shard(graph.shards, lambda shard: shard.size + len(shard.out.targets))
    starts = np.cumsum([0, *works])
    wanted = starts[-1] * np.arange(width + 1) // width

    def vertices_below(shard: Shard) -> Span:
        before = starts[shard.index] + shard.out.offsets[:-1] + np.arange(shard.size)
        return np.asarray(np.searchsorted(before, wanted))

    bounds: Span = np.sum(each_shard(graph.shards, vertices_below), axis=0)
    return bounds


def _regrouped(parts: Stage, bounds: Span, profile: Profile) -> SparkGraph:
    """From ranges of vertices, in order, that are cut elsewhere."""
    dealt = parts.then(partial(_cut, bounds), width=len(bounds) - 1)
    shards = dealt.then(partial(_join, bounds)).cached()
    ids = SparkIds(shards, profile.id_type, profile.vertices, shards.run())
    return SparkGraph(ids, profile, bounds)


def _cut(bounds: Span, post: Post) -> None:
    (shard,) = post.stream()
    for index, (start, stop) in enumerate(pairwise(bounds)):
        # The first sends to all, so that even an empty shard has the columns' types.
        if post.index == 0 or (start < shard.first + shard.size and shard.first < stop):
            post.send(index, "part", _part(shard, bounds, index))


def _join(bounds: Span, post: Post) -> list[Any]:
    shard = replace(Shard.joined(post.all("part")), bounds=bounds, index=post.index)
    post.keep("shard", shard)
    return ends_of(shard.ids)
