import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formats.graphs import edges, node_values, vertices
from scipy import sparse

from stepgraph.errors import InputError
from stepgraph.formats.frames import from_frames
from stepgraph.formats.objects import from_networkx, from_scipy, to_networkx, to_scipy
from stepgraph.formats.options import ReadOptions

KINDS = [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table]


def load(edges, nodes=None, **options):
    return from_frames(edges, nodes, ReadOptions(**options))


@pytest.mark.parametrize("kind", KINDS)
def test_edges_and_nodes(kind):
    graph = load(
        kind({"dst": [2], "src": [1], "weight": [0.5]}), kind({"id": [3], "duration": [4]})
    )
    assert edges(graph) == [(1, 2, 0.5)]
    assert graph.nodes.to_dicts() == [{"id": 3, "weight": 4, "duration": 4}]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("lists", [[[], [1], [1, 2]], [None, "1", "1;2"]])
def test_a_task_table(kind, lists):
    graph = load(kind({"task": [1, 2, 3], "duration": [5, 6, 7], "predecessors": lists}))
    assert edges(graph) == [(1, 2), (1, 3), (2, 3)]
    assert graph.closed
    assert graph.locate_edge(2) == "edges, row 3"


def test_a_pandas_parent_column_with_blanks_holds_integers():
    graph = load(pd.DataFrame({"child": [1, 2], "parent": [None, 1]}))
    assert edges(graph) == [(1, 2)]
    assert graph.edges["source"].dtype.is_integer()


def test_typed_text_stays_text_and_a_mix_becomes_text():
    assert edges(load(pl.DataFrame({"from": ["1"], "to": ["2"]}))) == [("1", "2")]
    assert edges(load(pd.DataFrame({"from": [1, "x"], "to": [2, 3]}))) == [("1", "2"), ("x", "3")]
    ends = {"from": ["b"], "to": ["a"]}
    assert edges(load(pd.DataFrame(ends, dtype="category"))) == [("b", "a")]


def test_ids_of_any_width():
    ends = {"from": pl.Series([2**64 - 1], dtype=pl.UInt64), "to": pl.Series([1], dtype=pl.UInt8)}
    assert edges(load(pl.DataFrame(ends))) == [(str(2**64 - 1), "1")]
    small = pl.DataFrame({"from": [1, 2], "to": [2, 3]}).cast(pl.UInt8)
    assert edges(load(small, null="-1")) == [(1, 2), (2, 3)]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"from": [1, 1.5], "to": [2, 2]}, "edges, row 2: the id '1.5'"),
        ({"from": [2.0**60], "to": [2]}, "not an exact integer"),
        ({"from": [1, 2], "to": [2, 3], "weight": [1, np.nan]}, "edges, row 2: the weight"),
        ({"from": [1], "to": [2], "weight": [True]}, "a weight must be a number"),
        ({"employee": [1], "manager": [2]}, "--from-column"),
    ],
)
def test_bad_frames_are_named(frame, message):
    with pytest.raises(InputError, match=message):
        load(pd.DataFrame(frame))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_round_trip(kind):
    original = kind(
        [("b", "a", {"weight": 2}), ("b", "a", {"weight": 3}), ("c", "c", {"weight": 1})]
    )
    original.add_node("lone", label="x")
    back = to_networkx(from_networkx(original))
    assert type(back) is kind
    assert nx.utils.graphs_equal(back, original)


def test_networkx_nodes_of_other_types_go_by_their_text():
    graph = nx.DiGraph([((0, 0), (0, 1))])
    graph.add_node(5, weight=2)
    columns = from_networkx(graph)
    assert edges(columns) == [("(0, 0)", "(0, 1)")]
    assert node_values(columns) == {"5": 2}
    with pytest.raises(InputError, match="written alike"):
        from_networkx(nx.DiGraph([(1, "1")]))


def test_scipy_round_trip_keeps_zeros_and_isolated_vertices():
    matrix = sparse.coo_array(([0.0, 2.5], ([2, 0], [0, 1])), shape=(4, 4))
    columns = from_scipy(matrix)
    assert edges(columns) == [(2, 0, 0.0), (0, 1, 2.5)]
    assert vertices(columns) == {0, 1, 2, 3}
    back = to_scipy(columns)
    assert back.nnz == 2
    assert (back.toarray() == matrix.toarray()).all()
