"""A graph whose shards are on the executors."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from stepgraph.compiler.series import flat, nested, numbered
from stepgraph.engines.interface import Running, holding
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.ids import SparkIds, each_shard
from stepgraph.engines.spark.regrouping import balanced, regrouped
from stepgraph.engines.spark.rounds import Rounds
from stepgraph.engines.spark.routing import ask, look_up
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.tasks import Post
from stepgraph.errors import InputError, TooLargeError
from stepgraph.graph.build import Profile
from stepgraph.graph.checksum import checksum
from stepgraph.graph.shard import Shard
from stepgraph.native import Span
from stepgraph.runtime import tables
from stepgraph.runtime.job import Job

_MOST_LABELS = 10_000_000
_CHANGES_A_LINEAGE = 10


@dataclass
class SparkGraph:
    ids: SparkIds
    profile: Profile
    bounds: Span
    changes: int = 0
    """How many graphs it is derived through."""
    _copy: "SparkGraph | None" = field(default=None, init=False)

    @property
    def shards(self) -> Stage:
        """Each has the record "shard"."""
        return self.ids.shards

    def texts(self, node_columns: list[str], edge_columns: list[str]) -> list[pl.Series]:
        def distinct(shard: Shard) -> pl.Series:
            own = tables.texts(shard, node_columns, edge_columns)
            found = pl.concat([pl.Series(dtype=pl.String), *own]).unique()
            if len(found) * (len(shard.bounds) - 1) > _MOST_LABELS:
                raise TooLargeError(
                    f"on Spark a program takes {_MOST_LABELS:,} text labels; use ints or ids"
                )
            return found

        return each_shard(self.shards, distinct) if node_columns or edge_columns else []

    def checksum(self) -> int:
        return int(sum(each_shard(self.shards, checksum)) % 2**64)

    def whole(self) -> Shard:
        return Shard.joined(list(self.shards.contents()))

    def changed(self, change: Callable[[Shard, Post], Shard], *others: Stage) -> "SparkGraph":
        """With each shard replaced, given the records of some other stages."""

        def task(post: Post) -> tuple[int, dict[str, pl.DataType]]:
            post.keep("shard", shard := change(post.one("shard"), post))
            return len(shard.out.targets), {name: c.dtype for name, c in shard.nodes.items()}

        # A job of many runs would otherwise hold, and replay, every graph that it has made.
        afresh = (self.changes + 1) % _CHANGES_A_LINEAGE == 0
        with holding():
            width = self.shards.width if afresh else None
            shards = self.shards.cached().then(task, *others, width=width).cached()
            counts, types = zip(*shards.run(), strict=True)
            if afresh:
                shards.uncache_earlier()
        profile = replace(self.profile, edges=sum(counts), node_types=types[0])
        return SparkGraph(replace(self.ids, shards=shards), profile, self.bounds, self.changes + 1)

    def with_columns(self, columns: dict[str, pl.Expr]) -> "SparkGraph":
        return self.changed(lambda shard, _: shard.with_nodes(shard.computed(columns)))

    def leaving(self, column: str) -> "SparkGraph":
        graph = self.changed(lambda shard, _: shard.leaving(column))
        return replace(graph, profile=replace(graph.profile, undirected=False, symmetric=False))

    def numbering(self, column: str) -> "SparkGraph":
        """With a node column of ids, or of lists of them, as numbers."""
        kind = self.profile.id_type

        def given(shard: Shard) -> pl.Series:
            values = shard.nodes[column]
            return flat(values) if isinstance(values.dtype, pl.List) else values

        def with_numbers(shard: Shard, post: Post) -> Shard:
            values, ids = shard.nodes[column], given(shard)
            found = look_up(post, ids.cast(kind, strict=False), pl.Int64)
            if len(unknown := ids.filter(found.is_null() & ids.is_not_null())):
                raise InputError(f"the column '{column}': the graph has no vertex {unknown[0]!r}")
            numbers = numbered(found)
            if isinstance(values.dtype, pl.List):
                numbers = nested(numbers, values.list.len().fill_null(0).to_numpy())
            return shard.with_nodes({column: numbers})

        answers = ask(
            self.shards,
            self.shards,
            lambda post: given(post.one("shard")).cast(kind, strict=False),
            self.ids.owners,
            lambda shard, ids: shard.ids.positions(ids) + shard.first,
        )
        return self.changed(with_numbers, answers)

    def in_shards(self, width: int | None) -> "SparkGraph":
        """Itself if it will do, or else a copy that later calls will find."""
        if self.shards.context is not session().sparkContext:
            raise InputError("this graph's Spark session has stopped: read the graph again")
        if width is None or width == self.shards.width:
            return self
        if self._copy is None or self._copy.shards.width != width:
            with holding():
                bounds = balanced(self.shards, width)
                ids = regrouped(self.shards, bounds, self.profile)
            ids.known = self.ids.known  # A job looks its parameters up in either.
            self._copy = SparkGraph(ids, self.profile, bounds)
        return self._copy

    def start(self, job: Job, shards: int | None) -> Running:
        return Rounds(self.in_shards(shards), job)
