"""Aggregators, a master, rows, side files and chains of runs, on every engine."""

import math
import shutil
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from graphs import EDGES, graph, values

import stepgraph as sg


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
            self.phase, self.leader = "share", step.totals["busiest"].vertex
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
