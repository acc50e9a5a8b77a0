"""Building a graph's shards on the executors, in five stages.

1. Each task reads its splits, and numbers their ids among themselves.
2. It sends each distinct id, and each node row, to the shard whose range of ids holds it.
3. Each shard numbers its ids, and tells the senders their numbers.
4. They send their edges, as numbers, to the shards of their sources.
5. Each shard sorts its edges.

The ranges are fixed once, on the driver, from a sample, so a task that runs again does the same.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pyspark import SparkContext

from stepgraph.engines.interface import holding
from stepgraph.engines.spark import frames
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.graph import SparkGraph, shard_count
from stepgraph.engines.spark.pieces import Piece, Summary
from stepgraph.engines.spark.routing import by_owner, edges_from, send_edges
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Post, Stage
from stepgraph.errors import InputError
from stepgraph.formats.frames import from_frames
from stepgraph.formats.joining import locate_in
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.build import Profile, align, require_listed
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import Ids, number, number_dtype
from stepgraph.graph.shard import Shard
from stepgraph.stores import inputs

_BYTES_AN_EDGE = 8


@dataclass(frozen=True)
class _Agreed:
    """What all the pieces are to have in common."""

    cuts: pl.Series
    """The least id of each shard but the first."""
    edge_types: dict[str, pl.DataType]
    node_types: dict[str, pl.DataType] | None
    undirected: bool
    closed: bool


def load(
    edges: Any, nodes: Any, options: ReadOptions, master: str | None, shards: int | None
) -> SparkGraph:
    context = session(master).sparkContext
    with holding():
        pieces, summaries = _read(context, edges, nodes, options, shards)
        width, agreed = pieces.width, _agree(summaries, pieces.width)
        numbered = pieces.then(partial(_ask, agreed), width=width).then(
            partial(_number, agreed), width=width
        )
        counts = numbered.run()
        bounds = np.cumsum([0, *(size for size, *_ in counts)])
        dealt = pieces.then(partial(_deal, agreed, bounds), numbered, width=width)
        built = dealt.then(partial(_assemble, agreed, bounds)).cached()
        sizes = built.run()
        pieces.uncache()
    facts = [summary.facts for summary in summaries]
    profile = Profile(
        int(bounds[-1]),
        sum(count for count, _ in sizes),
        agreed.cuts.dtype,
        agreed.node_types or {},
        agreed.edge_types,
        agreed.undirected,
        agreed.undirected and all(even for _, even in sizes),
        facts[0].description,
        frozenset().union(*(each.labels for each in facts)),
        sum(unlisted for _, unlisted, _ in counts),
        next((summary.locate_negative for summary in summaries if summary.locate_negative), None),
    )
    return SparkGraph(built, profile, bounds, [ends for *_, ends in counts])


def _read(
    context: SparkContext, edges: Any, nodes: Any, options: ReadOptions, shards: int | None
) -> tuple[Stage, list[Summary]]:
    if type(edges).__module__.startswith("pyspark"):
        return _read_frames(edges, nodes, options, shards)
    splits, size = inputs.plan(edges, nodes, options, shards or context.defaultParallelism)
    width = shards or (shard_count(context, size // _BYTES_AN_EDGE) if size else len(splits))
    if width > context.defaultParallelism and size and not shards and "-" not in (edges, nodes):
        splits, _ = inputs.plan(edges, nodes, options, width)
    shipment = Shipment(context, splits)

    def read(post: Post) -> list[Summary]:
        own = shipment.open()
        own = own[len(own) * post.index // width : len(own) * (post.index + 1) // width]
        return _keep(post, (split.read() for split in own))

    pieces = Stage.empty(context, width).then(read, keeping=shipment).cached()
    return pieces, [summary for summaries in pieces.run() for summary in summaries]


def _read_frames(
    edges: Any, nodes: Any, options: ReadOptions, shards: int | None
) -> tuple[Stage, list[Summary]]:
    if nodes is not None and not type(nodes).__module__.startswith("pyspark"):
        raise InputError("with a Spark DataFrame of edges, the nodes must be one too")
    rows, empty = frames.tables_of(edges)
    rows = rows.map(lambda row: (False, row.content))
    node_rows, no_nodes = (None, None) if nodes is None else frames.tables_of(nodes)
    if node_rows is not None:
        rows = rows.union(node_rows.map(lambda row: (True, row.content)))
    nothing = Piece.of(from_frames(empty, no_nodes, options))[1]
    width = shards or max(rows.getNumPartitions(), 1)

    def read(post: Post) -> list[Summary]:
        tables = (
            (is_nodes, pl.read_ipc_stream(bytes(content))) for is_nodes, content in post.stream()
        )
        own = options.for_one_table()
        found = _keep(
            post,
            (from_frames(*((None, t) if is_nodes else (t, None)), own) for is_nodes, t in tables),
        )
        post.sent = [(to % width, record) for to, record in post.sent]
        return found

    unplaced = Stage(rows.map(lambda row: (0, ("", 0, row))), rows.getNumPartitions())
    pieces = unplaced.then(read, width=width)
    return pieces, [nothing, *(summary for summaries in pieces.run() for summary in summaries)]


def _keep(post: Post, batches: Iterator[Columns]) -> list[Summary]:
    summaries = []
    for position, columns in enumerate(batches):
        piece, summary = Piece.of(columns)
        post.keep("piece", ((post.index, position), piece))
        summaries.append(summary)
    return summaries


def _agree(summaries: list[Summary], width: int) -> _Agreed:
    filled = [summary for summary in summaries if summary.work] or summaries
    kind = pl.String if any(each.sample.dtype == pl.String for each in filled) else pl.Int64
    samples = [
        pl.DataFrame({"id": each.sample.cast(kind)}).with_columns(
            work=each.work / max(len(each.sample), 1)
        )
        for each in filled
    ]
    ordered = pl.concat(samples).sort("id")
    shares = ordered["work"].cum_sum().to_numpy()
    places = (
        np.searchsorted(shares, shares[-1] * np.arange(1, width) / width) if len(shares) else []
    )
    with_edges = [each for each in summaries if each.has_edges] or summaries[:1]
    if lacking := [each for each in with_edges if "weight" not in each.edges.columns]:
        if len(lacking) < len(with_edges):
            raise InputError(
                f"{lacking[0].facts.locate_edge(0)}: there is no weight, though other rows have one: give it one"
            )
    tables = [each.nodes for each in summaries if each.nodes is not None]
    return _Agreed(
        ordered["id"].gather(places),
        _common_types([each.edges for each in with_edges]),
        _common_types(tables) if tables else None,
        any(each.facts.undirected for each in summaries),
        any(each.facts.closed for each in summaries),
    )


def _common_types(tables: list[pl.DataFrame]) -> dict[str, pl.DataType]:
    return dict(pl.concat(tables, how="diagonal_relaxed").schema)


def _as(table: pl.DataFrame, types: dict[str, pl.DataType], height: int) -> dict[str, pl.Series]:
    return {
        name: table[name].cast(kind)
        if name in table.columns
        else pl.Series(name, dtype=kind).extend_constant(None, height)
        for name, kind in types.items()
    }


def _owners(piece: Piece, agreed: _Agreed) -> tuple[pl.Series, Any]:
    ids = piece.ids.cast(agreed.cuts.dtype)
    return ids, agreed.cuts.search_sorted(ids, side="right").to_numpy()


def _ask(agreed: _Agreed, post: Post) -> None:
    for name, piece in post.all("piece"):
        ids, owners = _owners(piece, agreed)
        for owner, own in by_owner(owners):
            post.send(owner, "ids", (post.index, name, ids.gather(own)))
        if piece.nodes is not None and agreed.node_types is not None:
            columns = _as(piece.nodes, agreed.node_types, len(piece.listed))
            table = pl.DataFrame({"id": ids.gather(piece.listed), **columns})
            for owner, rows in by_owner(owners[piece.listed]):
                post.send(owner, "nodes", (table[rows], rows, piece.facts.locate_node))


def _number(agreed: _Agreed, post: Post) -> tuple[int, int, list[Any]]:
    """Returns how many vertices the shard has, how many lack a node row, and its first and last."""
    asked, tables = post.all("ids"), post.all("nodes")
    schema = {"id": agreed.cuts.dtype, **(agreed.node_types or {})}
    table = pl.concat([pl.DataFrame(schema=schema), *(part for part, _, _ in tables)])
    ids, (listed, *numbers) = number([table["id"], *(own for _, _, own in asked)])
    ids = ids if len(ids) else Ids(table["id"])
    locate = partial(
        locate_in,
        [(len(rows), lambda row, rows=rows, at=at: at(int(rows[row]))) for _, rows, at in tables],
    )
    nodes, rows = align(table.drop("id").to_dict(), listed, ids, locate)
    for (sender, name, _), own in zip(asked, numbers, strict=True):
        unlisted = np.flatnonzero(rows[own] < 0) if agreed.closed and rows is not None else own[:0]
        post.send(sender, "numbers", (name, post.index, own, unlisted))
    post.keep("vertices", (ids, nodes))
    unlisted = 0 if rows is None or agreed.node_types is None else int((rows < 0).sum())
    return len(ids), unlisted, ids.series[[0, -1]].to_list() if len(ids) else []


def _deal(agreed: _Agreed, bounds: Any, post: Post) -> None:
    post.keep("vertices", post.one("vertices"))
    replies = {(name, owner): reply for name, owner, *reply in post.all("numbers")}
    for name, piece in post.all("piece"):
        ids, owners = _owners(piece, agreed)
        numbers, unknown = (
            np.empty(len(ids), number_dtype(bounds[-1])),
            np.zeros(len(ids), np.bool_),
        )
        for owner, own in by_owner(owners):
            local, unlisted = replies[name, owner]
            numbers[own], unknown[own[unlisted]] = local + bounds[owner], True
        require_listed(unknown, piece.sources, piece.targets, ids, piece.facts.locate_edge)
        sources, targets = numbers[piece.sources], numbers[piece.targets]
        columns = _as(piece.edges, agreed.edge_types, len(sources))
        send_edges(post, "edges", bounds, sources, targets, columns)
        if agreed.undirected:
            send_edges(post, "reversed", bounds, targets, sources, columns)


def _assemble(agreed: _Agreed, bounds: Any, post: Post) -> tuple[int, bool]:
    ids, nodes = post.one("vertices")
    out, even = edges_from(post, "edges", bounds, agreed.edge_types), False
    if agreed.undirected:
        out, even = out.merged(
            edges_from(post, "reversed", bounds, agreed.edge_types), only_new=True
        )
    post.keep("shard", Shard(ids, nodes, out, bounds, post.index))
    return len(out.targets), even
