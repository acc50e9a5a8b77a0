"""A run's state on the executors, and its way from there to a table."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from stepgraph.compiler.fields import VertexId
from stepgraph.engines.interface import Shape, Stored, holding
from stepgraph.engines.spark import frames, writing
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.routing import ask, look_up, owners_of
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.steps import Call
from stepgraph.engines.spark.tasks import Post
from stepgraph.graph.shard import Shard
from stepgraph.runtime import tables
from stepgraph.runtime.job import Job
from stepgraph.runtime.snapshot import Snapshot
from stepgraph.stores.outputs import Output

if TYPE_CHECKING:
    from stepgraph.engines.spark.graph import SparkGraph


@dataclass
class SparkOutcome:
    source: "SparkGraph"
    job: Job
    mail: Stage
    call: Call
    """Gives the job on an executor."""
    is_unfinished: bool

    def graph(self) -> Stored:
        return self.source.changed(partial(_with_state, self.call), self.mail)

    def unfinished(self) -> Stored | None:
        return self.source.changed(_with_stuck, self.mail) if self.is_unfinished else None

    def trace(self, field: str, start: int) -> list[Any]:
        """One task gets the field, which it keeps on disk, and follows it."""
        vertices, dtype = self.source.profile.vertices, self.job.schema.id.dtype

        def send(post: Post) -> None:
            stored = post.one("snapshot")
            post.send(0, "field", (int(stored["first"]), stored[f"state.{field}"]))

        def follow(post: Post) -> Any:
            with tempfile.TemporaryFile() as file:
                previous = np.memmap(file, dtype, "w+", shape=vertices)
                for first, own in post.stream():
                    previous[first : first + len(own)] = own
                return tables.follow(np.asarray(previous), start).copy()

        (route,) = self.mail.then(send, width=1).then(follow).run()
        return self.source.ids.at(pl.Series(route)).to_list()

    def table(self, shape: Shape) -> pl.DataFrame:
        with holding():
            parts: list[pl.DataFrame] = list(self._tables(shape, writing.keep_table).contents())
        return pl.concat(parts)

    def to_spark(self, shape: Shape) -> Any:
        def pack(post: Post, table: pl.DataFrame) -> pl.DataFrame:
            for part in table.iter_slices(frames.ROWS):
                post.keep("table", frames.to_bytes(part))
            return table.clear()

        with holding():
            packed = self._tables(shape, pack, self.source.shards.width)
            no_rows = packed.run()[0]
        return frames.data_frame(session(), packed.handed_over(), no_rows)

    def write(self, shape: Shape, output: Output) -> None:
        with holding():
            writing.write(partial(self._tables, shape), self.source.shards.width, output)

    def _tables(
        self, shape: Shape, use: Callable[[Post, pl.DataFrame], Any], width: int | None = None
    ) -> Stage:
        """A stage in which `use` is given each shard's rows, in the graph's own ids."""
        shards = self.source.shards.cached()
        bounds, kind = self.source.bounds, self.source.ids.dtype
        shaping, consecutive = Shipment(shards.context, shape), self.source.ids.consecutive
        numbered = partial(_numbered_rows, self.call, shaping)
        holds_ids = any(isinstance(field, VertexId) for field in self.job.schema.fields)

        def use_at_once(post: Post) -> Any:
            rows = numbered(post)
            return use(post, rows if consecutive is None else tables.in_ids(rows, consecutive.at))

        def use_with_answers(post: Post) -> Any:
            return use(post, tables.in_ids(post.one("rows"), partial(look_up, post, kind=kind)))

        if consecutive is not None or not holds_ids:
            return shards.then(use_at_once, self.mail, width=width, keeping=shaping)
        rows = shards.then(
            lambda post: post.keep("rows", numbered(post)), self.mail, keeping=shaping
        ).cached()
        answers = ask(
            rows,
            shards,
            _numbers_in_rows,
            lambda numbers: owners_of(numbers.to_numpy(), bounds),
            lambda shard, numbers: shard.ids.at(numbers - shard.first),
        )
        return rows.then(use_with_answers, answers, width=width)


def _with_state(call: Call, shard: Shard, post: Post) -> Shard:
    state = Snapshot.from_arrays(call.job, post.one("snapshot")).state
    return shard.with_nodes(tables.state_columns(call.job, state))


def _with_stuck(shard: Shard, post: Post) -> Shard:
    return shard.with_nodes({"stuck": pl.Series(post.one("snapshot")["waiting"] > 0)})


def _numbered_rows(call: Call, shaping: Shipment, post: Post) -> pl.DataFrame:
    taken = Snapshot.from_arrays(call.job, post.one("snapshot"))
    shape: Shape = shaping.open()
    return shape(tables.result_table(call.job, post.one("shard"), taken.state, taken.rows))


def _numbers_in_rows(post: Post) -> pl.Series:
    found = [pl.Series(dtype=pl.Int64)]

    def note(numbers: pl.Series) -> pl.Series:
        found.append(numbers.cast(pl.Int64))
        return numbers

    tables.in_ids(post.one("rows"), note)
    return pl.concat(found)
