"""Filling in a `Layout` for one job on one shard."""

import weakref

import numpy as np

from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.csr import balanced_bounds
from stepgraph.graph.shard import Shard
from stepgraph.native import Span, buffer
from stepgraph.native.frame import Frame
from stepgraph.native.kinds import Struct
from stepgraph.native.memory import require
from stepgraph.runtime.job import Job
from stepgraph.runtime.layout import DUE, MOST_MEMBERS
from stepgraph.runtime.plan import plan_for
from stepgraph.runtime.tables import source_array

LANE_WORK = 1 << 15
"""The vertices plus edges that make a lane. Two lanes' work is worth more than one thread."""
_MOST_LANES = 128
_FEWEST_PULLED = 2048
_DENSE_COUNTERS, _RECENT_COUNTERS = 64, 512
_NEVER = 2**62


class Allocation:
    """It owns all that `run` points to, and frees what the kernels have added when it goes."""

    def __init__(self, job: Job, shard: Shard, state: dict[str, Span]) -> None:
        self._job, self._shard, self._plan = job, shard, plan_for(job.schema)
        self._carried = job.schema.edge_columns if self._plan.has_along else ()
        # A vertex fetches after `master` has run, when `along` might see newer parameters.
        self.fetching = (
            self._plan.fetches
            and shard.whole
            and not (self._plan.has_along and job.schema.defines("master"))
        )
        layout = self._plan.layout
        self.run = run = Frame(layout.run)
        run.first, run.size, run.num_vertices = shard.first, shard.size, shard.num_vertices
        run.memory["no_totals"] = job.no_totals
        for name, array in state.items():
            setattr(run.state, name, array)
        self._add_edges()
        self._add_slots()
        self._add_lanes()
        self._set_thresholds()
        owned = [(run.memory, layout.run), (run.lanes, layout.lane), (run.pools, layout.pool)]
        weakref.finalize(self, _release, [*owned, *self._by_lane]).atexit = False

    def add_way_back(self) -> None:
        """What a pull needs, which a run with no dense superstep does without."""
        run, shard = self.run, self._shard
        self._bind(run.back, shard.route_back(self._job.schema.direction, self._carried))
        run.sent = np.empty(shard.size, self._plan.message.dtype)
        run.posted = np.zeros(shard.size, np.uint8)
        if self._plan.publishes:
            run.next_sent, run.next_posted = np.empty_like(run.sent), np.zeros(shard.size, np.uint8)

    def _bind(self, edges: Frame, adjacency: Adjacency) -> None:
        edges.offsets, edges.targets = adjacency.offsets, adjacency.targets
        edges.ghosts = adjacency.ghosts
        for name, source in self._job.schema.edge.items():
            if source.column in adjacency.columns:
                column = adjacency.columns[source.column]
                values = source_array(self._job, source, column, len(column), f"Edge.{name}")
                setattr(edges.columns, name, values)

    def _add_edges(self) -> None:
        run, shard, schema = self.run, self._shard, self._job.schema
        unused = shard.whole and "broadcast" not in schema.uses and not self._plan.topological
        self._bind(run.route, shard.route("out" if unused else schema.direction, self._carried))
        run.out_offsets = shard.out.offsets
        if "edges" in schema.uses:
            self._bind(run.out, shard.route("out", schema.edge_columns))
        if "in_edges" in schema.uses:
            self._bind(run.into, shard.route("in", schema.edge_columns))
        if "in_degree" in schema.uses:
            run.in_degrees = shard.degrees("in")
        for name, source in schema.edge.items():
            if not source.column:
                run.edge_defaults.memory[name] = self._job.default(source, f"Edge.{name}")

    def _add_slots(self) -> None:
        run, plan, size = self.run, self._plan, self._shard.size
        slots, message = size + len(run.route.ghosts), plan.message.dtype
        require(slots * (message.itemsize + 8))
        run.flags = np.zeros(slots, np.uint8)
        if plan.topological:
            parents = self._shard.degrees("in" if plan.schema.direction == "out" else "out")
            run.waiting = np.zeros(slots, np.uint32)
            run.waiting[:size] = parents
            np.equal(parents, 0, out=run.flags[:size].view(np.bool_))
        else:
            run.flags[:size] = DUE
        if plan.combines:
            run.inbox = np.empty(slots, message)
        else:
            run.latest = np.empty(size, np.int64)

    def _add_lanes(self) -> None:
        run, job, layout = self.run, self._job, self._plan.layout
        work = self._shard.size + int(run.route.offsets[-1])
        count = min(work // LANE_WORK, _MOST_LANES) if work >= 2 * LANE_WORK else 0
        lanes = run.lanes = np.zeros(1 + count, layout.lane.dtype)
        lanes["stop"][0], lanes["vertex"], lanes["last_sender"] = self._shard.size, -1, -1
        lanes["tally"]["totals"] = job.no_totals
        if count:
            bounds = balanced_bounds(run.route.offsets, count)
            lanes["start"][1:], lanes["stop"][1:] = bounds[:-1], bounds[1:]
        if self._plan.counts:
            width = min(len(job.labels), len(job.schema.literals) + _DENSE_COUNTERS)
            self._counts = _share_out(lanes["counts"], width, np.dtype(np.int64))
            self._recent = _share_out(lanes["recent"], _RECENT_COUNTERS, np.dtype(np.int64))
        last_slot = max(len(run.flags) - 1, 0)
        run.bin_shift = max(last_slot.bit_length() + 1 - max(count // 2, 1).bit_length(), 0)
        bins = (last_slot >> run.bin_shift) + 1
        run.pools = np.zeros(0 if self._plan.combines else bins, layout.pool.dtype)
        spans = (("bins", bins, layout.bin), ("children", MOST_MEMBERS, layout.slots))
        self._by_lane = [
            (_share_out(lanes[name][1:], width, kind.dtype), kind)
            for name, width, kind in (spans if count else ())
        ]

    def _set_thresholds(self) -> None:
        run, plan, shard = self.run, self._plan, self._shard
        edges = int(run.route.offsets[-1])
        run.heavy = run.crowd = run.dense = _NEVER
        run.members = run.reach = 1
        if len(run.lanes) > 1:
            # A round on all threads scans every flag, so it needs a share of the graph to pay.
            run.heavy = heavy = max(2 * LANE_WORK, shard.size // 16)
            run.crowd = _NEVER if plan.sweeps else heavy * shard.size // (shard.size + edges)
        if len(run.route.targets) < edges:  # The shard came with only the edges that a pull needs.
            run.dense = run.heavy = 0
        elif plan.pulls and shard.builds_indexes and (plan.combines or self.fetching):
            # Where vertices settle, a pull skips more of the edges with each superstep.
            share = 16 if plan.settles else 4
            run.dense = max(edges // share + len(run.flags) // 3, _FEWEST_PULLED)


def _share_out(spans: Span, width: int, dtype: np.dtype[np.generic]) -> Span:
    """One array for the spans of all lanes, with gaps so that they share no cache line."""
    array = np.zeros((len(spans), width + 64 // dtype.itemsize + 1), dtype)
    spans["address"] = array.ctypes.data + np.arange(len(spans)) * array.strides[0]
    spans["length"] = width
    return array


def _release(owned: list[tuple[Span, Struct]]) -> None:
    for array, kind in owned:
        if array.size:
            buffer.release(array, kind)
