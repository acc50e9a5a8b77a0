"""All that a worker holds between rounds, as named arrays with no addresses in them."""

from typing import Any

import numpy as np

from stepgraph.compiler.fields import Collection, Field
from stepgraph.graph.shard import Shard
from stepgraph.native import Span, buffer, kernel
from stepgraph.native.kinds import SLOT
from stepgraph.native.primitives import copy, span_at
from stepgraph.runtime import exchange
from stepgraph.runtime.job import Job
from stepgraph.runtime.layout import DUE, HEARD, MAIL, Run
from stepgraph.runtime.mailbox import chain_of
from stepgraph.runtime.posting import address, carried
from stepgraph.runtime.worker import Worker

Snapshot = dict[str, Span]
_NO_RELEASES = np.empty((0, 2), np.int64)


def _put(snapshot: Snapshot, name: str, field: Field, array: Span) -> None:
    if isinstance(field, Collection):
        array, snapshot[f"items.{name}"] = field.detach(array)
    snapshot[name] = array


def _get(snapshot: Snapshot, name: str, field: Field, job: Job) -> Span:
    array = np.array(snapshot[name], field.dtype)
    if isinstance(field, Collection):
        return field.attach(
            array, np.asarray(snapshot[f"items.{name}"], field.item.dtype), job.codes
        )
    return array


def state_of(job: Job, snapshot: Snapshot) -> dict[str, Span]:
    return {n: _get(snapshot, f"state.{n}", s.field, job) for n, s in job.schema.state.items()}


def rows_of(job: Job, snapshot: Snapshot, dtype: np.dtype[Any]) -> Span:
    rows = np.zeros(len(snapshot["rows"]), dtype)
    rows["vertex"] = snapshot["rows"]
    for name, field in job.schema.row.items():
        rows["values"][name] = _get(snapshot, f"rows.{name}", field, job)
    return rows


def take(worker: Worker) -> Snapshot:
    """The arrays may be the worker's own, so they last only until its next round."""
    run, plan, schema = worker.run, worker.plan, worker.job.schema
    snapshot: Snapshot = {"waiting": run.waiting, "flags": run.flags}
    for name, source in schema.state.items():
        _put(snapshot, f"state.{name}", source.field, worker.state[name])
    rows = buffer.view(run.memory["rows"][0], plan.layout.row.dtype)
    snapshot["rows"] = rows["vertex"]
    for name, field in schema.row.items():
        _put(snapshot, f"rows.{name}", field, rows["values"][name])
    if plan.combines:
        snapshot["inbox"] = run.inbox[run.flags & (HEARD if plan.improves else MAIL) > 0]
    else:
        with worker.explaining():
            _post_mail(run)
        parcel = exchange.wrap(worker, worker.take("far", plan.layout.letter.dtype), _NO_RELEASES)
        snapshot |= {"letters": parcel.letters} | (
            {} if parcel.items is None else {"items": parcel.items}
        )
    if run.listed and worker.pending >= 0:
        # The order of a small frontier decides the order of float sums.
        snapshot["frontier"] = buffer.view(run.lanes["frontier"][0], SLOT.dtype)
    return snapshot


def restore(job: Job, shard: Shard, snapshot: Snapshot) -> Worker:
    worker = Worker(job, shard, state_of(job, snapshot))
    run, plan = worker.run, worker.plan
    run.flags[:], run.waiting[:] = snapshot["flags"], snapshot["waiting"]
    if plan.combines:
        run.inbox[run.flags & (HEARD if plan.improves else MAIL) > 0] = snapshot["inbox"]
    else:
        run.flags[:] &= 0xFF - MAIL
        exchange.accept(
            worker, [exchange.Parcel(snapshot["letters"], snapshot.get("items"), _NO_RELEASES)]
        )
    rows, frontier = rows_of(job, snapshot, plan.layout.row.dtype), snapshot.get("frontier")
    if len(rows):
        _add_rows(run, rows.ctypes.data, len(rows))
    if frontier is not None and (run.flags[: shard.size] & DUE).sum() == len(frontier):
        _list(run, np.ascontiguousarray(frontier))
        run.listed, worker.pending = 1, len(frontier)
    return worker


@kernel
def _post_mail(run: Run) -> None:
    """Copy each waiting message that no combiner holds to `run.far`."""
    lane, back = run.lanes[0], run.back
    for vertex in range(run.size):
        if run.program.pulls and run.pulled:
            for edge in range(back.offsets[vertex], back.offsets[vertex + 1]):
                sender = back.targets[edge]
                if run.posted[sender]:
                    message = carried(run, lane, run.sent[sender], back, edge, vertex)
                    address(run.far, run.first + sender, run.first + vertex, message)
        elif run.flags[vertex] & MAIL:
            letters = run.pools[vertex >> run.bin_shift].letters.items
            for at in chain_of(run, lane, vertex):
                address(run.far, letters[at].sender, run.first + vertex, letters[at].message)


@kernel
def _add_rows(run: Run, start: int, length: int) -> None:
    run.rows.extend(length)
    copy(span_at(run.rows.items, start, length), run.rows.items)


@kernel
def _list(run: Run, frontier: Span) -> None:
    for vertex in frontier:
        run.lanes[0].frontier.append(vertex)
