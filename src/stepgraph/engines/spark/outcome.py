"""A run's state on the executors, and its way from there to a table."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler.fields import VertexId
from stepgraph.engines.interface import Shape, Stored, holding
from stepgraph.engines.spark import frames
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.graph import SparkGraph
from stepgraph.engines.spark.routing import ask, look_up, owners_of
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.stages import Post, Stage
from stepgraph.errors import OutputError
from stepgraph.graph.shard import Shard
from stepgraph.runtime import tables
from stepgraph.runtime.job import Job
from stepgraph.runtime.snapshot import Snapshot
from stepgraph.stores import writing
from stepgraph.stores.files import entries
from stepgraph.stores.outputs import Output
from stepgraph.stores.places import printable, resolve


def require_visible(folder: str, count: int) -> None:
    """On a cluster, a plain path is another disk on each machine."""
    if len(entries(*resolve(folder))) < count:
        raise OutputError(
            f"the executors wrote to {printable(folder)} on their own machines. "
            "Give a place that all of them share, such as hdfs:// or s3://"
        )


@dataclass
class SparkOutcome:
    source: SparkGraph
    job: Job
    mail: Stage
    job_there: Callable[[], Job]
    """Gives the job on an executor."""
    is_unfinished: bool

    def graph(self) -> Stored:
        job = self.job_there

        def with_state(post: Post) -> Shard:
            state = Snapshot.from_arrays(job(), post.one("snapshot")).state
            shard: Shard = post.one("shard")
            return shard.with_nodes(tables.state_columns(job(), state))

        return self.source.changed(with_state, self.mail)

    def unfinished(self) -> Stored | None:
        def marked(post: Post) -> Shard:
            shard: Shard = post.one("shard")
            return shard.with_nodes({"stuck": pl.Series(post.one("snapshot")["waiting"] > 0)})

        return self.source.changed(marked, self.mail) if self.is_unfinished else None

    def trace(self, field: str, start: int) -> list[Any]:
        """One task gets the field, which it keeps on disk, and follows it."""
        vertices, dtype = self.source.profile.vertices, self.job.schema.id.dtype

        def send(post: Post) -> None:
            stored = post.one("snapshot")
            post.send(0, "", (int(stored["first"]), stored[f"state.{field}"]))

        def follow(post: Post) -> Any:
            with tempfile.TemporaryFile() as file:
                previous = np.memmap(file, dtype, "w+", shape=vertices)
                for first, own in post.stream():
                    previous[first : first + len(own)] = own
                return tables.follow(np.asarray(previous), start).copy()

        (route,) = self.mail.then(send, width=1).then(follow).run()
        return self.source.ids.at(pl.Series(route)).to_list()

    def _tables(
        self, shape: Shape, use: Callable[[Post, pl.DataFrame], Any], width: int | None = None
    ) -> Stage:
        """A stage in which `use` is given each shard's rows, in the graph's own ids."""
        job, shards, ids = self.job_there, self.source.shards.cached(), self.source.ids
        shaping, bounds, kind, consecutive = (
            Shipment(shards.rdd.context, shape),
            self.source.bounds,
            ids.dtype,
            ids.consecutive,
        )

        def numbered(post: Post) -> pl.DataFrame:
            taken = Snapshot.from_arrays(job(), post.one("snapshot"))
            shaped: pl.DataFrame = shaping.open()(
                tables.result_table(job(), post.one("shard"), taken.state, taken.rows)
            )
            return shaped

        if consecutive is not None or not any(
            isinstance(f, VertexId) for f in self.job.schema.fields
        ):
            at = consecutive.at if consecutive else pl.Series.clone
            return shards.then(
                lambda post: use(post, tables.in_ids(numbered(post), at)),
                self.mail,
                width=width,
                keeping=shaping,
            )
        rows = shards.then(
            lambda post: post.keep("rows", numbered(post)), self.mail, keeping=shaping
        ).cached()
        answers = ask(
            rows,
            shards,
            _numbers_in,
            lambda numbers: owners_of(numbers.to_numpy(), bounds),
            lambda shard, numbers: shard.ids.at(numbers - shard.first),
        )
        return rows.then(
            lambda post: use(
                post, tables.in_ids(post.one("rows"), lambda keys: look_up(post, keys, kind))
            ),
            answers,
            width=width,
        )

    def _kept(self, shape: Shape) -> Stage:
        return self._tables(shape, lambda post, table: post.keep("table", table))

    def table(self, shape: Shape) -> pl.DataFrame:
        with holding():
            return pl.concat(list(self._kept(shape).contents()))

    def to_spark(self, shape: Shape) -> Any:
        with holding():

            def pack(post: Post, table: pl.DataFrame) -> pl.DataFrame:
                for part in table.iter_slices(1 << 22):
                    post.keep("table", frames.to_bytes(part))
                return table.clear()

            packed = self._tables(shape, pack, width=self.source.shards.width)
            empty = packed.run()[0]
        packed.keep_for_ever()
        return frames.data_frame(session(), packed.rdd.map(lambda record: record[1][2]), empty)

    def write(self, shape: Shape, output: Output) -> None:
        with holding():
            if output.is_table:
                self._write_cells(shape, output)
            elif output.location == "-":
                writing.write_table(self._kept(shape).contents(), "-", format=output.format)
            else:
                with writing.atomic_folder(output.location, output.overwrite) as folder:
                    self._write_parts(shape, output, folder)

    def _write_parts(self, shape: Shape, output: Output, folder: str) -> None:
        width = self.source.shards.width
        parts = output.parts or width
        if parts == width:
            self._tables(
                shape, lambda post, table: output.part(folder, post.index).write(table)
            ).run()
        else:

            def deal(post: Post, table: pl.DataFrame) -> None:
                """Shard i of w covers the parts from i/w to (i + 1)/w of the way through them."""
                for cell in range(parts):
                    rows = table[len(table) * cell // parts : len(table) * (cell + 1) // parts]
                    post.send((post.index * parts + cell) // width, "rows", rows)

            dealt = self._tables(shape, deal, width=parts)
            dealt.then(
                lambda post: output.part(folder, post.index).write(pl.concat(post.all("rows")))
            ).run()
        require_visible(folder, parts)

    def _write_cells(self, shape: Shape, output: Output) -> None:
        from stepgraph.stores.tables import open_writer

        rows = self._tables(
            shape, lambda post, table: (post.keep("table", table), table.columns)[1]
        ).cached()
        writer = open_writer(
            output.location, rows.run()[0], labels=output.labels, drop_labels=output.drop_labels
        )
        shipment = Shipment(rows.rdd.context, writer)
        writer.finish(sum(rows.then(lambda post: shipment.open().write(post.one("table"))).run()))


def _numbers_in(post: Post) -> pl.Series:
    found = [pl.Series(dtype=pl.Int64)]
    tables.in_ids(
        post.one("rows"), lambda numbers: (found.append(numbers.cast(pl.Int64)), numbers)[1]
    )
    return pl.concat(found)
