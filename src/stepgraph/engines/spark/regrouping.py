"""Cutting a graph that is already built into shards on the executors."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from pyspark import SparkContext

from stepgraph.engines.interface import holding
from stepgraph.engines.spark.ids import SparkIds, each_shard, ends_of
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.graph.build import Profile
from stepgraph.graph.csr import balanced_bounds
from stepgraph.graph.shard import Shard
from stepgraph.native import Span

_SENT_BYTES = 16 << 20
"""What leaves the driver with one task, well below Spark's limit."""


def sent(context: SparkContext, whole: Shard) -> Stage:
    """From the driver, as ranges of vertices."""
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


def balanced(shards: Stage, width: int) -> Span:
    """Bounds between which there are about as many vertices plus edges."""
    works = each_shard(shards, lambda shard: shard.size + len(shard.out.targets))
    starts = np.cumsum([0, *works])
    wanted = starts[-1] * np.arange(width + 1) // width

    def vertices_below(shard: Shard) -> Span:
        before = starts[shard.index] + shard.out.offsets[:-1] + np.arange(shard.size)
        return np.asarray(np.searchsorted(before, wanted))

    bounds: Span = np.sum(each_shard(shards, vertices_below), axis=0)
    return bounds


def regrouped(parts: Stage, bounds: Span, profile: Profile) -> SparkIds:
    """From ranges of vertices, in order, that are cut elsewhere."""
    dealt = parts.then(partial(_cut, bounds), width=len(bounds) - 1)
    with holding():
        shards = dealt.then(partial(_join, bounds)).cached()
        return SparkIds(shards, profile.id_type, profile.vertices, shards.run())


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
