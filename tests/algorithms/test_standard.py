"""The standard algorithms, against NetworkX."""

from collections import Counter

import networkx as nx
import pytest
from graphs import SETTINGS, digraphs, graph, skewed, with_vertices
from hypothesis import given
from hypothesis import strategies as st

import stepgraph as sg

each_engine = pytest.mark.parametrize("settings", SETTINGS, ids=str)


def both(size, edges, undirected=False):
    ours, oracle = with_vertices(size, edges, undirected=undirected), nx.MultiDiGraph()
    oracle.add_nodes_from(range(size))
    oracle.add_weighted_edges_from((a, b, *(weight or [1])) for a, b, *weight in edges)
    missing = [(b, a, w) for a, b, w in oracle.edges(data="weight") if not oracle.has_edge(b, a)]
    oracle.add_weighted_edges_from(missing if undirected else [])
    return ours, oracle


def column(result, name):
    return {
        vertex: value
        for vertex, value in result.table.select("id", name).rows()
        if value is not None
    }


def check_searches(ours, oracle, settings):
    assert column(sg.bfs(ours, source=0, **settings), "depth") == nx.shortest_path_length(oracle, 0)
    result = sg.shortest_paths(ours, source=0, **settings)
    distances, previous = column(result, "distance"), column(result, "previous")
    assert distances == nx.shortest_path_length(oracle, 0, weight="weight")
    assert previous.keys() == distances.keys() - {0}
    assert nx.is_directed_acyclic_graph(nx.DiGraph(previous.items()))
    for vertex, parent in previous.items():
        assert distances[vertex] - distances[parent] in [
            e["weight"] for e in oracle[parent][vertex].values()
        ]


def check_components(ours, oracle, settings):
    for strong, find in (
        (False, nx.weakly_connected_components),
        (True, nx.strongly_connected_components),
    ):
        result, groups = sg.components(ours, strong=strong, **settings), list(find(oracle))
        assert column(result, "component") == {
            v: low for g in groups for low in [min(g)] for v in g
        }
        assert result.components == len(groups)


def check_pagerank(ours, oracle, settings):
    expected = nx.pagerank(oracle, weight=None, tol=1e-14, max_iter=500)
    assert column(sg.pagerank(ours, **settings), "rank") == pytest.approx(expected, abs=1e-7)


def check_communities(ours, oracle, settings):
    labels = {vertex: vertex for vertex in oracle}
    for _ in range(3):
        votes = {vertex: Counter() for vertex in oracle}
        for a, b in oracle.edges():
            votes[a][labels[b]] += 1
            votes[b][labels[a]] += 1
        labels = {
            v: min(c, key=lambda label: (-c[label], label), default=v) for v, c in votes.items()
        }
    result = sg.communities(ours, iterations=3, **settings)
    assert (column(result, "label"), result.communities) == (labels, len(set(labels.values())))


def check_triangles(ours, oracle, settings):
    directed = nx.DiGraph((a, b) for a, b in oracle.edges() if a != b)
    directed.add_nodes_from(oracle)
    simple, result = directed.to_undirected(), sg.triangles(ours, **settings)
    assert column(result, "triangles") == nx.triangles(simple)
    assert result.triangles * 3 == result.table["triangles"].sum()
    near, after = ({v: set(g.adj[v]) for v in g} for g in (simple, directed))
    among = {v: sum(len(near[v] & after[w]) for w in near[v]) for v in near}
    expected = {v: among[v] / max(k * (k - 1), 1) for v, k in simple.degree}
    assert column(result, "clustering") == pytest.approx(expected)


def check_info(ours, oracle, settings):
    result = sg.info(ours, **settings)
    assert result.roots == sum(set(oracle.pred[v]) <= {v} for v in oracle)
    assert result.leaves == sum(set(oracle.succ[v]) <= {v} for v in oracle)
    assert result.loops == nx.number_of_selfloops(oracle)
    assert result.repeats == len(oracle.edges) - len(set(oracle.edges()))
    assert result.cycle != nx.is_directed_acyclic_graph(oracle)


CHECKS = [
    check_searches,
    check_components,
    check_pagerank,
    check_communities,
    check_triangles,
    check_info,
]


@each_engine
@pytest.mark.parametrize("check", CHECKS)
@given(drawn=digraphs(st.integers(0, 3)), undirected=st.booleans())
def test_small_graphs(check, settings, drawn, undirected):
    check(*both(*drawn, undirected), settings)


@pytest.fixture(scope="module", params=[False, True], ids=["directed", "undirected"])
def large(request):
    return both(30_000, skewed(30_000, 120_000), request.param)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("settings", [{"threads": 3}, {"shards": 2}], ids=str)
def test_large_graphs(large, check, settings):
    check(*large, settings)


@pytest.mark.parametrize(
    "algorithm",
    [sg.pagerank, sg.components, sg.communities, sg.roots, sg.mark_roots, sg.diffuse, sg.triangles],
)
def test_an_empty_graph_gives_an_empty_table(algorithm):
    assert algorithm(graph([])).table.is_empty()


def test_a_negative_weight_is_refused_by_line(tmp_path):
    (tmp_path / "roads.csv").write_text("from,to,weight\na,b,1\nx,y,-2\n")
    with pytest.raises(sg.InputError, match=r"roads\.csv, line 3: the weight is negative"):
        sg.shortest_paths(tmp_path / "roads.csv", source="a")
