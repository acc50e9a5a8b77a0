"""Reading files, tables and Spark DataFrames as pieces, on the executors."""

from dataclasses import replace
from typing import Any

import polars as pl
from pyspark import RDD, SparkContext
from pyspark.sql import DataFrame

from stepgraph.engines.spark import frames
from stepgraph.engines.spark.agreement import disputed
from stepgraph.engines.spark.pieces import Piece, Summary, keep_pieces
from stepgraph.engines.spark.places import absolute
from stepgraph.engines.spark.placing import shard_count
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import InputError
from stepgraph.formats.frames import from_frames
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.reader import Share
from stepgraph.graph.columns import Columns
from stepgraph.stores import inputs

_BYTES_AN_EDGE = 8

Read = tuple[Stage, list[Summary]]
"""The records "piece", cached, and their summaries in the order of the input."""


def read(
    context: SparkContext, edges: Any, nodes: Any, options: ReadOptions, shards: int | None
) -> Read:
    """With one task for each shard that the graph is to have."""
    if isinstance(edges, DataFrame):
        pieces, summaries = _read_frames(edges, nodes, options)
    else:
        pieces, summaries = _read_splits(context, absolute(edges), absolute(nodes), options, shards)
    width = shards or shard_count(context, sum(each.work for each in summaries))
    near_enough = not shards and width < pieces.width <= 2 * width and width > 1
    if isinstance(edges, DataFrame) or not (width == pieces.width or near_enough):
        places = {each.name: at * width // len(summaries) for at, each in enumerate(summaries)}

        def regroup(post: Post) -> None:
            for piece in post.stream():
                post.send(places[piece.name], "piece", piece)

        pieces = pieces.then(regroup, width=width)
    return pieces, summaries


def _read_splits(
    context: SparkContext, edges: Any, nodes: Any, options: ReadOptions, shards: int | None
) -> Read:
    splits, size = inputs.plan(edges, nodes, options, shards or context.defaultParallelism)
    width = shards or (shard_count(context, size // _BYTES_AN_EDGE) if size else len(splits))
    if size and width > (shards or context.defaultParallelism) and "-" not in (edges, nodes):
        splits, _ = inputs.plan(edges, nodes, options, width)
    pieces, summaries = _read_each(context, splits, width)
    if verbatim := disputed(summaries):  # To cast them to text would turn 1.50 into 1.5.
        pieces.uncache()
        return _read_each(context, [inputs.verbatim(split, verbatim) for split in splits], width)
    return pieces, summaries


def _read_each(context: SparkContext, splits: list[inputs.Split], width: int) -> Read:
    shipment = Shipment(context, splits)

    def read_own(post: Post) -> list[Summary]:
        splits = shipment.open()
        own = Share(post.index, width).of(len(splits))
        return keep_pieces(post, (_portable(splits[at]) for at in own))

    pieces = Stage.empty(context, width).then(read_own, keeping=shipment).cached()
    return pieces, [summary for own in pieces.run() for summary in own]


def _portable(split: inputs.Split) -> Columns:
    """A reader's own means to locate a row hold on to its input. These read it again instead."""
    return replace(
        split.read(),
        locate_edge=lambda row: split.read().locate_edge(row),
        locate_node=lambda row: split.read().locate_node(row),
    )


def _read_frames(edges: DataFrame, nodes: Any, options: ReadOptions) -> Read:
    if not isinstance(nodes, DataFrame | None):
        raise InputError("with a Spark DataFrame of edges, the nodes must be one too")
    # The columns alone are checked here, and stand for a DataFrame that has no partitions.
    no_nodes = None if nodes is None else frames.no_rows(nodes)
    heading = Piece.of((-1, 0), from_frames(frames.no_rows(edges), no_nodes, options))
    tables: RDD[Any] = frames.tables_of(edges).map(lambda content: (content, None))
    if nodes is not None:
        tables = tables.union(frames.tables_of(nodes).map(lambda content: (None, content)))
    options = replace(options, one_of_two=True)

    def read_own(post: Post) -> list[Summary]:
        pairs = ([each and pl.read_ipc_stream(each) for each in pair] for pair in post.stream())
        return keep_pieces(post, (from_frames(edges, nodes, options) for edges, nodes in pairs))

    pieces = Stage.of(tables).then(read_own).cached()
    return pieces, [Summary.of(heading), *(summary for own in pieces.run() for summary in own)]
