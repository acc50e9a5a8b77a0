"""Kernels for the sender's side of a message: from a call of `broadcast` or `send` to a post."""

from typing import Any

from stepgraph.compiler.primitives import convert
from stepgraph.native.primitives import prefetch_far
from stepgraph.runtime.collections import freeze
from stepgraph.runtime.layout import KEPT, Lane, Run


def number_of(run: Run, edges: Any, slot: int) -> int:
    """The number in the graph of the vertex that a slot of some edges stands for."""
    return int(run.first + slot if slot < run.size else edges.ghosts[slot - run.size])


def admit(run: Run, lane: Lane, value: Any) -> Any:
    """A user's value as a stored message. A list is copied once, and shared by all who get it."""
    if run.program.carries_items:
        freeze(lane.admitted, lane.odd if run.round & 1 else lane.even, value)
        return lane.admitted
    return convert(run.program.message, value)


def shown(run: Run, lane: Lane, message: Any) -> Any:
    """A stored message as the user's code sees it."""
    if run.program.carries_items:
        return run.program.MessageItems(message, lane.kept)
    return message


def carried(run: Run, lane: Lane, message: Any, edges: Any, edge: int, slot: int) -> Any:
    """What a broadcast becomes on its way to a slot."""
    program = run.program
    if program.has_along:
        over = program.Edge(run, edges, edge, number_of(run, run.route, slot))
        return admit(run, lane, program.along(program.Self(run), shown(run, lane, message), over))
    return message


def combined(run: Run, first: Any, second: Any) -> Any:
    if run.program.combines_by_method:
        return run.program.combine(run.program.Self(run), first, second)
    return run.program.combine(first, second)


def address(letters: Any, sender: int, target: int, message: Any) -> None:
    position = letters.extend(1)
    letter = letters.items[position]
    letter.sender, letter.target, letter.message = sender, target, message


def _refuse_in_reduce(run: Run) -> None:
    if run.program.map_reduce and run.reducing:
        raise RuntimeError("reduce cannot send messages; send them in map")


def prefetch_edges(run: Run, vertex: int) -> None:
    """Both ends of them, since even a few edges often straddle two cache lines."""
    for edge in (run.route.offsets[vertex], run.route.offsets[vertex + 1] - 1):
        prefetch_far(run.route.targets, edge)
        run.program.prefetch_columns(run, edge)


def broadcast(run: Run, lane: Lane, vertex: int, value: Any) -> None:
    _refuse_in_reduce(run)
    message = admit(run, lane, value)
    degree = run.route.offsets[vertex + 1] - run.route.offsets[vertex]
    if degree:
        if run.program.publishes and run.publishing and vertex != lane.last_sender:
            run.next_sent[vertex], run.next_posted[vertex] = message, 1
        else:
            address(lane.posts, vertex, run.program.every_edge, message)
            if lane.frontier.length < KEPT:
                prefetch_edges(run, vertex)
        lane.edges += degree
        if run.program.pulls:
            # A sweep may come back to a vertex after others.
            lane.irregular |= (
                vertex <= lane.last_sender if run.program.sweeps else vertex == lane.last_sender
            )
            lane.last_sender = vertex


def broadcast_across(run: Run, lane: Lane, vertex: int, value: Any) -> None:
    if len(run.route.ghosts):
        for edge in range(run.route.offsets[vertex], run.route.offsets[vertex + 1]):
            slot = run.route.targets[edge]
            if slot >= run.size:
                letter = carried(run, lane, admit(run, lane, value), run.route, edge, slot)
                _post_letter(run, lane, vertex, number_of(run, run.route, slot), letter)


def _post_letter(run: Run, lane: Lane, vertex: int, target: int, message: Any) -> None:
    _refuse_in_reduce(run)
    address(lane.posts, vertex, target, message)
    lane.edges += 1
    lane.irregular = 1


def send(run: Run, lane: Lane, vertex: int, target: int, value: Any) -> None:
    if target == run.program.every_edge:
        raise ValueError("a message cannot be sent to NO_ID")
    if run.program.topological and not _leads_to(run, vertex, target):
        raise ValueError("under the topological schedule a message must follow an edge")
    _post_letter(run, lane, vertex, target, admit(run, lane, value))


def _leads_to(run: Run, vertex: int, target: int) -> bool:
    low, high = run.route.offsets[vertex], run.route.offsets[vertex + 1]
    while low < high:
        middle = (low + high) >> 1
        found = number_of(run, run.route, run.route.targets[middle])
        if found == target:
            return True
        low, high = (middle + 1, high) if found < target else (low, middle)
    return False
