"""Kernels for a long series of middling rounds, on a few threads that stay in compiled code.

Such a round is over before Python could wake a thread. So each member of a *team* keeps a lane and
owns every few blocks of slots, and a leader calls the phases of each round on a shared board. A
part that its member has not begun is taken by another, so a thread that is away delays no one.
"""

import os

import numpy as np

from stepgraph.native import Span, kernel, threads
from stepgraph.native.primitives import (
    call_c,
    compare_swap,
    load_acquire,
    outlined,
    prefetch_to_write,
    store_release,
    tick,
)
from stepgraph.runtime import pushing, rounds
from stepgraph.runtime.layout import MOST_MEMBERS, TEAM_FRONTIER, Lane, Run
from stepgraph.runtime.posting import address

_COMPUTE, _SPREAD, _RECEIVE, _PHASES = 0, 1, 2, 4
_CALL, _UNDELIVERED, _DISMISSED = 0, 1, -1
_LINE = 16
"""Each member's two words on the board, its claim and its finish, have cache lines of their own."""
_BLOCK_BITS = 9
_AHEAD = 64
_REACH, _SCANNED = 8, 32
_SPINS = 256
_PATIENCE = 64


def enrol(run: Run) -> None:
    """Choose how many members there are: a power of two, which is 1 where there can be no team."""
    if len(run.lanes) > 1 and hasattr(os, "sched_yield"):
        bins = int(run.lanes["bins"]["length"][1])
        most = min(threads.count(), MOST_MEMBERS, len(run.lanes) - 1, bins)
        run.members = members = 1 << (most.bit_length() - 1)
        # The fewer threads it leaves idle, the larger the rounds that are better left to it.
        reach = _REACH * members // threads.count() if members > 1 else 1
        # But a good share of all the vertices is faster in order, as a scan lists them.
        run.reach = max(min(reach, run.size // _SCANNED // max(run.crowd, 1)), 1)


def run_rounds(run: Run, last_superstep: int, budget: int, scratch: object) -> bool:
    """As `rounds.run_alone`, whose frontier it takes over and gives back."""
    board = np.zeros(_LINE * (1 + run.members), np.int64)
    _serve.each(run.members, run, board, last_superstep, budget, scratch)
    return bool(board[_UNDELIVERED])


@kernel
def _serve(
    member: int, run: Run, board: Span, last_superstep: int, budget: int, scratch: Span
) -> None:
    if member == 0:
        _lead(run, board, last_superstep, budget, scratch)
        return
    call = _next_value(board, _CALL, 0)
    while call != _DISMISSED:
        _take_parts(run, board, member, call, scratch)
        call = _next_value(board, _CALL, call)


def _next_value(board: Span, word: int, old: int) -> int:
    spins = 0
    while load_acquire(board, word) == old:
        spins += 1
        if spins % _SPINS == 0:
            call_c("sched_yield")
            tick()
    return int(load_acquire(board, word))


def _lead(run: Run, board: Span, last_superstep: int, budget: int, scratch: Span) -> None:
    alone, team = run.lanes[0], run.lanes[1 : 1 + run.members]
    for lane in team:
        lane.frontier.length = lane.upcoming.length = 0
    for vertex in alone.frontier.used():
        team[_owner(run, vertex)].frontier.append(vertex)
    heavy = max(min(run.heavy * run.reach, run.dense, pushing.BINNED_EDGES), run.heavy)
    pending, patience, call = alone.frontier.length, _PATIENCE, 0
    while 0 < pending <= run.crowd * run.reach and run.superstep <= last_superstep:
        shared = 4 * pending >= TEAM_FRONTIER
        patience = _PATIENCE if shared else patience - 1
        if patience < 0:  # The others have had nothing to do for a while.
            break
        if run.program.prioritised:
            rounds.choose_horizon(run, team, pending)
        run.round += 1
        call = _call(run, board, call, _COMPUTE, shared, scratch)
        run.pulled = edges = 0
        for lane in team:
            edges += lane.edges
        if edges <= heavy:
            call = _call(run, board, call, _SPREAD, shared, scratch)
        call = _call(run, board, call, _RECEIVE, shared, scratch)
        if edges > heavy:
            board[_UNDELIVERED] = 1
            break
        budget -= 16 + pending + edges
        pending = 0
        for lane in team:
            pending += lane.frontier.length
            if run.program.synchronous:
                rounds.close(run, lane)
        run.superstep += run.program.synchronous
        if budget < 0:
            break
        tick()
    store_release(board, _CALL, _DISMISSED)
    alone.frontier.length = 0
    for lane in team:
        alone.frontier.take(lane.frontier)
        alone.posts.take(lane.posts)
        alone.edges += lane.edges
        alone.irregular |= lane.irregular
        rounds.forget_posts(lane)
        rounds.close(run, lane)


def _call(run: Run, board: Span, last: int, phase: int, shared: bool, scratch: Span) -> int:
    """See a phase done, and return its call: a growing number whose low bits are the phase."""
    call = (last // _PHASES + 1) * _PHASES + phase
    if shared:
        store_release(board, _CALL, call)
    _take_parts(run, board, 0, call, scratch)
    for member in range(run.members):
        _next_value(board, _LINE * (1 + member) + 1, last)
    return call


@outlined
def _take_parts(run: Run, board: Span, member: int, call: int, scratch: Span) -> None:
    for step in range(run.members):
        part = (member + step) & (run.members - 1)
        word = _LINE * (1 + part)
        claimed = load_acquire(board, word)
        if claimed < call and compare_swap(board, word, claimed, call):
            run.lanes[1 + part].scratch = scratch
            _do_part(run, run.lanes[1 + part], part, call % _PHASES)
            store_release(board, word + 1, call)


def _do_part(run: Run, lane: Lane, part: int, phase: int) -> None:
    if phase == _COMPUTE:
        rounds.compute(run, lane)
        if run.program.topological:
            pushing.for_each_child(run, lane, _child_to_owner)
    elif phase == _SPREAD:
        pushing.spread(run, lane, lane.posts.used(), _letter_to_owner)
        rounds.forget_posts(lane)
    else:
        for source in run.lanes[1 : 1 + run.members]:
            pushing.receive_all(run, lane, source.bins[part])
            if run.program.topological:
                pushing.count_down(run, lane, source.children[part])
        if run.program.topological:
            pushing.wake_released(run, lane)
        lane.frontier.swap(lane.upcoming)
        lane.upcoming.length = 0


def _owner(run: Run, slot: int) -> int:
    """Blocks keep the owners off each other's cache lines, yet split a run of neighbouring ids."""
    return int((slot >> _BLOCK_BITS) & (run.members - 1))


def _letter_to_owner(run: Run, lane: Lane, slot: int, sender: int, message: object) -> None:
    letters = lane.bins[_owner(run, slot)]
    prefetch_to_write(letters.items, letters.length + _AHEAD)
    address(letters, sender, slot, message)


def _child_to_owner(run: Run, lane: Lane, slot: int) -> None:
    children = lane.children[_owner(run, slot)]
    prefetch_to_write(children.items, children.length + 2 * _AHEAD)
    children.append(slot)
