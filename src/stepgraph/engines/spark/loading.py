"""Building a graph's shards on the executors, in five stages.

1. Each task reads its splits, and numbers their ids among themselves (`sources`).
2. `_ask`: it sends each distinct id, and each node row, to the shard whose range of ids holds it.
3. `_number`: each shard numbers its ids, and tells the senders their numbers.
4. `_deal`: they send their edges, as numbers, to the shards of their sources.
5. `_assemble`: each shard sorts its edges.

The ranges are fixed once, on the driver, from a sample, so a task that runs again does the same.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stepgraph.engines.interface import holding
from stepgraph.engines.spark import sources
from stepgraph.engines.spark.agreement import Agreement, conformed
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.graph import SparkGraph
from stepgraph.engines.spark.ids import SparkIds, ends_of
from stepgraph.engines.spark.pieces import Name, Summary
from stepgraph.engines.spark.routing import by_owner, edges_from, send_edges
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import InputError
from stepgraph.formats.joining import locate_in
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.build import Profile, align, require_listed
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import Ids, number, number_dtype
from stepgraph.graph.shard import Shard
from stepgraph.native import Span


class _Numbered(NamedTuple):
    vertices: int
    unlisted: int
    ends: list[Any]


class _Assembled(NamedTuple):
    edges: int
    symmetric: bool


def load(
    edges: Any, nodes: Any, options: ReadOptions, master: str | None, shards: int | None
) -> SparkGraph:
    with holding():
        pieces, summaries = sources.read(
            session(master).sparkContext, edges, nodes, options, shards
        )
        _require_all_weights(pieces, summaries)
        width, agreed = pieces.width, Agreement.of(summaries, pieces.width)
        asked = pieces.then(partial(_ask, agreed), width=width)
        answered = asked.then(partial(_number, agreed), width=width)
        numbered: list[_Numbered] = answered.run()
        bounds = np.cumsum([0, *(each.vertices for each in numbered)])
        dealt = pieces.then(partial(_deal, agreed, bounds), answered, width=width)
        built = dealt.then(partial(_assemble, agreed, bounds)).cached()
        assembled: list[_Assembled] = built.run()
        built.uncache_earlier()
    negatives = [(s.name, s.first_negative) for s in summaries if s.first_negative is not None]
    profile = Profile(
        vertices=int(bounds[-1]),
        edges=sum(each.edges for each in assembled),
        id_type=agreed.cuts.dtype,
        node_types=agreed.node_types or {},
        edge_types=agreed.edge_types,
        undirected=agreed.undirected,
        symmetric=all(each.symmetric for each in assembled),
        description=summaries[0].origin.description,
        labels=frozenset().union(*(each.origin.labels for each in summaries)),
        unlisted=sum(each.unlisted for each in numbered),
        locate_negative=partial(_locate, pieces, *negatives[0]) if negatives else None,
    )
    ids = SparkIds(built, profile.id_type, profile.vertices, [each.ends for each in numbered])
    return SparkGraph(ids, profile, bounds)


def _locate(pieces: Stage, name: Name, edge: int) -> str:
    """Where in the input an edge of some piece is."""

    def places(post: Post) -> list[str]:
        return [piece.origin.locate_edge(edge) for piece in post.stream() if piece.name == name]

    return next(str(place) for own in pieces.then(places).run() for place in own)


def _require_all_weights(pieces: Stage, summaries: list[Summary]) -> None:
    weighted = {each.name: "weight" in each.edges for each in summaries if each.edges is not None}
    if any(weighted.values()) and not all(weighted.values()):
        place = _locate(pieces, next(name for name in weighted if not weighted[name]), 0)
        raise InputError(f"{place}: there is no weight, though other rows have one: give it one")


def _ask(agreed: Agreement, post: Post) -> None:
    for piece in post.all("piece"):
        ids = piece.ids.cast(agreed.cuts.dtype)
        owners = agreed.owners(ids)
        for owner, own in by_owner(owners):
            post.send(owner, "ids", (post.index, piece.name, ids.gather(own)))
        if piece.nodes is not None and agreed.node_types is not None:
            columns = conformed(piece.nodes, agreed.node_types, len(piece.listed))
            table = pl.DataFrame({"id": ids.gather(piece.listed), **columns})
            for owner, rows in by_owner(owners[piece.listed]):
                post.send(owner, "nodes", (table[rows], partial(_locate_node, piece.origin, rows)))


def _locate_node(origin: Columns, rows: Span, row: int) -> str:
    return origin.locate_node(int(rows[row]))


def _number(agreed: Agreement, post: Post) -> _Numbered:
    asked = post.all("ids")
    tables: list[tuple[pl.DataFrame, Callable[[int], str]]] = post.all("nodes")
    schema = {"id": agreed.cuts.dtype, **(agreed.node_types or {})}
    table = pl.concat([pl.DataFrame(schema=schema), *(part for part, _ in tables)])
    ids, (listed, *numbers) = number([table["id"], *(own for _, _, own in asked)])
    ids = ids if len(ids) else Ids(table["id"])
    locate = partial(locate_in, [(len(part), locate) for part, locate in tables])
    nodes, rows = align(table.drop("id").to_dict(), listed, ids, locate)
    unlisted = np.zeros(len(ids), np.bool_)
    if rows is not None and agreed.node_types is not None:
        unlisted = rows < 0
    for (sender, name, _), own in zip(asked, numbers, strict=True):
        refused = np.flatnonzero(unlisted[own]) if agreed.closed else own[:0]
        post.send(sender, "numbers", (name, post.index, own, refused))
    post.keep("vertices", (ids, nodes))
    return _Numbered(len(ids), int(unlisted.sum()), ends_of(ids))


def _deal(agreed: Agreement, bounds: Span, post: Post) -> None:
    post.keep("vertices", post.one("vertices"))
    replies = {(name, owner): reply for name, owner, *reply in post.all("numbers")}
    for piece in post.all("piece"):
        ids = piece.ids.cast(agreed.cuts.dtype)
        numbers = np.empty(len(ids), number_dtype(bounds[-1]))
        unlisted = np.zeros(len(ids), np.bool_)
        for owner, own in by_owner(agreed.owners(ids)):
            positions, refused = replies[piece.name, owner]
            numbers[own], unlisted[own[refused]] = positions + bounds[owner], True
        require_listed(unlisted, piece.sources, piece.targets, ids, piece.origin.locate_edge)
        sources, targets = numbers[piece.sources], numbers[piece.targets]
        columns = conformed(piece.edges, agreed.edge_types, len(sources))
        send_edges(post, "edges", bounds, sources, targets, columns)
        if agreed.undirected:
            send_edges(post, "reversed", bounds, targets, sources, columns)


def _assemble(agreed: Agreement, bounds: Span, post: Post) -> _Assembled:
    ids, nodes = post.one("vertices")
    out, symmetric = edges_from(post, "edges", bounds, agreed.edge_types), False
    if agreed.undirected:
        back = edges_from(post, "reversed", bounds, agreed.edge_types)
        out, symmetric = out.merged(back, only_new=True)
    post.keep("shard", Shard(ids, nodes, out, bounds, post.index))
    return _Assembled(len(out.targets), symmetric)
