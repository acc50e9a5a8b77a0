"""Kernels for dense supersteps, in which each slot fetches what its neighbours broadcast."""

from stepgraph.compiler.primitives import convert, equal
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import tick
from stepgraph.runtime.layout import DUE, MAIL, SETTLED, Lane, Run
from stepgraph.runtime.posting import carried, combined


def publish(run: Run, lane: Lane, model: Lane) -> None:
    """Lay a lane's broadcasts out by vertex, and note if any differs from `model`'s first."""
    sent, posted, unequal = run.sent, run.posted, False
    for vertex in range(lane.start, lane.stop):
        posted[vertex] = 0
    for post in lane.posts.used():
        sent[post.sender], posted[post.sender] = post.message, 1
        if run.program.one_will_do:
            unequal |= not equal(post.message, model.posts.items[0].message)
    if unequal:
        run.unequal = 1


def pull(run: Run, lane: Lane, start: int, stop: int) -> None:
    program, offsets, senders = run.program, run.back.offsets, run.back.targets
    everyone, posted, sent = run.all_posted, run.posted, run.sent
    for slot in range(start, stop):
        if program.settles and run.flags[slot] & SETTLED:
            continue
        edge, end = offsets[slot], offsets[slot + 1]
        while not everyone and edge < end and not posted[senders[edge]]:
            edge += 1
        if edge == end:
            continue
        message = carried(run, lane, sent[senders[edge]], run.back, edge, slot)
        if everyone and (not program.one_will_do or run.unequal):
            for later in range(edge + 1, end):
                another = carried(run, lane, sent[senders[later]], run.back, later, slot)
                message = convert(program.message, combined(run, message, another))
        elif not program.one_will_do or run.unequal:
            for later in range(edge + 1, end):
                if posted[senders[later]]:
                    another = carried(run, lane, sent[senders[later]], run.back, later, slot)
                    message = convert(program.message, combined(run, message, another))
        run.inbox[slot] = message
        run.flags[slot] |= MAIL | DUE
    tick()


@kernel
def publish_lanes(task: int, run: Run, lanes: Span, model: int) -> None:
    publish(run, run.lanes[lanes[task]], run.lanes[model])


@kernel
def pull_ranges(task: int, run: Run, bounds: Span) -> None:
    pull(run, run.lanes[0], bounds[task], bounds[task + 1])
