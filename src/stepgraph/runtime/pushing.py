"""Kernels that deliver posts edge by edge: directly, or through bins that each have one owner."""

from typing import Any

from stepgraph.compiler.primitives import convert, equal
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import fetch_add, prefetch, tick
from stepgraph.runtime.layout import DUE, HEARD, MAIL, SETTLED, Lane, Run
from stepgraph.runtime.posting import address, carried, combined, number_of

_AHEAD = 8


def receive(run: Run, lane: Lane, slot: int, sender: int, message: Any) -> None:
    """Put a message in a slot, and wake it as the schedule says."""
    program, flags = run.program, run.flags[slot]
    if program.settles and flags & SETTLED:
        return
    if program.improves:
        if flags & HEARD:
            message = convert(program.message, combined(run, run.inbox[slot], message))
            if equal(message, run.inbox[slot]):
                return
        run.inbox[slot] = message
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
        run.flags[slot] = flags | MAIL | HEARD | DUE
        if not flags & DUE and run.listed and slot < run.size:
            lane.upcoming.append(slot)


def _chain(run: Run, slot: int, sender: int, message: Any, has_mail: int) -> None:
    pool = run.pools[slot >> run.bin_shift]
    if not run.program.topological and pool.round != run.round:
        pool.round, pool.letters.length = run.round, 0
    position = pool.letters.extend(1)
    letter = pool.letters.items[position]
    letter.earlier = run.latest[slot] if has_mail else -1
    letter.sender, letter.message = sender, message
    run.latest[slot] = position


def _to_bin(run: Run, lane: Lane, slot: int, sender: int, message: Any) -> None:
    if run.program.combines or slot < run.size:
        address(lane.bins[slot >> run.bin_shift], sender, slot, message)
    else:
        address(lane.far, sender, number_of(run, run.route, slot), message)


def spread(run: Run, lane: Lane, posts: Span, put: Any) -> None:
    """Call `put` for each letter that some posts come to."""
    offsets, targets, last = run.route.offsets, run.route.targets, len(posts) - 1
    for position in range(len(posts)):
        if not run.program.topological:
            prefetch(targets, offsets[posts[min(position + _AHEAD, last)].sender])
        post = posts[position]
        sender, message = post.sender, post.message
        if not run.program.sends or post.target == run.program.every_edge:
            for edge in range(offsets[sender], offsets[sender + 1]):
                slot = targets[edge]
                put(
                    run,
                    lane,
                    slot,
                    run.first + sender,
                    carried(run, lane, message, run.route, edge, slot),
                )
        elif run.first <= post.target < run.first + run.size:
            put(run, lane, post.target - run.first, run.first + sender, message)
        else:
            address(lane.far, run.first + sender, post.target, message)
        tick()


@kernel
def push(run: Run, lanes: Span) -> None:
    for index in lanes:
        spread(run, run.lanes[index], run.lanes[index].posts.used(), receive)


@kernel
def fill_bins(task: int, run: Run, shares: Span) -> None:
    """A share is a lane and a range of its posts. Each task has the bins of a lane to itself."""
    source, start, stop = shares[3 * task], shares[3 * task + 1], shares[3 * task + 2]
    spread(run, run.lanes[1 + task], run.lanes[source].posts.items[start:stop], _to_bin)


@kernel
def empty_bins(index: int, run: Run, tasks: int) -> None:
    for lane in run.lanes[1 : 1 + tasks]:
        letters = lane.bins[index].used()
        for position in range(len(letters)):
            prefetch(run.inbox, letters[min(position + 2 * _AHEAD, len(letters) - 1)].target)
            letter = letters[position]
            receive(run, run.lanes[0], letter.target, letter.sender, letter.message)
        lane.bins[index].length = 0
        if index == 0:
            run.far.take(lane.far)
        tick()


def release(run: Run, lane: Lane, frontier: Span) -> None:
    """Topological: tell the children of some vertices that they have computed."""
    offsets, targets, waiting, last = (
        run.route.offsets,
        run.route.targets,
        run.waiting,
        len(frontier) - 1,
    )
    alone = run.listed
    for position in range(len(frontier)):
        prefetch(targets, offsets[frontier[min(position + _AHEAD, last)]])
        vertex = frontier[position]
        run.program.prefetch_columns(run, offsets[vertex])
        for slot in targets[offsets[vertex] : offsets[vertex + 1]]:
            if alone:
                prefetch(run.inbox, slot)
                left = waiting[slot]
                waiting[slot] = left - 1
            else:
                left = fetch_add(waiting, slot, -1)
            # A ghost counts down from zero, so it never gets here.
            if left == 1:
                run.flags[slot] |= DUE
                if alone:
                    lane.upcoming.append(slot)
