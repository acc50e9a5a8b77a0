import networkx as nx
import pandas as pd
import pytest
from graphs import SETTINGS, digraphs, graph, with_vertices
from hypothesis import given

import stepgraph as sg
from stepgraph.native import memory

each_engine = pytest.mark.parametrize("settings", SETTINGS, ids=str)


def expected_rows(oracle):
    roots = [vertex for vertex in oracle if set(oracle.pred[vertex]) <= {vertex}]
    rows = [
        (v, root, depth)
        for root in roots
        for v, depth in nx.shortest_path_length(oracle, root).items()
    ]
    rootless = set(oracle) - {row[0] for row in rows}
    return sorted([*rows, *((vertex, None, None) for vertex in rootless)])


def test_two_roots_and_a_rootless_cycle():
    result = sg.roots(graph([("r1", "c"), ("r2", "c"), ("c", "d"), ("x", "y"), ("y", "x")]))
    assert result.table.rows() == [
        *[("c", "r1", 1), ("c", "r2", 1), ("d", "r1", 2), ("d", "r2", 2)],
        *[("r1", "r1", 0), ("r2", "r2", 0), ("x", None, None), ("y", None, None)],
    ]
    assert (result.roots, result.rootless) == (2, 2)


@pytest.mark.parametrize("top", ["", "1"])
def test_a_blank_parent_or_itself_makes_a_root(tmp_path, top):
    (tmp_path / "tree.csv").write_text(f"child,parent\n1,{top}\n2,1\n")
    assert sg.roots(tmp_path / "tree.csv").table.rows() == [(1, 1, 0), (2, 1, 1)]
    assert sg.mark_roots(tmp_path / "tree.csv").table.rows() == [(1, True), (2, False)]


def test_pandas_parents_that_became_floats():
    frame = pd.DataFrame({"child": [1, 2, 3], "parent": [None, 1, 2]})
    assert sg.roots(frame).table.rows() == [(1, 1, 0), (2, 1, 1), (3, 1, 2)]


def test_a_deep_chain_and_many_roots_take_one_message_a_pair():
    chain = sg.roots(graph([(n, n + 1) for n in range(100_000)]))
    assert chain.table.row(-1) == (100_000, 0, 100_000)
    assert chain.history["messages"].sum() == 100_000
    fan = sg.roots(graph([(n, -1) for n in range(50_000)] + [(-1, -2)]))
    assert fan.table.filter(id=-2)["root"].to_list() == list(range(50_000))
    assert fan.history["messages"].sum() == 100_000


@each_engine
@given(digraphs())
def test_agrees_with_networkx(settings, drawn):
    size, edges = drawn
    oracle = nx.DiGraph(edges)
    oracle.add_nodes_from(range(size))
    rows, given_graph = expected_rows(oracle), with_vertices(size, edges)
    result = sg.roots(given_graph, **settings)
    assert result.table.rows() == rows
    assert result.supersteps <= max(depth or 0 for *_, depth in rows) + 2
    nearest = [min((r for r in rows if r[0] == v), key=lambda r: r[::-1]) for v in range(size)]
    assert sg.roots(given_graph, nearest=True, **settings).table.rows() == nearest
    for chosen, only_nearest in ((rows, False), (nearest, True)):
        paths = [
            None
            if root is None
            else min(nx.all_shortest_paths(oracle, root, v), key=lambda p: p[::-1])
            for v, root, _ in chosen
        ]
        table = sg.roots(given_graph, paths=True, nearest=only_nearest, **settings).table
        assert table.rows() == [(*row, path) for row, path in zip(chosen, paths, strict=True)]
    marked = sg.mark_roots(given_graph, **settings)
    assert marked.table.filter("is_root")["id"].to_list() == [v for v, root, _ in rows if v == root]
    assert (marked.supersteps, marked.roots) == (2, result.roots)


def test_cora(shared):
    path = shared / "edge-lists/cora.cites"
    oracle = nx.read_edgelist(path, nodetype=int, create_using=nx.DiGraph)
    assert sg.roots(path).table.rows() == expected_rows(oracle)


def test_published_roots(shared):
    marked = sg.mark_roots(shared / "giraph/hbase-graph.csv", null="-1")
    assert marked.table.filter("is_root")["id"].to_list() == ["0001", "0003"]
    assert sg.mark_roots(shared / "edge-lists/p2p-Gnutella08.txt").roots == 80


def test_a_result_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 100 << 20)
    hourglass = [(n, 0) for n in range(1, 30_000)] + [(0, -n) for n in range(1, 30_000)]
    with pytest.raises(sg.TooLargeError, match="--nearest"):
        sg.roots(graph(hourglass))
