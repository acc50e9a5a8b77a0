"""Messages between shards, as whole arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stepgraph.compiler.fields import Collection
from stepgraph.compiler.primitives import convert
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import span_at
from stepgraph.runtime.layout import DUE, HEARD, MAIL, Run
from stepgraph.runtime.posting import address, combined
from stepgraph.runtime.pushing import receive
from stepgraph.runtime.worker import Worker


@dataclass
class Parcel:
    """All that one shard has for another after a round."""

    letters: Span
    items: Span | None
    """What the letters' lists or sets hold."""
    released: Span
    """Topological: vertices, each with how many more of its parents have computed."""

    def __len__(self) -> int:
        return len(self.letters) + len(self.released)


def _parcel(worker: Worker, letters: Span, released: Span) -> Parcel:
    message, items = worker.plan.message, None
    if isinstance(message, Collection):
        letters["message"], items = message.detach(letters["message"])
    return Parcel(letters, items, released)


def outgoing(worker: Worker) -> dict[int, Parcel]:
    """Take what is waiting for each other shard."""
    run, plan, shard = worker.run, worker.plan, worker.shard
    with worker.explaining():
        sent = run.far.length
        if plan.combines:
            _post_ghosts(run)
        letters = worker.take("far", plan.layout.letter.dtype)
        if sent:
            letters = letters[np.argsort(letters["target"], kind="stable")]
        if sent and plan.combines:
            letters = letters[: _combine_neighbours(run, letters.ctypes.data, len(letters))]
    waiting = run.waiting[shard.size :]
    ghosts = np.flatnonzero(waiting)
    released = np.column_stack([run.route.ghosts[ghosts], -waiting[ghosts]])
    waiting[ghosts] = 0
    letter_bounds = pairwise(np.searchsorted(letters["target"], shard.bounds.astype(plan.id.dtype)))
    release_bounds = pairwise(np.searchsorted(released[:, 0], shard.bounds))
    return {
        index: _parcel(worker, letters[slice(*mail)], released[slice(*releases)])
        for index, (mail, releases) in enumerate(zip(letter_bounds, release_bounds, strict=True))
        if mail[0] < mail[1] or releases[0] < releases[1]
    }


def accept(worker: Worker, parcels: Iterable[Parcel]) -> None:
    """Deliver parcels, which must come in the order of their shards."""
    run, message = worker.run, worker.plan.message
    for parcel in parcels:
        letters = np.ascontiguousarray(parcel.letters, worker.plan.layout.letter.dtype)
        if isinstance(message, Collection) and parcel.items is not None:
            letters = letters.copy()
            letters["message"] = message.attach(letters["message"], parcel.items, worker.job.codes)
        deliver(worker, letters)
        if len(parcel.released):
            vertices = parcel.released[:, 0] - run.first
            run.waiting[vertices] -= parcel.released[:, 1].astype(np.uint32)
            run.flags[vertices[run.waiting[vertices] == 0]] |= DUE


def deliver(worker: Worker, letters: Span) -> None:
    worker.run.listed, worker.pending = 0, -1
    if len(letters):
        with worker.explaining():
            _receive_all(worker.run, letters.ctypes.data, len(letters))


@kernel
def _post_ghosts(run: Run) -> None:
    for slot in range(run.size, len(run.flags)):
        if run.flags[slot] & MAIL:
            address(run.far, run.first, run.route.ghosts[slot - run.size], run.inbox[slot])
            run.flags[slot] = HEARD


@kernel
def _combine_neighbours(run: Run, start: int, length: int) -> int:
    """Combine the letters with one target, which lie together, and return how many are left."""
    letters, count = span_at(run.far.items, start, length), 0
    for letter in letters:
        if count and letters[count - 1].target == letter.target:
            both = combined(run, letters[count - 1].message, letter.message)
            letters[count - 1].message = convert(run.program.message, both)
        else:
            letters[count] = letter
            count += 1
    return count


@kernel
def _receive_all(run: Run, start: int, length: int) -> None:
    for letter in span_at(run.far.items, start, length):
        receive(run, run.lanes[0], letter.target - run.first, letter.sender, letter.message)
