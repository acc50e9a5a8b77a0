"""Sending edges, and questions about vertices, to the shards that own them."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.ids import number_dtype
from stepgraph.native import Span, kernel


def by_owner(owners: Span) -> Iterator[tuple[int, Span]]:
    """Each shard that owns something, and the positions of what it owns."""
    order = np.argsort(
        owners.astype(np.uint16 if owners.max(initial=0) < 2**16 else np.int64), kind="stable"
    )
    for owner, (start, stop) in enumerate(pairwise(np.append(0, np.cumsum(np.bincount(owners))))):
        if start < stop:
            yield owner, order[start:stop]


def owners_of(numbers: Span, bounds: Span) -> Span:
    return np.searchsorted(bounds[1:-1], numbers, side="right")


def send_edges(
    post: Post, tag: str, bounds: Span, sources: Span, targets: Span, columns: dict[str, pl.Series]
) -> None:
    """To the shards of their sources."""
    ends = np.zeros(len(bounds), np.int64)
    own, far = np.empty(len(sources), np.uint32), np.empty_like(targets)
    rows = np.empty(len(sources) if columns else 0, np.int64)
    _deal_edges(bounds, sources, targets, ends, own, far, rows)
    table = pl.DataFrame(columns).rechunk()
    for owner, (start, stop) in enumerate(pairwise([0, *ends[:-1]])):
        if start < stop:
            post.send(
                owner,
                tag,
                (own[start:stop], far[start:stop], table[rows[start:stop]] if columns else table),
            )


def _owner(bounds: Span, vertex: Any) -> int:
    low, count = 0, len(bounds) - 1
    while count > 1:
        half = count >> 1
        low += half * (bounds[low + half] <= vertex)
        count -= half
    return low


@kernel
def _deal_edges(
    bounds: Span, sources: Span, targets: Span, places: Span, own: Span, far: Span, rows: Span
) -> None:
    """Leaves in `places` where each shard's edges end."""
    for source in sources:
        places[_owner(bounds, np.int64(source)) + 1] += 1
    for shard in range(1, len(places)):
        places[shard] += places[shard - 1]
    for edge in range(len(sources)):
        source = np.int64(sources[edge])
        shard = _owner(bounds, source)
        place = places[shard]
        places[shard] = place + 1
        own[place], far[place] = source - bounds[shard], targets[edge]
        if len(rows):
            rows[place] = edge


def edges_from(post: Post, tag: str, bounds: Span, types: dict[str, pl.DataType]) -> Adjacency:
    """What `send_edges` has sent to this shard."""
    nothing = (
        np.empty(0, np.uint32),
        np.empty(0, number_dtype(bounds[-1])),
        pl.DataFrame(schema=types),
    )
    sources, targets, tables = zip(nothing, *post.all(tag), strict=True)
    size = int(bounds[post.index + 1] - bounds[post.index])
    return Adjacency.from_edges(
        np.concatenate(sources), np.concatenate(targets), pl.concat(tables).to_dict(), size
    )


def ask(
    askers: Stage,
    shards: Stage,
    keys_of: Callable[[Post], pl.Series],
    owners: Callable[[pl.Series], Span],
    answer: Callable[[Any, pl.Series], pl.Series],
) -> Stage:
    """Each asker's records "answers": its distinct keys, and what their owners say of them."""

    def send(post: Post) -> None:
        keys = keys_of(post).drop_nulls().unique().sort()
        for owner, own in by_owner(owners(keys)):
            post.send(owner, "keys", (post.index, keys.gather(own)))

    def reply(post: Post) -> None:
        for asker, keys in post.all("keys"):
            post.send(
                asker,
                "answers",
                pl.DataFrame({"key": keys, "answer": answer(post.one("shard"), keys)}),
            )

    return shards.then(reply, askers.then(send, width=shards.width), width=askers.width)


def look_up(post: Post, keys: pl.Series, kind: Any) -> pl.Series:
    """The answer to each of the keys that this task asked about."""
    if not (answers := post.all("answers")):
        return pl.Series(keys.name, dtype=kind).extend_constant(None, len(keys))
    known = pl.concat(answers, rechunk=True)
    found = known["answer"].gather(known["key"].search_sorted(keys.cast(known["key"].dtype)))
    return pl.select(pl.when(keys.is_not_null()).then(found)).to_series().alias(keys.name)
