"""Kernels for dense supersteps, in which each slot fetches what its neighbours broadcast."""

from typing import Any

from stepgraph.compiler.primitives import convert, equal, to_word
from stepgraph.native import Span, kernel
from stepgraph.native.primitives import item_size, prefetch, prefetch_far, tick
from stepgraph.runtime.layout import DUE, MAIL, SETTLED, Lane, Run
from stepgraph.runtime.posting import address, carried, combined

_AHEAD, _FAR_AHEAD = 96, 256
_NEAR_BYTES, _CACHED_BYTES = 256 << 10, 8 << 20
UNEQUAL, NOT_OWN_IDS = 1, 2
VARIED = UNEQUAL | NOT_OWN_IDS
"""Otherwise the first sender has the answer: all sent the same, or each sent its id to `min`."""


def withdraw(posted: Span, lane: Lane) -> None:
    """Clear a lane's range of what was published."""
    for vertex in range(lane.start, lane.stop):
        posted[vertex] = 0


def publish(run: Run, lane: Lane, model: Lane) -> None:
    """Lay a lane's broadcasts out by vertex, and note whether a pull must read them all."""
    program, sent, posted = run.program, run.sent, run.posted
    withdraw(posted, lane)
    variety = 0
    for post in lane.posts.used():
        sent[post.sender], posted[post.sender] = post.message, 1
        if program.one_will_do:
            variety |= UNEQUAL * (not equal(post.message, model.posts.items[0].message))
            if not program.least_id or to_word(post.message) != run.first + post.sender:
                variety |= NOT_OWN_IDS
    lane.variety = variety


def sent_along(run: Run, lane: Lane, edge: int, slot: int) -> Any:
    """What a sender's broadcast is when it reaches a slot. A later edge's is fetched meanwhile."""
    senders = run.back.targets
    size = len(run.sent) * item_size(run.sent)
    if size > _CACHED_BYTES:
        prefetch_far(run.sent, senders[min(edge + _FAR_AHEAD, len(senders) - 1)])
    elif size > _NEAR_BYTES:
        prefetch(run.sent, senders[min(edge + _AHEAD, len(senders) - 1)])
    return carried(run, lane, run.sent[senders[edge]], run.back, edge, slot)


def gather(run: Run, lane: Lane, slot: int, into: Span, thorough: bool) -> int:
    """Combine the broadcasts that reach a slot in `into[0]`, and say whether there are any."""
    senders, everyone, posted = run.back.targets, run.all_posted, run.posted
    edge, end = run.back.offsets[slot], run.back.offsets[slot + 1]
    while not everyone and edge < end and not posted[senders[edge]]:
        edge += 1
    if edge == end:
        return 0
    message = sent_along(run, lane, edge, slot) if thorough else run.sent[senders[edge]]
    if thorough and everyone:
        for later in range(edge + 1, end):
            message = _with_edge(run, lane, message, later, slot)
    elif thorough:
        for later in range(edge + 1, end):
            if posted[senders[later]]:
                message = _with_edge(run, lane, message, later, slot)
    into[0] = message
    return 1


def pull(run: Run, lane: Lane, start: int, stop: int) -> None:
    """Fill the inboxes of a range of slots."""
    thorough = not run.program.one_will_do or run.variety == VARIED
    for slot in range(start, stop):
        if run.program.settles and run.flags[slot] & SETTLED:
            continue
        if not thorough:
            prefetch(run.back.targets, run.back.offsets[min(slot + 16, stop)])
        if gather(run, lane, slot, run.inbox[slot:], thorough):
            run.flags[slot] |= MAIL | DUE
    tick()


def _with_edge(run: Run, lane: Lane, message: Any, edge: int, slot: int) -> Any:
    another = sent_along(run, lane, edge, slot)
    return convert(run.program.message, combined(run, message, another))


@kernel
def publish_lanes(task: int, run: Run, lanes: Span, model: int) -> None:
    publish(run, run.lanes[lanes[task]], run.lanes[model])


@kernel
def post_published(task: int, run: Run) -> None:
    """Turn the broadcasts that a lane published at once into posts, to be pushed after all."""
    lane = run.lanes[1 + task]
    for vertex in range(lane.start, lane.stop):
        if run.next_posted[vertex]:
            address(lane.posts, vertex, run.program.every_edge, run.next_sent[vertex])


@kernel
def pull_ranges(task: int, run: Run, bounds: Span) -> None:
    pull(run, run.lanes[0], bounds[task], bounds[task + 1])
