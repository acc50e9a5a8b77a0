"""The engine of one machine: every shard in this process, and all cores at work on each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from stepgraph.engines.interface import Running, Shape, Stored
from stepgraph.graph.build import Profile
from stepgraph.graph.ids import Ids
from stepgraph.graph.shard import Shard
from stepgraph.native import Span
from stepgraph.native.memory import require
from stepgraph.runtime import exchange, snapshot, tables
from stepgraph.runtime.job import Job, Order, Report
from stepgraph.runtime.snapshot import Snapshot
from stepgraph.runtime.worker import Worker
from stepgraph.stores.outputs import Output

_CELL_BYTES = 8


@dataclass
class LocalGraph:
    shard: Shard
    profile: Profile

    @property
    def ids(self) -> Ids:
        return self.shard.ids

    def texts(self, node_columns: list[str], edge_columns: list[str]) -> list[pl.Series]:
        return tables.texts(self.shard, node_columns, edge_columns)

    def checksum(self) -> int:
        from stepgraph.graph.checksum import checksum

        return checksum(self.shard)

    def whole(self) -> Shard:
        return self.shard

    def with_nodes(self, columns: dict[str, pl.Series]) -> "LocalGraph":
        shard = self.shard.with_nodes(columns)
        types = {name: column.dtype for name, column in shard.nodes.items()}
        return LocalGraph(shard, replace(self.profile, node_types=types))

    def with_columns(self, columns: dict[str, pl.Expr]) -> "LocalGraph":
        return self.with_nodes(self.shard.computed(columns))

    def leaving(self, column: str) -> "LocalGraph":
        shard = self.shard.leaving(column)
        return LocalGraph(
            shard,
            replace(self.profile, edges=len(shard.out.targets), undirected=False, symmetric=False),
        )

    def start(self, job: Job, shards: int | None) -> Running:
        return LocalSession(self, job, shards or 1)


class LocalSession:
    def __init__(self, graph: LocalGraph, job: Job, shards: int) -> None:
        self._graph, self._job = graph, job
        parts = graph.shard.split(shards, with_incoming=job.schema.needs_incoming)
        self._workers = [Worker(job, part) for part in parts]

    def advance(self, order: Order) -> Report:
        if len(self._workers) == 1:
            return self._workers[0].advance(order)
        order = replace(order, last_superstep=min(order.superstep, order.last_superstep))
        report = Report.joined([worker.advance(order) for worker in self._workers])
        sent = [exchange.outgoing(worker) for worker in self._workers]
        for index, worker in enumerate(self._workers):
            exchange.accept(worker, [parcels[index] for parcels in sent if index in parcels])
        return replace(report, pending=sum(worker.due() for worker in self._workers))

    def save(self, folder: str) -> list[int]:
        from stepgraph.runtime.checkpoint import write_snapshot

        for index, worker in enumerate(self._workers):
            write_snapshot(self._job, snapshot.take(worker), folder, index)
        return [int(bound) for bound in self._workers[0].shard.bounds]

    def load(self, files: list[tuple[range, str]]) -> None:
        from stepgraph.runtime.checkpoint import read_snapshots

        self._workers = [
            snapshot.restore(
                self._job, worker.shard, read_snapshots(self._job, worker.shard, files)
            )
            for worker in self._workers
        ]

    def outcome(self) -> "LocalOutcome":
        taken = Snapshot.joined(
            [snapshot.take(worker, with_mail=False) for worker in self._workers]
        )
        # Rows, lists and sets lie in the workers' memory.
        keeps = self._workers if self._job.schema.row or self._job.schema.has_items else None
        return LocalOutcome(self._graph, self._job, taken.state, taken.rows, taken.waiting, keeps)

    def close(self) -> None:
        self._workers = []


@dataclass
class LocalOutcome:
    source: LocalGraph
    job: Job
    state: dict[str, Span]
    rows: Span
    waiting: Span
    keeps_alive: object = None

    def graph(self) -> Stored:
        return self.source.with_nodes(tables.state_columns(self.job, self.state))

    def unfinished(self) -> Stored | None:
        if not self.waiting.any():
            return None
        return self.source.with_nodes({"stuck": pl.Series(self.waiting > 0)})

    def trace(self, field: str, start: int) -> list[Any]:
        return self.source.ids.at(pl.Series(tables.follow(self.state[field], start))).to_list()

    @cached_property
    def _numbered(self) -> pl.DataFrame:
        return tables.result_table(self.job, self.source.shard, self.state, self.rows)

    def table(self, shape: Shape) -> pl.DataFrame:
        table = shape(self._numbered)
        require(_CELL_BYTES * table.height * table.width)  # Polars ends the process if it runs out.
        return tables.in_ids(table, self.source.ids.at)

    def to_spark(self, shape: Shape) -> Any:
        from stepgraph.engines.spark.cluster import session
        from stepgraph.engines.spark.frames import for_spark

        return session().createDataFrame(for_spark(self.table(shape)))

    def write(self, shape: Shape, output: Output) -> None:
        output.write(self.table(shape))
