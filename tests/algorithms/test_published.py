"""The answers that come with public data."""

import math

import polars as pl
import pytest

import stepgraph as sg

UNREACHED = 2**63 - 1
CASES = {  # source, PageRank's iterations, label propagation's
    "dir": (1, 14, 5),
    "undir": (1, 26, 5),
    "example-directed": (1, 2, 2),
    "example-undirected": (2, 2, 2),
}


def groups(result):
    return sorted(result.table.group_by("component").agg("id")["id"].to_list())


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", ["bfs", "sssp", "pr", "cdlp", "lcc", "wcc"])
def test_graphalytics(shared, name, case):
    folder = shared / "graphalytics"
    if case.startswith("example"):
        given, answers = folder / f"example/{case}.e", folder / f"example/{case}-{name.upper()}"
    else:
        given, answers = (
            folder / f"{name}/{case}-input{'.e' * (name == 'sssp')}",
            folder / f"{name}/{case}-output",
        )
    graph = sg.read(given, format=None if given.suffix else "adjacency", undirected="undir" in case)
    source, ranking, propagating = CASES[case]
    result, column, missing, tolerance = {
        "bfs": lambda: (sg.bfs(graph, source=source), "depth", UNREACHED, {"abs": 0}),
        "sssp": lambda: (
            sg.shortest_paths(graph, source=source),
            "distance",
            math.inf,
            {"rel": 1e-4},
        ),
        "pr": lambda: (sg.pagerank(graph, iterations=ranking), "rank", 0, {"rel": 1e-4}),
        "cdlp": lambda: (sg.communities(graph, iterations=propagating), "label", 0, {"abs": 0}),
        "lcc": lambda: (sg.triangles(graph), "clustering", 0, {"abs": 1e-6}),
        "wcc": lambda: (sg.components(graph), "component", 0, {"abs": 0}),
    }[name]()
    expected = {
        int(vertex): float(value)
        for vertex, value in map(str.split, answers.read_text().strip().splitlines())
    }
    found = dict(
        result.table.select("id", pl.col(column).cast(float).fill_null(float(missing))).rows()
    )
    if name == "wcc":
        expected = {
            v: min(w for w in expected if expected[w] == label) for v, label in expected.items()
        }
    assert found == pytest.approx(expected, **tolerance)


def test_giraph(shared):
    folder = shared / "giraph"
    for name, distances in [
        ("sssp-json", [0, 1, 2, 4]),
        ("sssp-colon", [0, 1, 2, 4]),
        ("tiny_graph", [1, 0, 2, 1, 5]),
    ]:
        assert (
            sg.shortest_paths(folder / f"{name}.txt", source=1).table["distance"].to_list()
            == distances
        )
    weak = sg.components(folder / "components.txt", format="adjacency")
    assert groups(weak) == [[1, 2, 3, 4, 5, 12, 13], [6, 7, 8, 10, 11], [9]]
    strong = sg.components(folder / "scc.txt", format="adjacency", strong=True)
    assert groups(strong) == [[0, 1, 2, 3], [4], [5], [6], [*range(20, 26)]]
    ranks = sg.pagerank(folder / "pagerank.txt", format="adjacency").table["rank"].to_list()
    assert ranks == pytest.approx([0.281591, 0.251465, 0.222630, 0.176468, 0.067847], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "components", "triangles"),
    [
        ("karate", 1, 45),
        ("jagmesh7", 1, 2016),
        ("LFAT5", 3, 0),
        ("LFAT5_two", 6, 0),
        ("LFAT5_hypersparse", 1989, 0),
    ],
)
def test_matrix_market(shared, name, components, triangles):
    graph = sg.read(shared / f"matrix-market/{name}.mtx")
    assert (sg.components(graph).components, sg.triangles(graph).triangles) == (
        components,
        triangles,
    )


def test_edge_lists(shared):
    folder = shared / "edge-lists"
    for undirected in (False, True):
        assert (
            sg.triangles(folder / "facebook_combined.txt", undirected=undirected).triangles
            == 1_612_010
        )
    gnutella = sg.read(folder / "p2p-Gnutella08.txt")
    assert sg.components(gnutella).components == 2
    assert max(map(len, groups(sg.components(gnutella, strong=True)))) == 2068
    assert sg.info(folder / "cora.cites").cycle
    distances = sg.shortest_paths(folder / "rome99-arcs-only.gr", source=1).table["distance"]
    assert (distances.count(), distances.max(), distances.sum()) == (3353, 69102, 116006476)


@pytest.mark.parametrize(
    ("name", "depths"), [("five-node", [0, 1, 2, 2, 1]), ("five-node-parent", [0, 1, 1, 2, 2])]
)
def test_hadoop_searches(shared, name, depths):
    assert sg.bfs(shared / f"hadoop-bfs/{name}.txt", source=1).table["depth"].to_list() == depths
