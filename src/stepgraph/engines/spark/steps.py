"""What the tasks of a round do, on the executors.

A task restores its shard's snapshot, takes in its parcels, advances, and posts the new snapshot to
itself and parcels to the others. It has no other state, so Spark can run it again after a failure.
"""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stepgraph.engines.spark.ids import KnownIds
from stepgraph.engines.spark.shipping import Shipment
from stepgraph.engines.spark.tasks import Post
from stepgraph.graph.shard import Shard
from stepgraph.native import Span
from stepgraph.runtime import checkpoint, exchange, snapshot, tables
from stepgraph.runtime.history import merged_totals
from stepgraph.runtime.job import Job, Order, Report
from stepgraph.runtime.layout import DUE
from stepgraph.runtime.snapshot import Arrays, Snapshot
from stepgraph.runtime.worker import CannotPullError, Worker

_ALONE_SECONDS = 30
"""How long one task runs the whole graph before the driver may report progress, or save."""


@dataclass(frozen=True)
class Call:
    """What each task of a round is told."""

    shipment: Shipment
    known: KnownIds
    order: Order

    @cached_property
    def job(self) -> Job:
        job: Job = self.shipment.open().job(self.known)
        return job


class Done(NamedTuple):
    """What a task of a round reports."""

    report: Report
    edges_left: int
    """How many a task would need to finish the run, and at least 1 if it is unfinished."""
    was_busy: bool


def advance(call: Call, post: Post) -> Done | None:
    """None if the shard was given only the edges for a pull, and has to push."""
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
    return Done(report, _edges_left(worker), busy)


def gather(call: Call, post: Post) -> None:
    """Send one task the shard's state, and those of its edges that may still be needed."""
    shard, arrays, degrees = post.one("shard"), None, None
    shard = replace(shard, out=shard.out.only(call.job.schema.edge_columns))
    if post.all("snapshot"):
        worker = _worker(call, post)
        arrays, degrees = _own_copy(worker), worker.run.in_degrees
        out = shard.out if call.job.schema.needs_incoming else shard.out.of(_unfinished(worker))
        shard = replace(shard, nodes={}, out=out)
    post.send(0, "part", (shard, arrays, degrees))


def advance_alone(call: Call, post: Post) -> Done:
    """Run what was gathered as one shard for a while, and deal the state back to the shards."""
    job, (parts, stored, degrees) = call.job, zip(*post.all("part"), strict=True)
    whole = Shard.joined(parts)
    if stored[0] is None:
        worker = Worker(job, whole)
    else:
        if any(map(len, degrees)):
            whole = replace(whole, given_in_degrees=np.concatenate(degrees))
        worker = snapshot.restore(job, whole, [Snapshot.from_arrays(job, own) for own in stored])
    busy = worker.due() > 0 or call.order.waking
    report = _run_on(worker, call.order)
    taken = snapshot.take(worker)
    for part in parts:
        arrays = taken.cut(part.first, part.first + part.size).to_arrays(job)
        post.send(part.index, "snapshot", {name: array.copy() for name, array in arrays.items()})
    return Done(report, _edges_left(worker), busy)


def save(call: Call, folder: str, post: Post) -> None:
    worker = _worker(call, post)
    checkpoint.write_snapshot(call.job, snapshot.take(worker), folder, post.index)


def load(call: Call, files: list[tuple[range, str]], post: Post) -> None:
    edges = post.one("edges")
    saved = checkpoint.read_snapshots(call.job, edges, files)
    post.keep("snapshot", _own_copy(snapshot.restore(call.job, edges, saved)))


def _run_on(worker: Worker, order: Order) -> Report:
    deadline, reports = time.monotonic() + _ALONE_SECONDS, [worker.advance(order)]
    while worker.pending and time.monotonic() < deadline:
        tallies, superstep = reports[-1].tallies, reports[-1].superstep
        if superstep > order.last_superstep:
            break
        totals = merged_totals(worker.job, tallies[tallies["superstep"] == superstep - 1])
        reports.append(worker.advance(replace(order, superstep=superstep, totals=totals)))
    return replace(Report.joined(reports), pending=worker.pending)


def _worker(call: Call, post: Post) -> Worker:
    edges, job = post.one("edges"), call.job
    if not (stored := post.all("snapshot")):
        return Worker(job, edges, tables.first_state(job, post.one("shard")))
    worker = snapshot.restore(job, edges, [Snapshot.from_arrays(job, stored[0])])
    exchange.accept(worker, post.all("parcel"))
    return worker


def _own_copy(worker: Worker) -> Arrays:
    """A snapshot's arrays that outlive the worker, whose buffers are freed with it."""
    arrays = snapshot.take(worker).to_arrays(worker.job)
    buffered = [n for n in arrays if n in ("vertex", "frontier") or n.startswith("row.")]
    return arrays | {name: arrays[name].copy() for name in buffered}


def _unfinished(worker: Worker) -> Span:
    """The vertices whose edges may still be needed."""
    size, run = worker.shard.size, worker.run
    if not worker.plan.topological:
        return np.ones(size, np.bool_)
    unfinished: Span = (run.waiting[:size] > 0) | (run.flags[:size] & DUE > 0)
    return unfinished


def _edges_left(worker: Worker) -> int:
    unfinished, offsets = _unfinished(worker), worker.shard.out.offsets
    if worker.job.schema.needs_incoming or unfinished.all():
        return int(unfinished.any() * (1 + offsets[-1]))
    return int(np.diff(offsets)[unfinished].sum() + unfinished.any())
