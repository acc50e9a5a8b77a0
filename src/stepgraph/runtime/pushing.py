"""Kernels that deliver posts edge by edge: directly, or through bins that each have one owner."""

from typing import Any

from stepgraph.compiler.primitives import convert, equal
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import choose, fetch_add, outlined, prefetch, prefetch_far, tick
from stepgraph.runtime.layout import DUE, HEARD, KEPT, MAIL, SETTLED, Lane, Run
from stepgraph.runtime.posting import address, carried, combined, number_of, prefetch_edges

BATCH = 128
"""Cache misses overlap best in a loop that does nothing else, so each batch starts with one."""
BINNED_EDGES = 1 << 21
"""The bins hold about this many letters at most."""
_STAGED = 256


def receive(run: Run, lane: Lane, slot: int, sender: int, message: Any) -> None:
    """Put a message in a slot, and wake it as the schedule says."""
    program, flags = run.program, run.flags[slot]
    wakes = not (program.settles and flags & SETTLED)
    if program.idempotent:
        # No branch depends on the slot, as none could be predicted.
        has = (flags & (HEARD if program.improves else MAIL)) != 0
        earlier = choose(has, run.inbox[slot], message)
        run.inbox[slot] = best = convert(program.message, combined(run, earlier, message))
        if program.improves:
            wakes &= not (has & equal(best, earlier))
    elif not wakes:
        return
    elif program.combines:
        if flags & MAIL:
            run.inbox[slot] = convert(program.message, combined(run, run.inbox[slot], message))
            return
        run.inbox[slot] = message
    elif slot < run.size:
        _chain(run, slot, sender, message, flags & MAIL)
    else:
        address(lane.far, sender, number_of(run, run.route, slot), message)
        return
    if program.topological:
        run.flags[slot] = flags | MAIL
    else:
        run.flags[slot] = flags | wakes * (MAIL | HEARD | DUE)
        if run.listed:
            woken = wakes & (flags & DUE == 0) & (slot < run.size)
            lane.upcoming.append_if(woken, slot)
            prefetch_vertex(run, slot * (woken & (lane.upcoming.length < KEPT)))


def _chain(run: Run, slot: int, sender: int, message: Any, has_mail: int) -> None:
    pool = run.pools[slot >> run.bin_shift]
    if not run.program.topological and pool.round != run.round:
        pool.round, pool.letters.length = run.round, 0
    position = pool.letters.extend(1)
    letter = pool.letters.items[position]
    letter.earlier = run.latest[slot] if has_mail else -1
    letter.sender, letter.message = sender, message
    run.latest[slot] = position


def prefetch_vertex(run: Run, vertex: int) -> None:
    prefetch_far(run.route.offsets, vertex)
    prefetch_far(run.route.offsets, vertex + 1)
    run.program.prefetch_state(run, vertex)


def _prefetch_slot(run: Run, slot: int) -> None:
    prefetch(run.flags, slot)
    if run.program.combines:
        prefetch(run.inbox, slot)
    else:
        prefetch(run.latest, slot)


def _to_bin(run: Run, lane: Lane, slot: int, sender: int, message: Any) -> None:
    if run.program.combines or slot < run.size:
        address(lane.bins[slot >> run.bin_shift], sender, slot, message)
    else:
        address(lane.far, sender, number_of(run, run.route, slot), message)


def _to_stage(run: Run, lane: Lane, slot: int, sender: int, message: Any) -> None:
    """Hold letters back until there is a batch of them."""
    if run.program.combines or slot < run.size:
        address(lane.staged, sender, slot, message)
        if lane.staged.length == _STAGED:
            receive_all(run, lane, lane.staged)
    else:
        address(lane.far, sender, number_of(run, run.route, slot), message)


@outlined
def receive_all(run: Run, lane: Lane, letters: Any) -> None:
    """Empty a buffer of letters into their slots."""
    for start in range(0, letters.length, _STAGED):
        batch = letters.used()[start : start + _STAGED]
        for position in range(len(batch)):
            _prefetch_slot(run, batch[position].target)
            prefetch_far(batch, position + _STAGED)  # Another core may have written them.
        for letter in batch:
            receive(run, lane, letter.target, letter.sender, letter.message)
    letters.length = 0


def spread(run: Run, lane: Lane, posts: Span, put: Any) -> None:
    """Call `put` for each letter that some posts come to."""
    program, offsets, targets = run.program, run.route.offsets, run.route.targets
    for position in range(len(posts)):
        if position % BATCH == 0:
            for coming in posts[position : position + BATCH]:
                prefetch_edges(run, coming.sender)
        post = posts[position]
        sender, message = run.first + post.sender, post.message
        if not program.sends or post.target == program.every_edge:
            for edge in range(offsets[post.sender], offsets[post.sender + 1]):
                slot = targets[edge]
                put(run, lane, slot, sender, carried(run, lane, message, run.route, edge, slot))
        elif run.first <= post.target < run.first + run.size:
            put(run, lane, post.target - run.first, sender, message)
        else:
            address(lane.far, sender, post.target, message)
        tick()


def push(run: Run, lane: Lane) -> None:
    """Deliver a lane's posts on this thread."""
    spread(run, lane, lane.posts.used(), _to_stage)
    receive_all(run, lane, lane.staged)


@kernel
def push_lanes(run: Run, lanes: Span) -> None:
    for index in lanes:
        push(run, run.lanes[index])


@kernel
def fill_bins(task: int, run: Run, shares: Span) -> None:
    """A share is a lane and a range of its posts. Each task has the bins of a lane to itself."""
    source, start, stop = shares[3 * task], shares[3 * task + 1], shares[3 * task + 2]
    spread(run, run.lanes[1 + task], run.lanes[source].posts.items[start:stop], _to_bin)


@kernel
def empty_bins(index: int, run: Run, tasks: int) -> None:
    for lane in run.lanes[1 : 1 + tasks]:
        receive_all(run, run.lanes[0], lane.bins[index])
        if index == 0:
            run.far.take(lane.far)
        tick()


def release(run: Run, lane: Lane) -> None:
    """Topological: tell the children of a lane's frontier that it has computed."""
    for_each_child(run, lane, _stage_child)
    count_down(run, lane, lane.freed)
    wake_released(run, lane)


def for_each_child(run: Run, lane: Lane, put: Any) -> None:
    offsets, targets, frontier = run.route.offsets, run.route.targets, lane.frontier.used()
    for position in range(len(frontier)):
        if position % BATCH == 0:
            for coming in frontier[position : position + BATCH]:
                prefetch_edges(run, coming)
        vertex = frontier[position]
        for slot in targets[offsets[vertex] : offsets[vertex + 1]]:
            put(run, lane, slot)


def _stage_child(run: Run, lane: Lane, slot: int) -> None:
    lane.freed.append(slot)
    if lane.freed.length == _STAGED:
        count_down(run, lane, lane.freed)


@outlined
def count_down(run: Run, lane: Lane, children: Any) -> None:
    """Empty a buffer of slots. A ghost counts down from zero, so it never becomes due."""
    waiting = run.waiting
    for start in range(0, children.length, _STAGED):
        batch = children.used()[start : start + _STAGED]
        for slot in batch:
            prefetch(waiting, slot)
        if run.listed:
            count = lane.upcoming.extend(len(batch))
            ready = lane.upcoming.items
            for slot in batch:
                left = waiting[slot] = waiting[slot] - 1
                ready[count] = slot
                count += left == 0
            lane.upcoming.length = count
        else:
            for slot in batch:
                if fetch_add(waiting, slot, -1) == 1:
                    run.flags[slot] |= DUE
    children.length = 0


def wake_released(run: Run, lane: Lane) -> None:
    for slot in lane.upcoming.used():
        run.flags[slot] |= DUE
