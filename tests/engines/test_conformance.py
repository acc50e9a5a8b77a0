"""The programming model, feature by feature, on every engine."""

import math
import operator
import shutil
from collections import defaultdict
from enum import Enum, IntEnum
from typing import NamedTuple

import networkx as nx
import numpy as np
import polars as pl
import pytest
from graphs import graph, skewed, with_vertices

import stepgraph as sg

EDGES = [("a", "b", 1), ("a", "c", 5), ("b", "c", 2), ("c", "d", 1), ("a", "c", 4), ("e", "a", 7)]


@pytest.fixture
def run(settings):
    return lambda program, on=None, **more: sg.run(program, on or graph(EDGES), **settings | more)


def values(result, name):
    return result.table[name].to_list()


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


class Looks(sg.Program):
    class State:
        out_degree: int = -1
        seen: tuple[int, int, int] = (0, 0, 0)
        last: sg.Id = sg.NO_ID
        first_parent: sg.Id = sg.NO_ID
        _hidden: int = 0

    def compute(self, v, messages):
        v.out_degree += len(v.edges)
        v.seen = v.in_degree, sum(edge.weight for edge in v.in_edges), v.num_vertices
        if v.edges:
            v.last = v.edges[-1].other
        v.first_parent = min([edge.other for edge in v.in_edges], default=sg.NO_ID)
        v.vote_to_halt()


def test_what_a_vertex_sees(run):
    table = run(Looks()).table
    assert table.columns == ["id", "out_degree", "seen", "last", "first_parent"]
    assert table.row(2) == ("c", 0, {"_0": 3, "_1": 11, "_2": 5}, "d", "a")
    assert table.select("last", "first_parent").rows()[3:] == [(None, "c"), ("a", None)]


class Colour(Enum):
    RED = "r"
    BLUE = "b"


class Level(IntEnum):
    HIGH = 10
    LOW = 1


class Labels(sg.Program):
    wanted: str
    level: Level = Level.LOW

    class State:
        colour: Colour
        kind: str | None
        verdict: str = "open"
        score: int = 0

    class Edge:
        note: str = "none"

    def compute(self, v, messages):
        v.count(v.colour)
        if v.colour is Colour.RED:
            v.colour = Colour.BLUE
            v.score = self.level + Level.HIGH.value
        if v.kind is not None:
            v.count(v.kind, 2)
            v.verdict = "early" if v.kind < "m" else max(v.kind, "n")
        if v.kind == self.wanted or v.kind in ("x", "y"):
            v.verdict = v.edges[0].note
        v.vote_to_halt()


def test_enums_and_text_labels(run):
    nodes = {
        "id": [1, 2, 3, 4],
        "colour": ["red", "b", "RED", "BLUE"],
        "kind": ["z", "a", None, "q"],
    }
    edges = pl.DataFrame({"from": [4, 1], "to": [1, 2], "note": ["é <b>", None]})
    result = run(Labels(wanted="q"), sg.Graph(edges, nodes))
    assert result.table.drop("id", "kind").rows() == [
        *[("BLUE", "z", 11), ("BLUE", "early", 0), ("BLUE", "open", 11), ("BLUE", "é <b>", 0)]
    ]
    assert result.counters == {"BLUE": 2, "RED": 2, "a": 2, "q": 2, "z": 2}
    assert (result.counters[Colour.RED], result.counters["never"]) == (2, 0)


class Ancestors(sg.Program):
    class State:
        known: set[sg.Id] = set()

    Message = set[sg.Id]
    schedule = "topological"

    def compute(self, v, messages):
        for ancestors in messages:
            v.known |= ancestors
        v.broadcast(v.known | {v.id})


class UnitedAncestors(Ancestors):
    combine = operator.or_


@pytest.mark.parametrize("program", [Ancestors, UnitedAncestors])
def test_sets_in_state_and_messages(run, program):
    oracle = nx.gn_graph(60, seed=1).reverse()
    oracle.add_edges_from((n, n + step) for n in range(50) for step in (3, 7))
    known = values(run(program(), graph(list(oracle.edges))), "known")
    assert known == [sorted(nx.ancestors(oracle, vertex)) for vertex in range(60)]


class Machine(sg.Program):
    """Carries out a script on a list and a set."""

    script: np.ndarray

    class State:
        items: list[int] = [3]
        members: set[int] = {5, 6}
        checks: int = 0

    def compute(self, v, messages):
        for row in range(len(self.script)):
            obey(v, self.script[row, 0], self.script[row, 1])
        v.vote_to_halt()


def obey(v, action, number):
    if action < 3:
        v.items.append(number)
        v.members.add(number)
    elif action == 3:
        v.members.discard(number)
        v.items.insert(number - 9, action)
    elif action == 4 and v.items:
        v.items[-1] += v.items.pop(0) if len(v.items) > 1 else 1
    elif action == 5:
        v.checks += (number in v.members) + 2 * (number in v.items) + v.items.count(number)
    elif action == 6:
        v.items = sorted(v.items[1:], key=lambda item: -item % 5)
        v.items += [len(v.members & {1, 2, 3})]
    elif number == 0:
        v.items = []
        v.members = set()
    else:
        v.items.sort(reverse=number > 9)


@pytest.mark.parametrize("seed", range(4))
def test_lists_and_sets_behave_as_pythons(run, seed):
    script = np.random.default_rng(seed).integers(0, [8, 40 * seed + 3], (400, 2))
    plain = type("Plain", (), {"items": [3], "members": {5, 6}, "checks": 0})
    for action, number in script.tolist():
        obey(plain, action, number)
    assert run(Machine(script=script)).table.row(1)[1:] == (
        plain.items,
        sorted(plain.members),
        plain.checks,
    )


class Busiest(NamedTuple):
    degree: int
    vertex: sg.Id


class Phases(sg.Program):
    phase: str = "measure"
    leader: sg.Id = sg.NO_ID

    class State:
        share: float = 0.0
        leads: bool = False

    class Totals:
        edges: int = sg.Sum
        least: float = sg.Min
        busiest: Busiest = sg.Max

    def compute(self, v, messages):
        if self.phase == "measure":
            v.add("edges", v.out_degree)
            v.add("least", v.in_degree + 0.5)
            v.add("busiest", Busiest(v.out_degree, v.id))
        elif self.phase == "share":
            v.share, v.leads = v.out_degree / v.totals.edges, v.id == self.leader
        v.vote_to_halt()

    def master(self, step):
        assert step.quiet
        if step.superstep == 0:
            self.phase, self.leader = "share", step.totals.busiest.vertex
        else:
            self.phase = "rest"
        step.wake_all()
        if step.superstep == 2:
            step.halt()


def test_aggregators_and_a_master(run):
    program = Phases()
    result = run(program)
    assert result.table.row(0) == ("a", 0.5, True)
    assert result.table["leads"].sum() == 1
    assert result.history.select("edges", "least").rows() == [
        (6, 0.5),
        (0, math.inf),
        (0, math.inf),
    ]
    assert result.history["busiest"][0] == {"degree": 3, "vertex": "a"}
    assert program.phase == "measure"


class Lister(sg.Program):
    class Row:
        child: sg.Id
        weight: float | None

    def compute(self, v, messages):
        for edge in v.edges:
            v.emit(edge.other, weight=edge.weight if edge.weight < 5 else None)
        v.vote_to_halt()


def test_emitted_rows(run):
    expected = [(a, b, w if w < 5 else None) for a, b, w in sorted(EDGES)]
    assert run(Lister()).table.rows() == expected


class Rated(sg.Program):
    bundle: sg.Files

    class State:
        rate: float = 0.0

    def setup(self):
        self.rates = np.loadtxt(self.bundle.find("rates.txt"))

    def compute(self, v, messages):
        v.rate = self.rates[v.out_degree]
        v.vote_to_halt()


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_side_file_is_found_anywhere(run, tmp_path, packing):
    (tmp_path / "inner/deep").mkdir(parents=True)
    (tmp_path / "inner/deep/rates.txt").write_text("0.5 1.5 2.5 3.5")
    shutil.make_archive(tmp_path / "outer/lib/inner", "zip", tmp_path / "inner")
    bundle = (
        shutil.make_archive(tmp_path / "all", packing, tmp_path / "outer")
        if packing
        else tmp_path / "outer"
    )
    assert values(run(Rated(bundle=bundle)), "rate") == [3.5, 1.5, 1.5, 0.5, 1.5]


class Hashing(sg.Program):
    class State:
        word: np.uint64 = np.uint64(2**63 + 1)
        byte: np.uint8 = np.uint8(200)
        small: np.int16 = np.int16(-5)
        single: np.float32 = np.float32(0.1)

    def compute(self, v, messages):
        v.word = (v.word * np.uint64(0x9E3779B97F4A7C15) + 7) ^ (v.word >> 3)
        v.byte += 100
        v.small = v.small // 2 * 2**3 + abs(-7 % 4) - round(2.5)
        v.single *= 2
        v.vote_to_halt()


def test_unsigned_scalars_wrap(run):
    word = ((2**63 + 1) * 0x9E3779B97F4A7C15 + 7) % 2**64 ^ (2**63 + 1) >> 3
    assert run(Hashing()).table.row(0)[1:] == (word, 44, -25, pytest.approx(0.2))


class Parents(sg.Program):
    class State:
        parent: sg.Id
        children: int = 0

    Message = int
    combine = sum

    def compute(self, v, messages):
        if v.superstep == 0 and v.parent != sg.NO_ID:
            v.send(v.parent, 1)
        v.children = sum(messages)
        v.vote_to_halt()


def test_a_node_column_of_ids_and_a_chain_of_runs(run):
    nodes = {"id": [*"abcde"], "boss": ["e", "e", "a", "e", None]}
    first = run(Parents(), graph(EDGES, nodes).with_columns(parent=pl.col("boss")))
    assert first.table.rows()[::4] == [("a", "e", 1), ("e", None, 3)]
    assert first.trace("parent", "c") == ["c", "a", "e"]
    assert run(Parents(), first.graph).table.equals(first.table)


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


def test_a_failure_names_the_line(run):
    class Divides(sg.Program):
        class State:
            share: float = 0.0

        def compute(self, v, messages):
            v.share = 1 / v.out_degree

    with pytest.raises(
        sg.ProgramError,
        match=r"(?s)line \d+, in compute: division by zero, at vertex 'd'.*v.share = 1 /",
    ):
        run(Divides())
