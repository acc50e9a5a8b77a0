"""Schedules and the delivery of messages, on every engine."""

import math
from collections import defaultdict
from typing import NamedTuple

import pytest
from graphs import graph, skewed, values, with_vertices

import stepgraph as sg


class Distances(sg.Program):
    source: sg.Id

    class State:
        distance: float = math.inf

    Message = float
    combine = min

    def along(self, message, edge):
        return message + edge.weight

    def compute(self, v, messages):
        best = 0.0 if v.id == self.source else math.inf
        for message in messages:
            best = min(best, message)
        if best < v.distance:
            v.distance = best
            v.broadcast(best)
        v.vote_to_halt()


class EagerDistances(Distances):
    schedule = "monotone"


class UncombinedDistances(EagerDistances):
    combine = None


@pytest.mark.parametrize("program", [Distances, EagerDistances, UncombinedDistances])
def test_distances(run, program):
    assert values(run(program(source="a")), "distance") == [0, 1, 3, 4, math.inf]
    assert values(run(program(source="e")), "distance") == [7, 8, 10, 11, 0]


def test_history_and_the_cap(run):
    result = run(Distances(source="a"))
    assert result.history.select("superstep", "active", "messages").rows() == [
        *[(0, 5, 3), (1, 2, 2), (2, 2, 1), (3, 1, 0)]
    ]
    assert (result.supersteps, result.stopped) == (4, "done")
    assert run(Distances(source="a"), max_supersteps=4).stopped == "done"
    capped = run(Distances(source="a"), max_supersteps=2)
    assert (capped.stopped, values(capped, "distance")[2]) == ("capped", 4)


class Largest(sg.MapReduce):
    class State:
        value: int

    Message = int
    combine = max

    def map(self, v):
        v.broadcast(v.value)

    def reduce(self, v, values):
        for value in values:
            if value > v.value:
                v.value = value
                v.count("UPDATED")

    def until(self, counters):
        return counters["UPDATED"] == 0


class Doubled(Largest):
    def init(self, v):
        v.value *= 2


def test_map_reduce(run):
    chain = graph([(1, 2), (2, 3), (3, 4)], {"id": [1, 2, 3, 4], "Value": [3, 1, 2, 9]})
    result = run(Largest(), chain)
    assert values(result, "value") == [3, 3, 3, 9]
    assert result.history.select("active", "UPDATED").rows() == [(4, 1), (4, 1), (4, 0)]
    assert result.counters == {"UPDATED": 2}
    assert values(run(Doubled(), chain), "value") == [6, 6, 6, 18]


class Note(NamedTuple):
    sender: sg.Id
    number: int = 0


class Gossip(sg.Program):
    """Every call counts, and messages come in sender order and then in the order of the calls."""

    hub: sg.Id

    class State:
        heard: list[Note] = []

    Message = Note

    def along(self, note, edge):
        return Note(note.sender, note.number + edge.weight)

    def compute(self, v, messages):
        if v.superstep == 0:
            v.broadcast(Note(v.id))
            v.send(self.hub, Note(sender=v.id, number=-1))
            v.broadcast(Note(v.id, 100))
        v.heard = messages
        v.vote_to_halt()


class Once(Gossip):
    def compute(self, v, messages):
        if v.superstep == 0:
            v.broadcast(Note(v.id))
        v.heard = messages
        v.vote_to_halt()


def check_gossip(run, size, edges, direction):
    links = sorted(edges) if direction != "in" else []
    links += sorted((b, a, w) for a, b, w in edges) if direction != "out" else []
    for base in (Gossip, Once):
        expected = defaultdict(list)
        for extra in (0, None, 100) if base is Gossip else (0,):
            for a, b, w in links if extra is not None else [(v, 0, -1) for v in range(size)]:
                expected[b].append({"sender": a, "number": w + (extra or 0)})
        program = type("Directed", (base,), {"direction": direction})(hub=0)
        heard = values(run(program, with_vertices(size, edges)), "heard")
        assert heard == [sorted(expected[v], key=lambda note: note["sender"]) for v in range(size)]


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_uncombined_messages(run, direction):
    check_gossip(
        run, 5, [(4, 0, 2), (0, 1, 3), (0, 1, 1), (1, 0, 9), (2, 2, 5), (3, 0, 1)], direction
    )


def test_uncombined_messages_on_a_large_graph(run):
    check_gossip(run, 9000, skewed(9000, 90_000), "out")


class Flood(sg.Program):
    class State:
        total: int = 1

    Message = int

    def combine(self, first, second):
        return (first + second) % 1009

    def compute(self, v, messages):
        v.total = (v.total * 3 + sum(messages)) % 1009
        if v.superstep < 4 and v.total % 4:
            v.broadcast(v.total)
        if v.total % 3:
            v.vote_to_halt()
        elif v.superstep > 4:
            v.settle()


def flood(size, edges):
    totals, awake, inbox, settled, superstep = [1] * size, set(range(size)), {}, set(), 0
    while awake := (awake | set(inbox)) - settled:
        for v in awake:
            totals[v] = (totals[v] * 3 + inbox.get(v, 0)) % 1009
        inbox = defaultdict(int)
        for a, b, *_ in edges:
            if a in awake and superstep < 4 and totals[a] % 4:
                inbox[b] += totals[a]
        awake = {v for v in awake if totals[v] % 3 == 0}
        settled |= awake if superstep > 4 else set()
        superstep += 1
    return totals, superstep


@pytest.mark.parametrize(("size", "edges"), [(40, 90), (900, 9000), (40_000, 100_000)])
def test_sparse_and_dense_supersteps_agree_with_a_simulation(run, size, edges):
    edges = skewed(size, edges)
    result = run(Flood(), with_vertices(size, edges))
    assert (values(result, "total"), result.supersteps) == flood(size, edges)


class Scaled(sg.Program):
    factor: int = 1

    class State:
        heard: int = 0

    Message = int

    def along(self, message, edge):
        return message * self.factor

    def compute(self, v, messages):
        v.heard += sum(messages)
        if v.superstep < 3:
            v.broadcast(1)
        v.vote_to_halt()

    def master(self, step):
        self.factor *= 10


class ScaledAndSummed(Scaled):
    combine = sum


@pytest.mark.parametrize("program", [Scaled, ScaledAndSummed])
def test_along_sees_the_parameters_of_the_superstep_that_sent(run, program):
    clique = graph([(a, b) for a in range(60) for b in range(60)])
    assert values(run(program(), clique), "heard") == [60 * 111] * 60


class Levels(sg.Program):
    class State:
        level: int | None = None

    schedule = "topological"
    skip_cycles = True
    Message = int
    combine = max

    def compute(self, v, levels):
        v.level = max(levels, default=-1) + 1
        v.broadcast(v.level)


def test_what_is_on_or_after_a_cycle_may_be_skipped(run):
    looped = graph([(1, 2), (2, 3), (3, 4), (4, 3), (4, 5), (2, 6)])
    assert values(run(Levels(), looped), "level") == [0, 1, None, None, None, 2]
