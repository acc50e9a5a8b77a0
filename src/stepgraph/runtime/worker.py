"""One program at work on one shard: its memory, and the choice of kernel for each round."""

import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from stepgraph.compiler import messages
from stepgraph.errors import ProgramError
from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.csr import balanced_bounds
from stepgraph.graph.shard import Shard
from stepgraph.native import PerThread, Span, buffer, threads
from stepgraph.native.frame import Frame
from stepgraph.native.kernel import FaultError
from stepgraph.native.kinds import Struct
from stepgraph.native.memory import require
from stepgraph.runtime import pulling, pushing, rounds
from stepgraph.runtime.job import Job, Order, Report, packed
from stepgraph.runtime.layout import COUNT, DUE
from stepgraph.runtime.plan import plan_for
from stepgraph.runtime.tables import first_state, source_array

LANE_WORK = 1 << 15
"""The vertices plus edges that make a lane, and a round that is worth more than one thread."""
_MOST_LANES = 128
_BINNED_EDGES = 1 << 21
_FEWEST_PULLED = 2048
_NEVER = 2**62
_DENSE_COUNTERS = 64
_SLICE_SECONDS = 0.1


class CannotPullError(Exception):
    """A shard that can only pull met messages that must be pushed."""


class Worker:
    def __init__(self, job: Job, shard: Shard, state: dict[str, Span] | None = None) -> None:
        self.job, self.shard, self.plan = job, shard, plan_for(job.schema)
        self._budget = 1 << 13
        self._pulled_last = False
        self._scratches: dict[int, Span] = {}
        self._columns = job.schema.edge_columns
        self._carried = self._columns if self.plan.has_along else ()
        self.run = run = Frame(self.plan.layout.run)
        run.first, run.size, run.num_vertices = shard.first, shard.size, shard.num_vertices
        self._lay_out_edges()
        self._lay_out_vertices(state)
        self._lay_out_lanes()
        self._choose_density()
        for name in job.schema.parameters:
            self.set_parameter(name, getattr(job.program, name))
        run.memory["no_totals"] = job.no_totals
        self.pending = -1
        """How many vertices are due, or -1 if they have yet to be found."""
        layout = self.plan.layout
        owners = (run.memory, layout.run), (run.lanes, layout.lane), (run.pools, layout.pool)
        self.close = weakref.finalize(self, _release, *owners, (self._bins, layout.bin))
        self.close.atexit = False

    def _bind(self, edges: Frame, adjacency: Adjacency) -> None:
        edges.offsets, edges.targets, edges.ghosts = (
            adjacency.offsets,
            adjacency.targets,
            adjacency.ghosts,
        )
        for name, source in self.job.schema.edge.items():
            if source.column in adjacency.columns:
                column = adjacency.columns[source.column]
                setattr(
                    edges.columns,
                    name,
                    source_array(self.job, source, column, len(column), f"Edge.{name}"),
                )

    def _lay_out_edges(self) -> None:
        run, shard, schema = self.run, self.shard, self.job.schema
        unused = shard.whole and "broadcast" not in schema.uses and not self.plan.topological
        self._bind(run.route, shard.route("out" if unused else schema.direction, self._carried))
        run.out_offsets = shard.out.offsets
        if "edges" in schema.uses:
            self._bind(run.out, shard.route("out", self._columns))
        if "in_edges" in schema.uses:
            self._bind(run.into, shard.route("in", self._columns))
        if "in_degree" in schema.uses:
            run.in_degrees = shard.degrees("in")
        for name, source in schema.edge.items():
            if not source.column:
                run.edge_defaults.memory[name] = self.job.default(source, f"Edge.{name}")

    def _lay_out_vertices(self, state: dict[str, Span] | None) -> None:
        run, plan, size = self.run, self.plan, self.shard.size
        slots, message = size + len(run.route.ghosts), plan.message.dtype
        require(
            slots
            * (
                2 * message.itemsize
                + 16
                + sum(s.field.dtype.itemsize for s in plan.schema.state.values())
            )
        )
        self.state = first_state(self.job, self.shard) if state is None else state
        for name, array in self.state.items():
            setattr(run.state, name, array)
        run.flags = np.zeros(slots, np.uint8)
        if plan.topological:
            run.waiting = np.zeros(slots, np.uint32)
            run.waiting[:size] = self.shard.degrees(
                "in" if plan.schema.direction == "out" else "out"
            )
            np.equal(run.waiting[:size], 0, out=run.flags[:size].view(np.bool_))
        else:
            run.flags[:size] = DUE
        if plan.combines:
            run.inbox = np.empty(slots, message)
        else:
            run.latest = np.empty(size, np.int64)

    def _lay_out_lanes(self) -> None:
        run, layout, size = self.run, self.plan.layout, self.shard.size
        work = size + int(run.route.offsets[-1])
        count = min(work // LANE_WORK, _MOST_LANES) if work >= 2 * LANE_WORK else 0
        lanes = run.lanes = np.zeros(1 + count, layout.lane.dtype)
        lanes["stop"][0], lanes["vertex"], lanes["last_sender"] = size, -1, -1
        lanes["tally"]["totals"] = self.job.no_totals
        if self.plan.counts:
            width = min(len(self.job.labels), len(self.job.schema.literals) + _DENSE_COUNTERS)
            self._counts = _share_out(lanes["counts"], width, 8, np.dtype(np.int64))
        slots = len(run.flags)
        run.bin_shift = max((slots - 1).bit_length() - max(count // 2, 1).bit_length() + 1, 0)
        bins = (max(slots - 1, 0) >> run.bin_shift) + 1
        run.pools = np.zeros(0 if self.plan.combines else bins, layout.pool.dtype)
        self._bins = _share_out(lanes["bins"][1:], bins, 3, layout.bin.dtype)
        # A round on all threads scans every flag, so it needs a share of the graph to pay.
        heavy = max(2 * LANE_WORK, size // 16) if count else _NEVER
        run.heavy, run.crowd = (
            heavy,
            _NEVER if self.plan.sweeps or not count else heavy * size // work,
        )
        if count:
            bounds = balanced_bounds(run.route.offsets, count)
            lanes["start"][1:], lanes["stop"][1:] = bounds[:-1], bounds[1:]

    def _choose_density(self) -> None:
        run, plan, edges = self.run, self.plan, int(self.run.route.offsets[-1])
        if len(run.route.targets) < edges:  # The shard came with only the edges that a pull needs.
            run.dense = run.heavy = 0
        elif plan.pulls and self.shard.builds_indexes and (plan.combines or self.shard.whole):
            # Where vertices settle, a pull skips more of the edges with each superstep.
            run.dense = max((edges + len(run.flags)) // (16 if plan.settles else 4), _FEWEST_PULLED)
        else:
            run.dense = _NEVER

    def set_parameter(self, name: str, value: Any) -> None:
        field = self.job.schema.parameters[name]
        self.run.parameters.memory[name] = packed(field, value, self.job.codes, name)

    def advance(self, order: Order) -> Report:
        """Run at least one round. A whole graph's asynchronous run stops after a slice of time."""
        run, plan, started = self.run, self.plan, time.perf_counter()
        run.superstep, run.reducing = order.superstep, order.reducing
        run.memory["totals"] = order.totals
        for name, value in order.parameters.items():
            self.set_parameter(name, value)
        with self.explaining():
            if order.waking:
                rounds.wake_all(run)
            if order.waking or self.pending < 0:
                self.muster()
            if plan.synchronous and order.superstep <= order.last_superstep:
                self._round(order.last_superstep)
            while not plan.synchronous and self.pending:
                self._round(order.superstep)
                if self.shard.whole and time.perf_counter() - started > _SLICE_SECONDS:
                    break
            state_hash = rounds.hash_state(run) % 2**64 if order.hashing else 0
        following = run.superstep if plan.synchronous else order.superstep + (not self.pending)
        tallies, counted = (
            self.take("tallies", plan.layout.tally.dtype),
            self.take("counted", COUNT.dtype),
        )
        return Report(following, tallies, counted, self.pending, state_hash)

    def take(self, name: str, dtype: np.dtype[Any]) -> Span:
        """Empty one of the run's buffers."""
        held = self.run.memory[name]
        items = buffer.view(held[0], dtype).copy()
        held["length"] = 0
        return items

    def _round(self, last_superstep: int) -> None:
        run = self.run
        if run.listed:
            started = time.perf_counter()
            undelivered = rounds.run_alone(run, last_superstep, self._budget, self._scratch(0))
            if time.perf_counter() - started > 2 * _SLICE_SECONDS:
                self._budget //= 2
            elif time.perf_counter() - started < _SLICE_SECONDS / 4:
                self._budget = min(4 * self._budget, 1 << 24)
            if not undelivered:
                self.pending = int(run.lanes["frontier"]["length"][0])
                if self.pending > run.crowd:
                    self.muster()
                return
        else:
            run.round += 1
            run.publishing = self.plan.publishes and self._pulled_last
            rounds.compute_lanes.each(len(run.lanes) - 1, run, PerThread(self._scratch))
        run.listed = run.pulled = 0
        self._deliver()
        rounds.close_lanes(run)
        run.superstep += self.plan.synchronous
        self.muster()

    def _scratch(self, thread: int) -> Span:
        if thread not in self._scratches:
            self._scratches[thread] = np.zeros(
                self.shard.num_vertices * self.plan.scribbles, np.int32
            )
        return self._scratches[thread]

    def due(self) -> int:
        """How many vertices will compute in the next round."""
        if self.pending < 0:
            self.muster()
        return self.pending

    def muster(self) -> None:
        """Find the due vertices by their flags."""
        lanes = len(self.run.lanes) - 1
        rounds.collect_lanes.each(lanes or 1, self.run, lanes > 0)
        self.pending = rounds.muster(self.run)

    def _deliver(self) -> None:
        run, lanes = self.run, self.run.lanes
        senders, edges = np.flatnonzero(lanes["edges"]), int(lanes["edges"].sum())
        published, run.publishing = run.publishing, False
        self._pulled_last = edges > run.dense and not lanes["irregular"].any()
        if published and not self._pulled_last:
            pulling.post_published.each(len(lanes) - 1, run)
        if self._pulled_last:
            self._pull(senders, edges, published)
        elif edges and len(run.route.targets) < run.route.offsets[-1]:
            raise CannotPullError
        elif edges <= 2 * LANE_WORK or threads.count() == 1 or len(lanes) == 1:
            pushing.push_lanes(run, senders)
        else:
            self._push_through_bins(senders)

    def _prepare_pull(self) -> None:
        run, shard = self.run, self.shard
        if not len(run.back.offsets):
            self._bind(run.back, shard.route_back(self.job.schema.direction, self._carried))
            run.sent = np.empty(shard.size, self.plan.message.dtype)
            run.posted = np.zeros(shard.size, np.uint8)
            self._pull_bounds = balanced_bounds(run.back.offsets, len(run.lanes))

    def _pull(self, senders: Span, edges: int, published: bool) -> None:
        run = self.run
        self._prepare_pull()
        if not published:
            lanes = senders if senders[0] == 0 else np.arange(1, len(run.lanes))
            pulling.publish_lanes.each(len(lanes), run, lanes, senders[0])
        run.all_posted = edges == run.route.offsets[-1]
        run.variety = np.bitwise_or.reduce(run.lanes["variety"])
        if self.plan.combines:
            pulling.pull_ranges.each(len(run.lanes), run, self._pull_bounds)
        else:
            run.pulled = 1

    def _push_through_bins(self, senders: Span) -> None:
        """In waves, so that the bins hold a bounded number of letters."""
        run, lanes = self.run, self.run.lanes
        posts, edges = lanes["posts"]["length"][senders], lanes["edges"][senders]
        if senders[0] == 0:
            cuts = np.linspace(0, posts[0], min(len(lanes), edges[0] // LANE_WORK + 1)).astype(
                np.int64
            )
            shares = np.column_stack([np.zeros_like(cuts[1:]), cuts[:-1], cuts[1:]])
        else:
            shares = np.column_stack([senders, np.zeros_like(senders), posts])
        waves = -(-int(edges.sum()) // (_BINNED_EDGES * threads.count()))
        for wave in np.array_split(shares, max(min(waves, len(shares) // threads.count()), 1)):
            pushing.fill_bins.each(len(wave), run, wave.ravel())
            pushing.empty_bins.each(int(lanes["bins"]["length"][1]), run, len(wave))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn what compiled code raises into an error with the user's line."""
        try:
            yield
        except FaultError as fault:
            error = fault.__cause__
            assert error is not None
            position, offset = divmod(fault.site, messages.SITE_LINES)
            code = list(self.job.schema.functions)[position].__code__
            at = self.run.lanes["vertex"][self.run.lanes["vertex"] >= 0]
            vertex = self.shard.ids.at(pl.Series(at.copy()))[0] if len(at) == 1 else None
            raise messages.failure(code, code.co_firstlineno + offset, error, vertex) from error
        except OverflowError as error:
            raise messages.in_message(self.job.schema.name, error) from error
        except Exception as error:
            if refused := messages.refusal_in(error):
                raise ProgramError(messages.placed(refused, self.job.schema.name)) from None
            raise


def _share_out(spans: Span, width: int, gap: int, dtype: np.dtype[Any]) -> Span:
    """One array for the spans of all lanes, with gaps so that they share no cache line."""
    array = np.zeros((len(spans), width + gap), dtype)
    spans["address"] = array.ctypes.data + np.arange(len(spans)) * array.strides[0]
    spans["length"] = width
    return array


def _release(*owners: tuple[Span, Struct]) -> None:
    for array, kind in owners:
        buffer.release(array, kind)
