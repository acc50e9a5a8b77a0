import csv

import networkx as nx
import pytest
from formats.graphs import edges, vertices

from stepgraph.formats.objects import to_networkx
from stepgraph.formats.options import ReadOptions
from stepgraph.stores.reading import read


def load(path, **options):
    return read(path, None, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "vertex_count", "edge_count"),
    [
        ("edge-lists/facebook_combined.txt", 4039, 88234),
        ("edge-lists/p2p-Gnutella08.txt", 6301, 20777),
        ("edge-lists/cora.cites", 2708, 5429),
        ("edge-lists/rome99-arcs-only.gr", 3353, 8870),
        ("giraph/components.txt", 13, 32),
        ("giraph/pagerank.txt", 5, 8),
        ("giraph/scc.txt", 13, 15),
        ("giraph/sssp-colon.txt", 4, 5),
        ("giraph/sssp-json.txt", 4, 5),
        ("giraph/tiny_graph.txt", 5, 12),
        ("hadoop-bfs/five-node.txt", 5, 14),
        ("hadoop-bfs/five-node-parent.txt", 5, 12),
        ("hadoop-job/input-graph-small", 22, 36),
        ("hadoop-job/input-graph-readme-dangling23", 23, 37),
        ("hadoop-job/input-graph-large", 5051, 10000),
        ("triangles/p018_triangle.txt", 120, 210),
        ("triangles/p067_triangle.txt", 5050, 9900),
        ("matrix-market/cover.mtx", 7, 12),
        ("matrix-market/west0067.mtx", 67, 294),
        ("graphalytics/example/example-directed.v", 10, 17),
        ("graphalytics/example/example-undirected.e", 9, 12),
        ("graphalytics/sssp/dir-input.e", 10, 13),
        ("graphalytics/sssp/undir-input.e", 12, 14),
    ],
)
def test_counts(shared, name, vertex_count, edge_count):
    graph = load(shared / name)
    assert (len(vertices(graph)), graph.edges.height) == (vertex_count, edge_count)
    assert graph.undirected == ("example-undirected" in name)


def test_the_placeholder_in_the_hbase_graph(shared):
    graph = load(shared / "giraph/hbase-graph.csv", null="-1")
    assert vertices(graph) - set(graph.edges["target"]) == {"0001", "0003"}


@pytest.mark.parametrize(
    ("name", "count"),
    [("karate", 1), ("jagmesh7", 1), ("LFAT5", 3), ("LFAT5_two", 6), ("LFAT5_hypersparse", 1989)],
)
def test_components_of_matrices(shared, name, count):
    graph = to_networkx(load(shared / "matrix-market" / f"{name}.mtx"))
    assert nx.number_connected_components(graph) == count


@pytest.mark.parametrize("name", ["4.el", "4.wel", "4.gr", "4.mtx", "4w.mtx"])
def test_small_formats(shared, name):
    graph = load(shared / "small-formats" / name)
    assert len(vertices(graph)) == (13 if name.endswith("el") else 14)  # No edge names vertex 5.
    assert len({edge[:2] for edge in edges(graph) if edge[0] != edge[1]}) == 53


def test_graphalytics_adjacency_lists(shared):
    paths = list(shared.glob("graphalytics/*/*-input"))
    assert len(paths) == 12
    for path in paths:
        lines = [list(map(int, line.split())) for line in path.read_text().splitlines()]
        assert edges(load(path)) == [(line[0], other) for line in lines for other in line[1:]]


@pytest.mark.parametrize("name", ["sparse", "fpppp", "sqrt", "instances"])
def test_schedules(shared, name):
    path = shared / "schedules" / f"{name}.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    graph = load(path)
    assert graph.nodes["weight"].to_list() == [int(row["duration"]) for row in rows]
    assert [(str(before), str(task)) for before, task in edges(graph)] == [
        (before, row["task"]) for row in rows for before in row["predecessors"].split(";") if before
    ]
