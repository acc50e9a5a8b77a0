"""One program at work on one shard."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler import messages
from stepgraph.errors import ProgramError
from stepgraph.graph.shard import Shard
from stepgraph.native import PerThread, Span, buffer, threads
from stepgraph.native.kernel import FaultError
from stepgraph.runtime import rounds, team
from stepgraph.runtime.allocation import Allocation
from stepgraph.runtime.delivery import CannotPullError as CannotPullError
from stepgraph.runtime.delivery import Delivery
from stepgraph.runtime.job import Job, Order, Report, packed
from stepgraph.runtime.layout import COUNT, TEAM_FRONTIER
from stepgraph.runtime.plan import plan_for
from stepgraph.runtime.tables import first_state

_SLICE_SECONDS = 0.1
_SCANNED_ALONE = 1 << 18
"""So many flags are scanned in the time that it takes to wake a thread."""


class Worker:
    def __init__(self, job: Job, shard: Shard, state: dict[str, Span] | None = None) -> None:
        self.job, self.shard, self.plan = job, shard, plan_for(job.schema)
        self.state = first_state(job, shard) if state is None else state
        allocation = Allocation(job, shard, self.state)
        self.run, self._delivery = allocation.run, Delivery(allocation)
        self.pending = -1
        """How many vertices are due, or -1 if they have yet to be found."""
        self._budget = 1 << 13
        """How much work a kernel does before it returns, for progress and checkpoints."""
        self._scratches: dict[int, Span] = {}
        for name in job.schema.parameters:
            self._set_parameter(name, getattr(job.program, name))

    def advance(self, order: Order) -> Report:
        """Run at least one round. A whole graph's asynchronous run stops after a slice of time."""
        run, plan, started = self.run, self.plan, time.perf_counter()
        run.superstep, run.reducing = order.superstep, order.reducing
        run.memory["totals"] = order.totals
        for name, value in order.parameters.items():
            self._set_parameter(name, value)
        series = not plan.synchronous or order.superstep < order.last_superstep
        if plan.teams and self.shard.whole and series:
            team.enrol(run)
        with self.explaining():
            if order.waking:
                rounds.wake_all(run)
                self.pending = -1
            self.due()
            if plan.synchronous and order.superstep <= order.last_superstep:
                self._round(order.last_superstep)
            while not plan.synchronous and self.pending:
                self._round(order.superstep)
                if self.shard.whole and time.perf_counter() - started > _SLICE_SECONDS:
                    break
            state_hash = rounds.hash_state(run) % 2**64 if order.hashing else 0
        following = run.superstep if plan.synchronous else order.superstep + (not self.pending)
        tallies = self.take("tallies", plan.layout.tally.dtype)
        return Report(
            following, tallies, self.take("counted", COUNT.dtype), self.pending, state_hash
        )

    def due(self) -> int:
        """How many vertices will compute in the next round."""
        if self.pending < 0:
            lanes = len(self.run.lanes) - 1
            with threads.limit(1 if self.shard.size < _SCANNED_ALONE else None):
                rounds.collect_lanes.each(lanes or 1, self.run, lanes > 0)
            self.pending = rounds.muster(self.run)
        return self.pending

    def take(self, name: str, dtype: np.dtype[Any]) -> Span:
        """Empty one of the run's buffers."""
        held = self.run.memory[name]
        items = buffer.view(held[0], dtype).copy()
        held["length"] = 0
        return items

    def _set_parameter(self, name: str, value: Any) -> None:
        field = self.job.schema.parameters[name]
        self.run.parameters.memory[name] = packed(field, value, self.job.codes, name)

    def _round(self, last_superstep: int) -> None:
        run = self.run
        if not run.listed:
            run.round += 1
            self._delivery.expect()
            rounds.compute_lanes.each(len(run.lanes) - 1, run, PerThread(self._scratch))
        elif not self._run_listed(last_superstep):
            listed = int(run.lanes["frontier"]["length"][0])
            self.pending = listed if listed <= run.crowd * run.reach else -1
            self.due()
            return
        run.listed = run.pulled = 0
        self._delivery.deliver()
        rounds.close_lanes(run)
        run.superstep += self.plan.synchronous
        self.pending = -1
        self.due()

    def _run_listed(self, last_superstep: int) -> bool:
        """Returns whether it left posts undelivered."""
        run, started = self.run, time.perf_counter()
        if run.members > 1 and self.pending > min(TEAM_FRONTIER, run.crowd):
            scratch = PerThread(self._scratch)
            undelivered = team.run_rounds(run, last_superstep, self._budget, scratch)
        else:
            undelivered = rounds.run_alone(run, last_superstep, self._budget, self._scratch(0)) > 0
        seconds = time.perf_counter() - started
        if seconds > 2 * _SLICE_SECONDS:
            self._budget //= 2
        elif seconds < _SLICE_SECONDS / 4:
            self._budget = min(4 * self._budget + 1, 1 << 24)
        return undelivered

    def _scratch(self, thread: int) -> Span:
        if thread not in self._scratches:
            size = self.shard.num_vertices if self.plan.scribbles else 0
            self._scratches[thread] = np.zeros(size, np.uint8)
        return self._scratches[thread]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what compiled code raises into an error with the user's line."""
        try:
            yield
        except FaultError as fault:
            error = fault.__cause__
            assert error is not None
            if isinstance(error, MemoryError) and not error.args:
                raise error from None
            position, offset = divmod(fault.site, messages.SITE_LINES)
            code = list(self.job.schema.functions)[position].__code__
            busy = self.run.lanes["vertex"][self.run.lanes["vertex"] >= 0]
            vertex = self.shard.ids.at(pl.Series(busy.copy()))[0] if len(busy) == 1 else None
            raise messages.failure(code, code.co_firstlineno + offset, error, vertex) from error
        except OverflowError as error:
            raise messages.in_message(self.job.schema.name, error) from error
        except Exception as error:
            if refused := messages.refusal_in(error):
                raise ProgramError(messages.placed(refused, self.job.schema.name)) from None
            raise
