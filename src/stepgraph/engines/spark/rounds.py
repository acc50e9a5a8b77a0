"""A run on Spark. A round is one stage: each task restores its shard's snapshot, takes in its
parcels, advances, and posts the new snapshot to itself and parcels to the others.

The edges are cached, and are never shuffled again. A round has no other state, so Spark can run
any task again after a failure.
"""

import re
import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler.fields import VertexId
from stepgraph.engines.spark.graph import SparkGraph
from stepgraph.engines.spark.outcome import SparkOutcome, require_visible
from stepgraph.engines.spark.shipping import Shipment, TravellingJob
from stepgraph.engines.spark.stages import Post, Stage
from stepgraph.engines.spark.topology import Topology
from stepgraph.errors import ProgramError
from stepgraph.graph.shard import Shard
from stepgraph.model.values import NO_ID
from stepgraph.runtime import checkpoint, exchange, snapshot, tables
from stepgraph.runtime.history import merged_totals
from stepgraph.runtime.job import Job, Order, Report, packed
from stepgraph.runtime.layout import DUE
from stepgraph.runtime.plan import plan_for
from stepgraph.runtime.snapshot import Snapshot
from stepgraph.runtime.worker import CannotPullError, Worker

_ROUNDS_A_LINEAGE = 10
_THIN_ROUND = 1 << 20
"""A round with fewer messages than this costs far less than Spark takes to run it."""
ONE_TASK = 1 << 27
"""The most edges, plus four for each vertex, that one task finishes alone."""
_ONE_TASK_SECONDS = 30


@dataclass(frozen=True)
class _Call:
    """What each task of a round is told."""

    shipment: Shipment
    known: dict[str, int | None]
    order: Order

    @cached_property
    def job(self) -> Job:
        job: Job = self.shipment.open().job(self.known)
        return job


class SparkSession:
    def __init__(self, graph: SparkGraph, job: Job) -> None:
        self._source, self._job, self._plan = graph, job, plan_for(job.schema)
        for source in job.schema.state.values():
            holds_ids = any(isinstance(part, VertexId) for part in source.field.parts())
            if (
                source.column
                and holds_ids
                and not tables.has_numbers(graph.profile.node_types[source.column])
            ):
                graph = graph.numbering(source.column)
        self._graph, self._width = graph, graph.shards.width
        self._shipment = Shipment(graph.shards.rdd.context, TravellingJob.of(job, graph.profile))
        self._topology = Topology(graph, job.schema)
        self._parameters = {name: getattr(job.program, name) for name in job.schema.parameters}
        self._changed: dict[str, Any] = {}
        self._mail: Stage | None = None
        self._cut: Stage | None = None
        self._rounds = self._thin_rounds = self._messages = 0
        self._left = graph.profile.edges
        for name, source in job.schema.state.items():
            job.default(source, f"State.{name}")
        self._look_up(self._parameters)

    def _look_up(self, parameters: Any) -> None:
        for name, value in parameters.items():
            field = self._job.schema.parameters[name]
            if isinstance(getattr(field, "item", None), VertexId):
                self._source.ids.learn([each for each in value if each is not NO_ID])
            packed(field, value, self._job.codes, name)

    def _call(self, order: Order) -> _Call:
        return _Call(
            self._shipment,
            dict(self._source.ids.known),
            replace(order, parameters=dict(self._changed)),
        )

    def advance(self, order: Order) -> Report:
        self._look_up(order.parameters)
        self._changed |= order.parameters
        self._rounds += 1
        if self._mail and self._rounds % _ROUNDS_A_LINEAGE == 0:
            earlier, self._cut = self._cut, self._mail.without_lineage()
            self._mail = self._cut
            if earlier:
                earlier.uncache()
        try:
            self._mail, results = (
                self._alone(order) if self._should_gather(order) else self._side_by_side(order)
            )
        except ProgramError as error:
            raise self._with_ids(error) from None
        report = Report.joined([report for report, _, _ in results])
        self._messages, self._left = (
            int(report.tallies["messages"].sum()),
            sum(left for _, left, _ in results),
        )
        self._thin_rounds = self._thin_rounds + 1 if self._messages < _THIN_ROUND else 0
        if order.superstep and not any(busy for *_, busy in results) and self._plan.synchronous:
            return replace(report, superstep=order.superstep, tallies=report.tallies[:0])
        return report

    def _should_gather(self, order: Order) -> bool:
        """Whether the run crawls from shard to shard, and what is left of it fits one task."""
        free = not self._plan.synchronous or order.last_superstep > order.superstep
        crawling = self._thin_rounds >= min(self._width + 2, 32)
        fits = self._left + 4 * self._graph.profile.vertices <= ONE_TASK
        return free and (self._width == 1 or (crawling and fits))

    def _inputs(self) -> Stage:
        return self._mail or self._graph.shards

    def _side_by_side(self, order: Order) -> tuple[Stage, list[Any]]:
        call = self._call(replace(order, last_superstep=min(order.superstep, order.last_superstep)))
        dense = self._topology.can_pull and 4 * self._messages > self._graph.profile.edges
        while True:
            edges = self._topology.pulled if dense else self._topology.pushed
            stage = edges.then(
                partial(_round, call), self._inputs(), width=self._width, keeping=self._shipment
            )
            if None not in (results := stage.run()):
                return stage, results
            dense = self._topology.can_pull = False

    def _alone(self, order: Order) -> tuple[Stage, list[Any]]:
        call, shards = self._call(order), self._graph.shards.cached()
        inputs = [self._topology.pushed, self._mail] if self._mail else []
        gathered = shards.then(partial(_gather, call), *inputs, width=1, keeping=self._shipment)
        stage = gathered.then(partial(_finish, call), width=self._width)
        return stage, stage.run()

    def _with_ids(self, error: ProgramError) -> ProgramError:
        def named(number: re.Match[str]) -> str:
            return repr(self._source.ids.at(pl.Series([int(number[1])]))[0])

        return type(error)(re.sub(r"'⟪(\d+)⟫'", named, str(error)))

    def save(self, folder: str) -> list[int]:
        call = self._call(Order(0, 0, ()))

        def write(post: Post) -> None:
            worker = _worker(call, post)
            checkpoint.write_snapshot(call.job, snapshot.take(worker), folder, post.index)

        self._topology.pushed.then(write, self._inputs()).run()
        require_visible(folder, self._width)
        return [int(bound) for bound in self._graph.bounds]

    def load(self, files: list[tuple[range, str]]) -> None:
        call = self._call(Order(0, 0, ()))

        def read(post: Post) -> None:
            shard = post.one("edges")
            worker = snapshot.restore(
                call.job, shard, checkpoint.read_snapshots(call.job, shard, files)
            )
            post.keep("snapshot", _own_copy(worker))

        self._mail = self._topology.pushed.then(read, width=self._width, keeping=self._shipment)
        self._mail.run()
        self._mail = self._cut = self._mail.without_lineage()  # The files will soon be removed.

    def outcome(self) -> SparkOutcome:
        call = self._call(Order(0, 0, ()))
        if self._mail is None or self._mail is self._cut:
            self.advance(Order(0, -1, self._job.no_totals))
        assert self._mail
        return SparkOutcome(self._source, self._job, self._mail, lambda: call.job, self._left > 0)

    def close(self) -> None:
        self._topology.uncache()


def _own_copy(worker: Worker) -> dict[str, Any]:
    """A snapshot's arrays that outlive the worker."""
    arrays = snapshot.take(worker).to_arrays(worker.job)
    return arrays | {
        name: arrays[name].copy()
        for name in arrays
        if name in ("vertex", "frontier") or name.startswith("row.")
    }


def _worker(call: _Call, post: Post) -> Worker:
    edges, job = post.one("edges"), call.job
    if not (stored := post.all("snapshot")):
        return Worker(job, edges, tables.first_state(job, post.one("shard")))
    worker = snapshot.restore(job, edges, [Snapshot.from_arrays(job, stored[0])])
    exchange.accept(worker, post.all("parcel"))
    return worker


def _unfinished(worker: Worker) -> Any:
    """The vertices whose edges may still be needed."""
    size, run = worker.shard.size, worker.run
    if not worker.plan.topological:
        return np.ones(size, np.bool_)
    return (run.waiting[:size] > 0) | (run.flags[:size] & DUE > 0)


def _left(worker: Worker) -> int:
    """How many edges a task would need to finish the run, and at least 1 if it is unfinished."""
    unfinished = _unfinished(worker)
    if worker.job.schema.needs_incoming:
        return int(unfinished.any() * (1 + worker.shard.out.offsets[-1]))
    return int(np.diff(worker.shard.out.offsets)[unfinished].sum() + unfinished.any())


def _round(call: _Call, post: Post) -> tuple[Report, int, bool] | None:
    worker = _worker(call, post)
    busy = worker.due() > 0 or call.order.waking
    try:
        report = worker.advance(call.order)
        while not worker.plan.synchronous and worker.pending:
            report = Report.joined([replace(report, pending=0), worker.advance(call.order)])
    except CannotPullError:
        return None
    for index, parcel in exchange.outgoing(worker).items():
        post.send(index, "parcel", parcel)
        report.pending += len(parcel)
    post.keep("snapshot", _own_copy(worker))
    return report, _left(worker), busy


def _gather(call: _Call, post: Post) -> None:
    shard, arrays, degrees = post.one("shard"), None, None
    shard = replace(shard, out=shard.out.only(call.job.schema.edge_columns))
    if post.all("snapshot"):
        worker = _worker(call, post)
        arrays, degrees = _own_copy(worker), worker.run.in_degrees
        out = shard.out if call.job.schema.needs_incoming else shard.out.of(_unfinished(worker))
        shard = replace(shard, nodes={}, out=out)
    post.send(0, "part", (shard, arrays, degrees))


def _finish(call: _Call, post: Post) -> tuple[Report, int, bool]:
    """Run the whole graph as one shard for a while, and deal the state back to the shards."""
    job, order, (parts, stored, degrees) = call.job, call.order, zip(*post.all("part"), strict=True)
    whole = Shard.joined(parts)
    if stored[0] is None:
        worker = Worker(job, whole)
    else:
        whole = replace(
            whole, given_in_degrees=np.concatenate(degrees) if sum(map(len, degrees)) else None
        )
        worker = snapshot.restore(
            job, whole, [Snapshot.from_arrays(job, arrays) for arrays in stored]
        )
    busy, deadline = worker.due() > 0, time.monotonic() + _ONE_TASK_SECONDS
    reports = [worker.advance(order)]
    while (
        worker.pending
        and time.monotonic() < deadline
        and reports[-1].superstep <= order.last_superstep
    ):
        tallies, superstep = reports[-1].tallies, reports[-1].superstep
        totals = merged_totals(job, tallies[tallies["superstep"] == superstep - 1])
        reports.append(worker.advance(replace(order, superstep=superstep, totals=totals)))
    taken = snapshot.take(worker)
    for part in parts:
        arrays = taken.cut(part.first, part.first + part.size).to_arrays(job)
        post.send(part.index, "snapshot", {name: array.copy() for name, array in arrays.items()})
    return replace(Report.joined(reports), pending=worker.pending), _left(worker), busy
