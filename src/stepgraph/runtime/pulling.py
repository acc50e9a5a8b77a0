"""Kernels for dense supersteps, in which each slot fetches what its neighbours broadcast."""

from stepgraph.compiler.primitives import convert, equal, to_word
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import prefetch, tick
from stepgraph.runtime.layout import DUE, MAIL, SETTLED, Lane, Run
from stepgraph.runtime.posting import address, carried, combined

AHEAD = 48
UNEQUAL, NOT_OWN_IDS = 1, 2
VARIED = UNEQUAL | NOT_OWN_IDS
"""Otherwise the first sender has the answer: all sent the same, or each sent its id to `min`."""


def withdraw(run: Run, lane: Lane) -> None:
    """Clear a lane's range of what was published."""
    posted = run.posted
    for vertex in range(lane.start, lane.stop):
        posted[vertex] = 0


def publish(run: Run, lane: Lane, model: Lane) -> None:
    """Lay a lane's broadcasts out by vertex, and note whether a pull must read them all."""
    program, sent, posted = run.program, run.sent, run.posted
    withdraw(run, lane)
    variety = 0
    for post in lane.posts.used():
        sent[post.sender], posted[post.sender] = post.message, 1
        if program.one_will_do:
            variety |= UNEQUAL * (not equal(post.message, model.posts.items[0].message))
            if not program.least_id or to_word(post.message) != run.first + post.sender:
                variety |= NOT_OWN_IDS
    lane.variety = variety


def pull(run: Run, lane: Lane, start: int, stop: int) -> None:
    program, offsets, senders = run.program, run.back.offsets, run.back.targets
    everyone, posted, sent = run.all_posted, run.posted, run.sent
    thorough, last = not program.one_will_do or run.variety == VARIED, len(senders) - 1
    for slot in range(start, stop):
        if program.settles and run.flags[slot] & SETTLED:
            continue
        edge, end = offsets[slot], offsets[slot + 1]
        while not everyone and edge < end and not posted[senders[edge]]:
            edge += 1
        if not thorough:
            prefetch(senders, offsets[min(slot + 16, stop)])
        if edge == end:
            continue
        prefetch(sent, senders[min(edge + AHEAD, last)])
        message = carried(run, lane, sent[senders[edge]], run.back, edge, slot)
        for later in range(edge + 1, end if thorough else 0):
            prefetch(sent, senders[min(later + AHEAD, last)])
            if everyone or posted[senders[later]]:
                another = carried(run, lane, sent[senders[later]], run.back, later, slot)
                message = convert(program.message, combined(run, message, another))
        run.inbox[slot] = message
        run.flags[slot] |= MAIL | DUE
    tick()


@kernel
def publish_lanes(task: int, run: Run, lanes: Span, model: int) -> None:
    publish(run, run.lanes[lanes[task]], run.lanes[model])


@kernel
def post_published(task: int, run: Run) -> None:
    """Turn the broadcasts that a lane published at once into posts, to be pushed after all."""
    lane = run.lanes[1 + task]
    for vertex in range(lane.start, lane.stop):
        if run.posted[vertex]:
            address(lane.posts, vertex, run.program.every_edge, run.sent[vertex])


@kernel
def pull_ranges(task: int, run: Run, bounds: Span) -> None:
    pull(run, run.lanes[0], bounds[task], bounds[task + 1])
