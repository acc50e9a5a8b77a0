import math
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from graphs import SETTINGS

import stepgraph as sg
from stepgraph.cli.programs import load

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.parametrize("settings", SETTINGS, ids=str)


def run(name, graph, settings, *parameters):
    return sg.run(load(str(EXAMPLES / name), parameters), graph, **settings)


def test_distances(settings):
    roads = nx.DiGraph()
    roads.add_weighted_edges_from(pl.read_csv(EXAMPLES / "roads.csv").rows())
    table = run("distances.py", EXAMPLES / "roads.csv", settings, "source=Genoa").table
    assert dict(table.rows()) == nx.shortest_path_length(roads, "Genoa", weight="weight")
    lonely = run("distances.py", EXAMPLES / "roads.csv", settings, "source=Turin").table
    assert sorted(lonely["distance"])[:2] == [0, math.inf]


def test_colouring(settings):
    edges = {"from": [1, 2, 3, 3], "to": [3, 3, 4, 1]}
    nodes = {"id": [1, 2, 3, 4], "colour": ["red", "red", "blue", "green"]}
    result = run("colouring.py", sg.Graph(edges, nodes), settings)
    assert result.table["colour"].to_list() == ["RED"] * 4
    assert result.history.select("RED", "BLUE", "UPDATED").rows() == [
        (2, 2, 3),
        (3, 1, 2),
        (4, 0, 0),
    ]


def test_pagerank(settings):
    oracle = nx.gnm_random_graph(40, 70, seed=1, directed=True)
    table = run("pagerank.py", oracle, settings, "iterations=150").table
    assert dict(table.rows()) == pytest.approx(nx.pagerank(oracle, tol=1e-13, max_iter=500))


def test_cores(settings):
    oracle = nx.gnm_random_graph(60, 200, seed=2)
    assert dict(run("cores.py", oracle, settings).table.rows()) == nx.core_number(oracle)
