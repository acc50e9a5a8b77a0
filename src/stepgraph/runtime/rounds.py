"""Kernels that compute a frontier and find the next. One round is a superstep, where there are any.

The schedules differ only in what makes a vertex due: not halting, or a message (synchronous); its
last parent (topological); a message among the smallest that wait (monotone).
"""

import math
from typing import Any

import numpy as np

from stepgraph.compiler.primitives import to_word
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import address_of, outlined, prefetch, span_at, tick
from stepgraph.runtime.collections import reset
from stepgraph.runtime.layout import DUE, HEARD, MAIL, SETTLED, TEAM_FRONTIER, Lane, Run
from stepgraph.runtime.mailbox import mail_of
from stepgraph.runtime.pulling import publish, pull, withdraw
from stepgraph.runtime.pushing import BATCH, push, release
from stepgraph.runtime.vertex import note_count

_SAMPLES = 16
_WORD, _ALL_DUE = 8, 0x0101010101010101 * DUE


@outlined
def compute(run: Run, lane: Lane) -> None:
    """Run the program on a lane's frontier."""
    program, frontier = run.program, lane.frontier.used()
    if program.carries_items and program.synchronous:
        reset(lane.odd if run.round & 1 else lane.even)
    if program.combines and program.fetches and len(lane.mail.items) == 0:
        lane.mail.grow(1)
    listed, active = run.listed, 0
    scattered = listed or 4 * len(frontier) < lane.stop - lane.start
    for position in range(len(frontier)):
        if scattered and position % BATCH == 0:
            for coming in frontier[position : position + BATCH]:
                _prefetch_vertex(run, coming)
        vertex = frontier[position]
        flags = run.flags[vertex]
        if program.prioritised and flags & MAIL and _priority(run, vertex) > run.horizon:
            if listed:
                lane.upcoming.append(vertex)
            continue
        lane.vertex = vertex
        mail = mail_of(run, lane, vertex, flags)
        if (program.fetches or not program.combines) and not flags & DUE and len(mail) == 0:
            continue
        run.flags[vertex] = DUE if program.synchronous else flags & HEARD
        active += 1
        _call_program(run, lane, vertex, mail)
        _clear_scratch(run, lane)
        if program.synchronous and not program.sweeps and listed and run.flags[vertex] & DUE:
            lane.upcoming.append(vertex)
        tick()
    lane.vertex = -1
    lane.tally.active += active
    if program.sweeps:
        program.sweep(program.Self(run), program.Shard(run, lane))
        _clear_scratch(run, lane)
    lane.tally.messages += lane.edges


def _prefetch_vertex(run: Run, vertex: int) -> None:
    prefetch(run.route.offsets, vertex)
    run.program.prefetch_state(run, vertex)
    if run.program.combines:
        prefetch(run.inbox, vertex)
    else:
        prefetch(run.latest, vertex)


def _clear_scratch(run: Run, lane: Lane) -> None:
    if run.program.draws:
        lane.draws = 0
    if run.program.scribbles:
        for cell in lane.scribbled.used():
            lane.scratch[cell] = 0
        lane.scribbled.length = 0


def _call_program(run: Run, lane: Lane, index: int, mail: Span) -> None:
    program = run.program
    this, vertex = program.Self(run), program.Vertex(run, lane, index)
    if not program.map_reduce:
        program.compute(this, vertex, program.Messages(run, lane, mail))
    elif run.reducing:
        program.reduce(this, vertex, program.Messages(run, lane, mail))
    else:
        if run.superstep == 0:
            program.init(this, vertex)
        program.map(this, vertex)


def _priority(run: Run, vertex: int) -> Any:
    return float(to_word(run.inbox[vertex])) * run.program.priority_sign


def choose_horizon(run: Run, lanes: Span, pending: int) -> None:
    """Let about the smallest quarter of the waiting messages through (rho-stepping)."""
    scratch = run.lanes[0].order
    scratch.length = 0
    scratch.extend(_SAMPLES)
    sample, count = span_at(np.float64, address_of(scratch.items), 0), 0
    stride, position = (pending + _SAMPLES - 1) // _SAMPLES, 0
    for lane in lanes:
        while position < lane.frontier.length:
            vertex = lane.frontier.items[position]
            key, place = _priority(run, vertex) if run.flags[vertex] & MAIL else math.inf, count
            while place and key < sample[place - 1]:
                sample[place], place = sample[place - 1], place - 1
            sample[place], count, position = key, count + 1, position + stride
        position -= lane.frontier.length
    run.horizon = sample[count >> 2]


def collect(run: Run, lane: Lane) -> None:
    """List the due vertices of a lane's range."""
    flags, vertex, stop = run.flags, lane.start, lane.stop
    everyone, lane.upcoming.length = run.pulled, 0
    if everyone and lane.frontier.length == stop - vertex:
        return
    lane.frontier.length = 0
    while vertex < stop:
        end = min(vertex + _WORD, stop)
        due = _ALL_DUE if everyone or end == stop else _word_at(flags, vertex) & _ALL_DUE
        if due:
            count = lane.frontier.extend(_WORD)
            listed = lane.frontier.items
            if due == _ALL_DUE and end < stop:
                for step in range(_WORD):
                    listed[count + step] = vertex + step
            else:
                for candidate in range(vertex, end):
                    listed[count] = candidate
                    count += (flags[candidate] | everyone) & DUE
                lane.frontier.length = count
        vertex = end


def _word_at(flags: Span, vertex: int) -> Any:
    return span_at(np.int64, address_of(flags) + vertex, 1)[0]


def close(run: Run, lane: Lane) -> None:
    """Hand what a lane has counted, emitted and addressed to the run, and start it afresh."""
    if run.program.counts:
        for label in range(len(lane.counts)):
            if lane.counts[label]:
                note_count(run, run.counted, label, lane.counts[label])
                lane.counts[label] = 0
        run.counted.take(lane.counted)
    run.far.take(lane.far)
    if run.program.emits:
        run.rows.take(lane.rows)
    if lane.tally.active or run.program.sweeps:
        lane.tally.superstep = run.superstep
        run.tallies.append(lane.tally)
    lane.tally.active = lane.tally.messages = 0
    lane.tally.totals = run.no_totals


def forget_posts(lane: Lane) -> None:
    lane.posts.length = lane.edges = lane.irregular = lane.variety = 0
    lane.last_sender = -1


@kernel
def run_alone(run: Run, last_superstep: int, budget: int, scratch: Span) -> int:
    """Run rounds on one thread while they are small. Returns 1 if it left posts undelivered."""
    program, lane = run.program, run.lanes[0]
    lane.scratch = scratch
    most = min(run.crowd, TEAM_FRONTIER) if run.members > 1 else run.crowd
    while True:
        if program.prioritised:
            choose_horizon(run, run.lanes[0:1], lane.frontier.length)
        run.round += 1
        compute(run, lane)
        if program.topological:
            release(run, lane)
        run.pulled = 0
        budget -= 16 + lane.frontier.length + lane.edges
        dense = program.pulls and not lane.irregular and lane.edges > run.dense
        if lane.edges > run.heavy or (dense and len(run.back.offsets) == 0):
            return 1
        if program.pulls and dense:
            publish(run, lane, lane)
            run.all_posted, run.variety = lane.edges == run.route.offsets[run.size], lane.variety
            if program.combines:
                pull(run, lane, 0, len(run.flags))
            else:
                run.pulled = 1
        else:
            push(run, lane)
        if (program.pulls and dense) or program.sweeps:
            collect(run, lane)
        else:
            lane.frontier.swap(lane.upcoming)
            lane.upcoming.length = 0
        forget_posts(lane)
        if program.synchronous:
            run.totals = lane.tally.totals
            close(run, lane)
            run.superstep += 1
        if not 0 < lane.frontier.length <= most or run.superstep > last_superstep or budget < 0:
            if not program.synchronous:
                close(run, lane)
            return 0
        tick()


@kernel
def compute_lanes(task: int, run: Run, scratch: Span) -> None:
    run.lanes[1 + task].scratch = scratch
    if run.program.publishes and run.publishing:
        withdraw(run.next_posted, run.lanes[1 + task])
    compute(run, run.lanes[1 + task])
    if run.program.topological:
        release(run, run.lanes[1 + task])


@kernel
def collect_lanes(task: int, run: Run, first: int) -> None:
    collect(run, run.lanes[first + task])


@kernel
def close_lanes(run: Run) -> None:
    for lane in run.lanes:
        forget_posts(lane)
        close(run, lane)


@kernel
def muster(run: Run) -> int:
    """After `collect_lanes`: list a small frontier in lane 0. Returns how many vertices are due."""
    alone, lanes, pending = run.lanes[0], run.lanes[1:], 0
    if len(lanes):
        alone.frontier.length = alone.upcoming.length = 0
    for lane in lanes:
        pending += lane.frontier.length
    run.listed = pending <= run.crowd * run.reach
    if run.listed:
        for lane in lanes:
            alone.frontier.take(lane.frontier)
        return int(alone.frontier.length)
    if run.program.prioritised:
        choose_horizon(run, lanes, pending)
    return pending


@kernel
def wake_all(run: Run) -> None:
    for vertex in range(run.size):
        run.flags[vertex] |= 0 if run.flags[vertex] & SETTLED else DUE


@kernel
def hash_state(run: Run) -> int:
    total = 0
    for vertex in range(run.size):
        total += run.program.hash_state(run, vertex)
    return total
