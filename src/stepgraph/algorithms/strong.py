"""Strongly connected components, for `components`.

Method: what no cycle leads to is trimmed, and the rest takes one depth-first search (Tarjan, 1972).
A search cannot cross shards, so there each vertex learns the first pivot, in a scrambled order,
that reaches it and the first that it reaches. If they are one, that is its component. Vertices that
disagree on either are in different components, so the rest go round again in smaller groups.

Cost: one look at each edge; across shards, an expected logarithmic number of pairs of searches.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

import stepgraph as sg

_DONE = 2**31 - 1


class Trim(sg.Program):
    """A vertex whose parents are all components of their own is one too. That needs no search."""

    class State:
        component: sg.Id = sg.NO_ID
        _low: np.int32 = np.int32(0)

    schedule = "topological"
    skip_cycles = True

    def compute(self, v: sg.Vertex, _: Sequence[Any]) -> None:
        v.component, v._low = v.id, _DONE
        v.count("COMPONENTS")


class DepthFirst(sg.Program):
    """The search's two stacks are threaded through the vertices.

    `_visit` holds a vertex's order of discovery, its caller and its next edge, while a child is
    being searched. `_below` links the vertices that are searched but have no component yet.
    """

    class State:
        component: sg.Id
        _low: np.int32
        _visit: tuple[np.int32, sg.Id, int] = (np.int32(0), sg.NO_ID, 0)
        _below: sg.Id = sg.NO_ID

    def sweep(self, shard: sg.Shard) -> None:
        if shard.whole:
            for start in shard:
                if not start._low:
                    self.search(shard, start)

    def search(self, shard: sg.Shard, v: sg.Vertex) -> None:
        top, caller, position = sg.NO_ID, sg.NO_ID, 0
        v._low = order = low = clock = 1
        while True:
            edges, seen = v.edges, 1
            while seen and position < len(edges):
                seen = shard[edges[position].other]._low
                low, position = min(low, seen or low), position + 1
            if not seen:
                v._low, v._visit = low, (order, caller, position)
                caller, v = v.id, shard[edges[position - 1].other]
                v._low = order = low = clock = clock + 1
                position = 0
                continue
            v._low, v._below, top = low, top, v.id
            if low == order:
                top = self.close(shard, v)
            if caller == sg.NO_ID:
                return
            low, v = min(v._low, shard[caller]._low), shard[caller]
            order, caller, position = v._visit

    def close(self, shard: sg.Shard, root: sg.Vertex) -> sg.Id:
        """Take a component off the stack, and return the new top."""
        order, smallest, rest = root._low, root.id, root._below
        while rest != sg.NO_ID and shard[rest]._low >= order:
            smallest, rest = min(smallest, rest), shard[rest]._below
        member = root.id
        while member != rest:
            shard[member].component, shard[member]._low = smallest, _DONE
            member = shard[member]._below
        root.count("COMPONENTS")
        return rest  # type: ignore[no-any-return]


class Offer(NamedTuple):
    rank: int
    pivot: sg.Id
    group: tuple[sg.Id, sg.Id]


class Forwards(sg.Program):
    """Each vertex finds the first pivot of its group that reaches it."""

    seed: int

    class State:
        _group: tuple[sg.Id, sg.Id] = sg.column(default=(sg.NO_ID, sg.NO_ID))
        _other_pivot: sg.Id = sg.column("_pivot", default=sg.NO_ID)
        _pivot: sg.Id = sg.NO_ID
        _rank: int = 0

    schedule = "monotone"
    Message = Offer

    def compute(self, v: sg.Vertex, offers: Sequence[Offer]) -> None:
        if v._group[0] == v._group[1] != sg.NO_ID:
            v._pivot = v._group[0]
            v.settle()
            return
        best = Offer(v._rank, v._pivot, v._group) if offers else Offer(self.rank(v), v.id, v._group)
        for offer in offers:
            if offer.group == v._group:
                best = min(best, offer)
        if best.pivot != v._pivot:
            v._rank, v._pivot = best.rank, best.pivot
            v.broadcast(best)

    def rank(self, v: sg.Vertex) -> Any:
        mixed = (np.uint64(hash(v.id)) + self.seed) * np.uint64(0x9E3779B97F4A7C15)
        return int((mixed ^ (mixed >> 32)) * np.uint64(0xD6E8FEB86659FD93) >> 1)


class Backwards(Forwards):
    direction = "in"


class Regroup(sg.Program):
    """A finished vertex tells its pivot that it exists, and hears of the smallest that did."""

    class State:
        component: sg.Id = sg.NO_ID
        _group: tuple[sg.Id, sg.Id] = (sg.NO_ID, sg.NO_ID)
        _pivot: sg.Id
        _other_pivot: sg.Id

    Message = sg.Id

    def compute(self, v: sg.Vertex, members: Sequence[sg.Id]) -> None:
        if v.superstep == 0:
            v._group = v._pivot, v._other_pivot
            v.count("UNFINISHED", v._pivot != v._other_pivot)
            if v._pivot == v._other_pivot:
                v.send(v._pivot, v.id)
        elif v.superstep == 1:
            v.count("COMPONENTS")
            for member in members:
                v.send(member, members[0])
        else:
            v.component = members[0]
        v.vote_to_halt()


def strong_components(graph: sg.Graph, **options: Unpack[sg.Options]) -> tuple[sg.Result, int]:
    """The result, and how many components there are."""
    options["max_supersteps"] = None
    result = sg.run(Trim(), graph, **options)
    trimmed = result.counters["COMPONENTS"]
    if trimmed == graph.num_vertices:
        return result, trimmed
    result = sg.run(DepthFirst(), result.graph, **options)
    if searched := result.counters["COMPONENTS"]:
        return result, trimmed + searched
    unfinished, seed = True, 0
    while unfinished:
        seed += graph.num_vertices
        for program in (Forwards(seed=seed), Backwards(seed=seed), Regroup()):
            result = sg.run(program, graph, **options)
            graph = result.graph
        unfinished = "UNFINISHED" in result.counters
    return result, result.counters["COMPONENTS"]
