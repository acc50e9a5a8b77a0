"""The loop that orders supersteps until a run stops. Every engine runs under it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from stepgraph.model.program import MapReduce
from stepgraph.model.vertex import Step
from stepgraph.native import loader
from stepgraph.runtime.history import Counters, History, merged_totals, shown_totals
from stepgraph.runtime.job import Job, Order, Report, Session

Stopped = Literal["done", "oscillating", "capped"]
_NO_CAP = 2**62


class Driver:
    """Its attributes, with the program's and the shards', are the whole state of a run."""

    def __init__(self, job: Job, session: Session, max_supersteps: int | None) -> None:
        self.job, self.session = job, session
        self._cap = max_supersteps or job.program.max_supersteps or _NO_CAP
        self.superstep = 0
        self.totals = job.no_totals
        self.waking = False
        self.states: dict[int, int] = {}
        """The hash of each state so far, and after how many supersteps it was reached."""
        self.history = History(job)
        self.counters = self.history.counters()
        """Of the latest superstep, as `pending` is."""
        self.pending = 0
        self.stopped: Stopped | None = None
        self._given = self._parameters()
        self._has_master = job.schema.defines("master")

    def run(self, watchers: Sequence[Callable[["Driver"], None]], stepwise: bool) -> Stopped:
        """`watchers` are called a few times a second or, if `stepwise`, after every superstep."""
        job, program = self.job, self.job.program
        stepwise |= self._has_master or job.schema.map_reduce or program.stop_if_repeating
        if program.stop_if_repeating and self.superstep == 0 and not job.schema.defines("init"):
            self.states[
                self.session.advance(Order(0, -1, self.totals, hashing=True)).state_hash
            ] = 0
        if job.schema.synchronous and self.superstep >= self._cap:
            self.stopped = "capped"
        while self.stopped is None:
            started = time.perf_counter() - loader.seconds_spent()
            report = self._advance(self.superstep if stepwise else self._cap - 1)
            if self.waking and not report.tallies["active"].any():
                self.stopped = "done"  # Every vertex has settled, so there was none to wake.
                break
            self._record(report, time.perf_counter() - loader.seconds_spent() - started)
            self.stopped = self._decide(report)
            for watcher in watchers:
                watcher(self)
        return self.stopped

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self.job.program, name) for name in self.job.schema.parameters}

    def _advance(self, last_superstep: int) -> Report:
        earlier, self._given = self._given, self._parameters()
        # A master may also have changed a list or an array in place.
        mutable = (list, set, np.ndarray) if self._has_master else ()
        changed = {
            name: value
            for name, value in self._given.items()
            if value is not earlier[name] or isinstance(value, mutable)
        }
        hashing = self.job.program.stop_if_repeating
        order = Order(self.superstep, last_superstep, self.totals, changed, self.waking)
        if not self.job.schema.map_reduce:
            return self.session.advance(replace(order, hashing=hashing))
        mapped = self.session.advance(order)
        reduced = self.session.advance(
            replace(order, parameters={}, reducing=True, hashing=hashing)
        )
        return Report.joined([mapped, reduced])

    def _record(self, report: Report, seconds: float) -> None:
        job, tallies, counted = self.job, report.tallies, report.counted
        self.history.add(tallies, counted)
        self.history.clock.append((report.superstep, self.history.clock[-1][1] + seconds))
        idle, self.superstep, self.pending = self.superstep, report.superstep, report.pending
        if job.schema.synchronous and idle == self.superstep:
            return  # The messages between shards were all for vertices that had settled.
        if job.schema.synchronous and self.superstep > idle + 1:
            tallies = tallies[tallies["superstep"] == self.superstep - 1]
            counted = counted[counted["superstep"] == self.superstep - 1]
        elif not job.schema.synchronous:
            so_far = np.zeros(1, tallies.dtype)
            so_far["totals"] = self.totals
            tallies = np.concatenate([so_far, tallies])
        self.totals, self.counters = merged_totals(job, tallies), Counters(counted, job.labels)

    def _decide(self, report: Report) -> Stopped | None:
        program, finished = self.job.program, not report.pending
        self.waking = False
        if isinstance(program, MapReduce):
            finished = bool(program.until(self.counters)) or finished
        if self._has_master:
            totals = shown_totals(self.job.schema, self.job.codes, self.totals)
            step = Step(self.superstep - 1, self.counters, totals, quiet=not report.pending)
            program.master(step)
            self.waking = step.waking
            finished = step.halting or (finished and not (step.waking and step.quiet))
        if finished:
            return "done"
        if program.stop_if_repeating:
            first_seen = self.states.setdefault(report.state_hash, self.superstep)
            if first_seen < self.superstep:
                return "done" if first_seen == self.superstep - 1 else "oscillating"
        return "capped" if self.job.schema.synchronous and self.superstep >= self._cap else None
