"""A graph whose shards are on the executors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pyspark import SparkContext

from stepgraph.compiler.fields import flat, nested, numbered
from stepgraph.engines.interface import Running, Stored, holding
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.routing import ask, look_up
from stepgraph.engines.spark.stages import Post, Stage
from stepgraph.errors import InputError, TooLargeError
from stepgraph.graph.build import Profile
from stepgraph.graph.checksum import checksum
from stepgraph.graph.ids import Ids
from stepgraph.graph.shard import Shard
from stepgraph.native import Span
from stepgraph.runtime import tables
from stepgraph.runtime.job import Job

_LEAST_WORK, _USUAL_WORK = 1 << 16, 1 << 25
_MOST_LABELS = 10_000_000


def shard_count(context: SparkContext, work: int) -> int:
    """For so many vertices plus edges: one a core, unless that makes them tiny or large."""
    return int(
        max(min(context.defaultParallelism, work // _LEAST_WORK + 1), -(-work // _USUAL_WORK))
    )


def on_spark(stored: Stored, master: str | None, shards: int | None) -> "SparkGraph":
    """A graph that is here already keeps its shards. One that is in this process is sent."""
    if isinstance(stored, SparkGraph):
        return stored
    context, profile = session(master).sparkContext, stored.profile
    width = shards or shard_count(context, profile.vertices + profile.edges)
    parts = [
        replace(part, symmetric=False, _indexes={})
        for part in stored.whole().split(width, with_incoming=False)
    ]
    records = context.parallelize([(0, ("", 0, part)) for part in parts], width)

    def place(post: Post) -> None:
        for part in post.stream():
            post.send(part.index, "shard", part)

    ends = [part.ids.series[[0, -1]].to_list() if part.size else [] for part in parts]
    return SparkGraph(
        Stage(records, width).then(place, width=width), profile, parts[0].bounds, ends
    )


class SparkIds:
    """Looks up a few ids at a time on the executors, unless they are consecutive integers."""

    def __init__(self, graph: "SparkGraph") -> None:
        self._shards, self._bounds, self.dtype = graph.shards, graph.bounds, graph.profile.id_type
        filled = [(index, ends) for index, ends in enumerate(graph.ends) if ends]
        self._filled = np.array([index for index, _ in filled] or [0])
        self._cuts = pl.Series([ends[0] for _, ends in filled[1:]], dtype=self.dtype)
        least, greatest = (filled[0][1][0], filled[-1][1][1]) if filled else (0, -1)
        consecutive = isinstance(least, int) and greatest - least + 1 == graph.profile.vertices
        self.consecutive = Ids(range(least, greatest + 1)) if consecutive else None
        self.known: dict[str, int | None] = {}
        self._seen: dict[int, Any] = {}

    @property
    def owners(self) -> Callable[[pl.Series], Span]:
        filled, cuts = self._filled, self._cuts
        return lambda ids: filled[cuts.search_sorted(ids, side="right").to_numpy()]

    def _everywhere(self, question: Callable[[Shard], Any]) -> list[Any]:
        with holding():
            return self._shards.cached().then(lambda post: question(post.one("shard"))).run()

    def learn(self, given: list[Any]) -> None:
        """Look up several at once."""
        new = [each for each in given if repr(each) not in self.known]
        if self.consecutive is not None:
            self.known |= {repr(each): self.consecutive.position(each) for each in new}
        elif new:
            found = self._everywhere(lambda shard: [shard.ids.position(each) for each in new])
            self.known |= dict.fromkeys(map(repr, new))
            for first, places in zip(self._bounds.tolist(), found, strict=False):
                self.known |= {
                    repr(g): first + at for g, at in zip(new, places, strict=True) if at is not None
                }

    def position(self, given: object) -> int | None:
        self.learn([given])
        return self.known[repr(given)]

    def at(self, numbers: pl.Series) -> pl.Series:
        if self.consecutive is not None:
            return self.consecutive.at(numbers)
        if new := sorted(set(numbers.drop_nulls()) - self._seen.keys()):

            def own(shard: Shard) -> list[Any]:
                positions = pl.Series(new) - shard.first
                return shard.ids.at(
                    positions.filter(positions.is_between(0, shard.size - 1))
                ).to_list()

            self._seen |= zip(new, (id for ids in self._everywhere(own) for id in ids), strict=True)
            self.known |= {repr(self._seen[number]): number for number in new}
        return pl.Series(numbers.name, [self._seen.get(number) for number in numbers], self.dtype)


@dataclass
class SparkGraph:
    shards: Stage
    profile: Profile
    bounds: Span
    ends: list[list[Any]]
    """The least and greatest id of each shard that has any."""

    @cached_property
    def ids(self) -> SparkIds:
        return SparkIds(self)

    def each(self, question: Callable[[Shard], Any]) -> list[Any]:
        """A small answer from each shard."""
        return self.ids._everywhere(question)

    def texts(self, node_columns: list[str], edge_columns: list[str]) -> list[pl.Series]:
        def distinct(shard: Shard) -> pl.Series:
            found = pl.concat(
                [pl.Series(dtype=pl.String), *tables.texts(shard, node_columns, edge_columns)]
            ).unique()
            if len(found) * (len(shard.bounds) - 1) > _MOST_LABELS:
                raise TooLargeError(
                    f"on Spark a program takes {_MOST_LABELS:,} text labels; use ints or ids"
                )
            return found

        return self.each(distinct) if node_columns or edge_columns else []

    def checksum(self) -> int:
        return int(sum(self.each(checksum)) % 2**64)

    def whole(self) -> Shard:
        return Shard.joined(list(self.shards.contents()))

    def changed(
        self, change: Callable[[Post], Shard], *others: Stage, keeping: object = None
    ) -> "SparkGraph":
        """With each shard replaced."""

        def task(post: Post) -> tuple[int, dict[str, pl.DataType]]:
            post.keep("shard", shard := change(post))
            return len(shard.out.targets), {
                name: column.dtype for name, column in shard.nodes.items()
            }

        with holding():
            shards = self.shards.cached().then(task, *others, keeping=keeping).cached()
            counts, types = zip(*shards.run(), strict=True)
        graph = replace(
            self,
            shards=shards,
            profile=replace(self.profile, edges=sum(counts), node_types=types[0]),
        )
        graph.ids.known, graph.ids._seen = self.ids.known, self.ids._seen
        return graph

    def with_columns(self, columns: dict[str, pl.Expr]) -> "SparkGraph":
        return self.changed(
            lambda post: (shard := post.one("shard")).with_nodes(shard.computed(columns))
        )

    def leaving(self, column: str) -> "SparkGraph":
        graph = self.changed(lambda post: post.one("shard").leaving(column))
        graph.profile = replace(graph.profile, undirected=False, symmetric=False)
        return graph

    def numbering(self, column: str) -> "SparkGraph":
        """With a node column of ids, or of lists of them, as numbers."""
        kind, owners = self.profile.id_type, self.ids.owners

        def given(post: Post) -> pl.Series:
            values = post.one("shard").nodes[column]
            return flat(values) if isinstance(values.dtype, pl.List) else values

        def numbers(post: Post) -> Shard:
            shard, ids = post.one("shard"), given(post)
            found = look_up(post, ids.cast(kind, strict=False), pl.Int64)
            if len(unknown := ids.filter(found.is_null() & ids.is_not_null())):
                raise InputError(f"the column '{column}': the graph has no vertex {unknown[0]!r}")
            if isinstance((values := shard.nodes[column]).dtype, pl.List):
                return shard.with_nodes(
                    {column: nested(numbered(found), values.list.len().fill_null(0).to_numpy())}
                )
            return shard.with_nodes({column: numbered(found)})

        answers = ask(
            self.shards,
            self.shards,
            lambda post: given(post).cast(kind, strict=False),
            owners,
            lambda shard, ids: shard.ids.positions(ids) + shard.first,
        )
        return self.changed(numbers, answers)

    def start(self, job: Job, shards: int | None) -> Running:
        from stepgraph.engines.spark.rounds import SparkSession

        return SparkSession(self, job)
