"""Delivering a large round's posts on all threads: by a pull if it is dense, else by a push."""

import numpy as np

from stepgraph.graph.csr import balanced_bounds
from stepgraph.native import Span, threads
from stepgraph.runtime import pulling, pushing
from stepgraph.runtime.allocation import LANE_WORK, Allocation


class CannotPullError(Exception):
    """A shard that can only pull met messages that must be pushed."""


class Delivery:
    def __init__(self, allocation: Allocation) -> None:
        self._allocation, self._run = allocation, allocation.run
        self._pulled = False

    def expect(self) -> None:
        """Before a round. After a pull another is likely, so broadcasts can skip the log."""
        self._run.publishing = self._run.program.publishes and self._pulled

    def deliver(self) -> None:
        run, lanes = self._run, self._run.lanes
        senders, edges = np.flatnonzero(lanes["edges"]), int(lanes["edges"].sum())
        published, run.publishing = run.publishing, False
        self._pulled = edges > run.dense and not lanes["irregular"].any()
        if self._pulled:
            self._pull(senders, edges, published)
            return
        if edges and len(run.route.targets) < run.route.offsets[-1]:
            raise CannotPullError
        if published:
            pulling.post_published.each(len(lanes) - 1, run)
        shareable = edges > 2 * LANE_WORK and lanes["posts"]["length"].sum() > 1
        if not shareable or threads.count() == 1 or len(lanes) == 1:
            pushing.push_lanes(run, senders)
        else:
            self._push_through_bins(senders, edges)

    def _pull(self, senders: Span, edges: int, published: bool) -> None:
        run = self._run
        if not len(run.back.offsets):
            self._allocation.add_way_back()
            self._ranges = balanced_bounds(run.back.offsets, len(run.lanes))
        if published:
            run.sent, run.next_sent = run.next_sent, run.sent
            run.posted, run.next_posted = run.next_posted, run.posted
        else:
            lanes = senders if senders[0] == 0 else np.arange(1, len(run.lanes))
            pulling.publish_lanes.each(len(lanes), run, lanes, senders[0])
        run.all_posted = edges == run.route.offsets[-1]
        run.variety = np.bitwise_or.reduce(run.lanes["variety"])
        if self._allocation.fetching:
            run.pulled = 1
        else:
            pulling.pull_ranges.each(len(run.lanes), run, self._ranges)

    def _push_through_bins(self, senders: Span, edges: int) -> None:
        """In waves, so that the bins hold a bounded number of letters."""
        run, lanes = self._run, self._run.lanes
        posts = lanes["posts"]["length"][senders]
        if senders[0] == 0:
            count = min(len(lanes) - 1, edges // LANE_WORK)
            cuts = np.arange(count + 1) * posts[0] // count
            shares = np.column_stack([np.zeros_like(cuts[1:]), cuts[:-1], cuts[1:]])
        else:
            shares = np.column_stack([senders, np.zeros_like(senders), posts])
        waves = min(-(-edges // pushing.BINNED_EDGES), len(shares)) // threads.count()
        for wave in np.array_split(shares, max(waves, 1)):
            pushing.fill_bins.each(len(wave), run, wave.ravel())
            pushing.empty_bins.each(int(lanes["bins"]["length"][1]), run, len(wave))
