"""What a vertex sees, and the types that it holds, on every engine."""

import operator
from enum import Enum, IntEnum

import networkx as nx
import numpy as np
import polars as pl
import pytest
from graphs import graph, values, with_vertices

import stepgraph as sg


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


class Dice(sg.Program):
    seed: int

    class State:
        throws: list[float] = []

    def compute(self, v, messages):
        v.throws.extend((v.random(self.seed), v.random(self.seed)))
        if v.superstep:
            v.vote_to_halt()


def test_random_numbers_are_even_and_the_same_everywhere(run):
    many = with_vertices(1000, [(0, 1)])
    throws, others = (np.array(values(run(Dice(seed=s), many), "throws")) for s in (-1, 0))
    assert throws.tolist() == values(sg.run(Dice(seed=-1), many, engine="debug"), "throws")
    both = np.hstack([throws, others])
    assert len(np.unique(both)) == both.size
    assert np.histogram(both, 4, (0, 1))[0] == pytest.approx([2000] * 4, rel=0.08)
    assert np.corrcoef(both.T) == pytest.approx(np.eye(8), abs=0.12)


def test_a_column_may_be_named_as_a_part_of_the_engine_is(run):
    class Sizes(sg.Program):
        class State:
            memory: int = 0
            kind: int = 1

        def compute(self, v, messages):
            v.memory = v.kind + sum(edge.memory for edge in v.edges)
            v.vote_to_halt()

    assert values(run(Sizes(), {"from": [1], "to": [2], "memory": [5]}), "memory") == [6, 1]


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
