"""Putting a graph that is already built on the executors, in a given number of shards."""

import weakref

from pyspark import SparkContext

from stepgraph.engines.interface import Stored
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.graph import SparkGraph
from stepgraph.engines.spark.regrouping import regrouped, sent
from stepgraph.graph.csr import balanced_bounds

_LEAST_WORK, _USUAL_WORK = 1 << 16, 1 << 25

_placed: dict[int, SparkGraph] = {}
"""The latest placing of each local graph, by its `id`, for as long as that graph lives."""


def shard_count(context: SparkContext, work: int) -> int:
    """For so many vertices plus edges: one a core, unless that makes them tiny or large."""
    one_a_core = min(context.defaultParallelism, work // _LEAST_WORK + 1)
    return int(max(one_a_core, -(-work // _USUAL_WORK)))


def on_spark(stored: Stored, master: str | None, shards: int | None) -> SparkGraph:
    """The graph itself if it will do, or else a copy that later calls will find."""
    context = session(master).sparkContext
    if isinstance(stored, SparkGraph):
        return stored.in_shards(shards)
    graph = _placed.get(id(stored))
    if graph and graph.shards.context is context and shards in (None, graph.shards.width):
        return graph
    profile, whole = stored.profile, stored.whole()
    width = shards or shard_count(context, profile.vertices + profile.edges)
    bounds = balanced_bounds(whole.out.offsets, width)
    graph = SparkGraph(regrouped(sent(context, whole), bounds, profile), profile, bounds)
    _placed[id(stored)] = graph
    weakref.finalize(stored, _placed.pop, id(stored), None)
    return graph
