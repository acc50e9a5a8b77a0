"""All that a range of vertices holds between rounds, apart from any worker.

Snapshots can be cut and joined at any vertex, so a run may carry on with other shards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stepgraph.compiler.fields import Collection, Field
from stepgraph.graph.shard import Shard
from stepgraph.native import Span, buffer, kernel
from stepgraph.native.kinds import SLOT
from stepgraph.native.primitives import copy, span_at
from stepgraph.runtime import exchange
from stepgraph.runtime.job import Job
from stepgraph.runtime.layout import HEARD, MAIL, Run
from stepgraph.runtime.mailbox import chain_of
from stepgraph.runtime.plan import plan_for
from stepgraph.runtime.posting import address, carried
from stepgraph.runtime.pulling import pull
from stepgraph.runtime.worker import Worker

Arrays = dict[str, Span]


@dataclass(frozen=True)
class Snapshot:
    """One that is taken from a worker shares its memory, and so lasts until its next round."""

    first: int
    state: Arrays
    flags: Span
    waiting: Span
    letters: Span
    """The messages that wait, by target."""
    rows: Span
    """Those emitted so far, with the vertices counted from `first`."""
    frontier: Span | None = None
    """A small frontier's order, which decides the order of float sums."""

    @property
    def stop(self) -> int:
        return self.first + len(self.flags)

    def cut(self, start: int, stop: int) -> "Snapshot":
        """The part that lies in a range of the graph's vertices."""
        start, stop = (min(max(end, self.first), self.stop) for end in (start, stop))
        if (start, stop) == (self.first, self.stop):
            return self
        own, targets = slice(start - self.first, stop - self.first), self.letters["target"]
        rows = self.rows[(own.start <= self.rows["vertex"]) & (self.rows["vertex"] < own.stop)]
        rows["vertex"] -= own.start
        state = {name: array[own] for name, array in self.state.items()}
        letters = self.letters[(start <= targets) & (targets < stop)]
        return Snapshot(start, state, self.flags[own], self.waiting[own], letters, rows)

    @staticmethod
    def joined(parts: Sequence["Snapshot"]) -> "Snapshot":
        """Of neighbouring ranges, in order."""
        if len(parts) == 1:
            return parts[0]

        def join(arrays: list[Span]) -> Span:
            return np.concatenate(arrays, dtype=arrays[0].dtype)

        rows = join([part.rows for part in parts])
        starts = np.array([part.first - parts[0].first for part in parts], np.uint32)
        rows["vertex"] += np.repeat(starts, [len(part.rows) for part in parts])
        state = {name: join([part.state[name] for part in parts]) for name in parts[0].state}
        others = (
            join([getattr(p, name) for p in parts]) for name in ("flags", "waiting", "letters")
        )
        flags, waiting, letters = others
        return Snapshot(parts[0].first, state, flags, waiting, letters, rows)

    def to_arrays(self, job: Job) -> Arrays:
        """With no addresses in them, to be stored or sent."""
        arrays = {"first": np.array(self.first), "flags": self.flags, "waiting": self.waiting}
        arrays |= {end: self.letters[end] for end in ("sender", "target")}
        arrays |= {"vertex": self.rows["vertex"]} | (
            {} if self.frontier is None else {"frontier": self.frontier}
        )
        for name, field, array in self._typed(job):
            if isinstance(field, Collection):
                array, arrays[f"items.{name}"] = field.detach(array)
            arrays[name] = array
        return {name: np.require(array, requirements="C") for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, job: Job, arrays: Arrays) -> "Snapshot":
        layout, size = plan_for(job.schema).layout, len(arrays["flags"])
        letters = np.empty(len(arrays["target"]), layout.letter.dtype)
        rows = np.empty(len(arrays["vertex"]), layout.row.dtype)
        letters["sender"], letters["target"], rows["vertex"] = (
            arrays[n] for n in ("sender", "target", "vertex")
        )
        state = {
            name: np.empty(size, source.field.dtype) for name, source in job.schema.state.items()
        }
        made = cls(
            int(arrays["first"]),
            state,
            arrays["flags"],
            arrays["waiting"],
            letters,
            rows,
            arrays.get("frontier"),
        )
        for name, field, array in made._typed(job):
            array[:] = arrays[name]
            if isinstance(field, Collection):
                array[:] = field.attach(
                    array, np.asarray(arrays[f"items.{name}"], field.item.dtype), job.codes
                )
        return made

    def _typed(self, job: Job) -> list[tuple[str, Field, Span]]:
        """Each array that is of one of the program's types."""
        state = [
            (f"state.{n}", source.field, self.state[n]) for n, source in job.schema.state.items()
        ]
        rows = [(f"row.{n}", field, self.rows["values"][n]) for n, field in job.schema.row.items()]
        return [("message", job.schema.message, self.letters["message"]), *state, *rows]


def take(worker: Worker, *, with_mail: bool = True) -> Snapshot:
    run, layout, size = worker.run, worker.plan.layout, worker.shard.size
    if with_mail:
        with worker.explaining():
            _post_mail(run)
    letters = worker.take("far", layout.letter.dtype)
    rows = buffer.view(run.memory["rows"][0], layout.row.dtype)
    taken = Snapshot(run.first, worker.state, run.flags[:size], run.waiting[:size], letters, rows)
    if with_mail and run.listed and worker.pending >= 0:
        return replace(taken, frontier=buffer.view(run.lanes["frontier"][0], SLOT.dtype))
    return taken


def restore(job: Job, shard: Shard, snapshots: Sequence[Snapshot]) -> Worker:
    """A worker for a shard, from snapshots that cover it. It may take over their memory."""
    parts = [each.cut(shard.first, shard.first + shard.size) for each in snapshots]
    taken = Snapshot.joined([part for part in parts if len(part.flags)] or parts[:1])
    worker = Worker(job, shard, taken.state)
    run, flags = worker.run, worker.run.flags[: shard.size]
    flags[:] = 0
    exchange.deliver(worker, taken.letters)
    flags[:] = taken.flags if worker.plan.combines else flags | taken.flags
    run.waiting[: shard.size] = taken.waiting
    if len(taken.rows):
        _add_rows(run, taken.rows.ctypes.data, len(taken.rows))
    if taken.frontier is not None and len(taken.frontier) <= run.crowd:
        _list(run, np.ascontiguousarray(taken.frontier))
        run.listed, worker.pending = 1, len(taken.frontier)
    return worker


@kernel
def _post_mail(run: Run) -> None:
    """Copy each waiting message to `run.far`."""
    program, lane, back = run.program, run.lanes[0], run.back
    if program.combines and program.fetches and run.pulled:
        pull(run, lane, 0, run.size)
        run.pulled = 0
    for vertex in range(run.size):
        if program.combines:
            if run.flags[vertex] & (HEARD if program.improves else MAIL):
                address(run.far, run.first, run.first + vertex, run.inbox[vertex])
        elif program.pulls and run.pulled:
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
