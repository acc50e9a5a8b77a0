"""Whatever a writer accepts, its reader gives back. Whatever it cannot hold, it refuses."""

from collections import Counter

import polars as pl
import pytest
from formats.graphs import edges, node_values, vertices
from hypothesis import given, settings
from hypothesis import strategies as st

from stepgraph.errors import OutputError
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.registry import EDGE_WEIGHTS, FORMATS, ISOLATED, NODE_WEIGHTS
from stepgraph.graph.columns import Columns
from stepgraph.stores.reading import read
from stepgraph.stores.writing import write_graph

WRITTEN = [name for name in FORMATS if name not in ("triangle", "id-value")]
ALWAYS_WEIGHTED = {"giraph-json", "giraph-adjacency", "dimacs"}

INTEGERS = st.integers(-(2**63), 2**63 - 1)
WORDS = st.sampled_from(["007", "NA", "null", "x#1", "-0", "1.0", "é", "=A1", "source", "node"])
TEXT = st.text("ab0 ,;:|#%\"'\\<&[]{}\t\né", min_size=1, max_size=5)
WEIGHTS = st.sampled_from(
    [INTEGERS, st.integers(-9, 9), st.floats(allow_nan=False, allow_infinity=False, width=16)]
)


@st.composite
def graphs(draw, format, awkward):
    holds = FORMATS[format].holds
    if format in ("mtx", "dimacs"):
        ids = list(range(1, draw(st.integers(2, 6))))
    else:
        kind = TEXT | WORDS if awkward else draw(st.sampled_from([INTEGERS, WORDS]))
        ids = draw(st.lists(kind, min_size=1, max_size=5, unique=True))
        ids += ["text"] * isinstance(ids[0], str)
    pairs = draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), max_size=6))
    frame = pl.DataFrame([*pairs, (ids[0], ids[-1])], ["source", "target"], orient="row")

    def weights(count):
        return pl.Series("weight", draw(st.lists(draw(WEIGHTS), min_size=count, max_size=count)))

    if format in ALWAYS_WEIGHTED or (EDGE_WEIGHTS in holds and draw(st.booleans())):
        frame = frame.with_columns(weights(frame.height))
    if NODE_WEIGHTS in holds and draw(st.booleans()):
        return Columns(frame, pl.DataFrame([pl.Series("id", ids), weights(len(ids))]))
    return Columns(frame, declared=pl.Series(ids) if ISOLATED in holds else None)


def assert_round_trip(graph, path, format):
    write_graph(graph, path, format=format, overwrite=True)
    back = read(path, None, ReadOptions(format=format))
    assert Counter(edges(back)) == Counter(edges(graph))
    assert vertices(back) == vertices(graph)
    if graph.nodes is not None:
        assert node_values(back) == node_values(graph)


@pytest.mark.parametrize("format", WRITTEN)
@settings(max_examples=25)
@given(data=st.data())
def test_ordinary_graphs(tmp_path, format, data):
    assert_round_trip(data.draw(graphs(format, awkward=False)), tmp_path / "graph.e", format)


@pytest.mark.parametrize("format", WRITTEN)
@settings(max_examples=40)
@given(data=st.data())
def test_awkward_ids_come_back_or_are_refused(tmp_path, format, data):
    try:
        assert_round_trip(data.draw(graphs(format, awkward=True)), tmp_path / "graph.e", format)
    except OutputError as error:
        assert "cannot hold the id" in str(error)  # noqa: PT017


def test_a_triangle(load, tmp_path):
    write_graph(load("21\n10 13\n45 21 32\n"), tmp_path / "out", format="triangle")
    assert (tmp_path / "out").read_text() == "21\n10 13\n45 21 32\n"
    with pytest.raises(OutputError, match="not a triangle"):
        write_graph(load("1,2\n2,3\n"), tmp_path / "other", format="triangle")


def test_a_triangle_becomes_the_hadoop_jobs_input(load, tmp_path):
    write_graph(load("5\n10 12\n"), tmp_path / "out", format="hadoop")
    expected = "1\t5|2,3,|0|GRAY|\n2\t10||0|WHITE|\n3\t12||0|WHITE|\n"
    assert (tmp_path / "out").read_text() == expected


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        ("1 2 3 4\n9\n", "csv", "vertices with no edges"),
        ("1\n2 3\n", "parquet", "vertex weights"),
        ("1,2,5\n", "hadoop", "edge weights"),
        ("1,3\n", "mtx", "numbers vertices from 1"),
        ("1,2\n", "id-value", "no place for edges"),
    ],
)
def test_a_loss_is_refused(load, tmp_path, content, format, message):
    with pytest.raises(OutputError, match=message):
        write_graph(load(content), tmp_path / "out", format=format)
    assert not (tmp_path / "out").exists()


def test_a_node_table_keeps_what_an_edge_list_cannot(load, tmp_path):
    graph = load("task,duration,predecessors,who\na,1,,Ann\nb,2,a,Bo\nc,3,,Cy\n")
    assert write_graph(graph, tmp_path / "e.csv", nodes=tmp_path / "n.csv") == []
    assert (tmp_path / "e.csv").read_text() == "source,target\na,b\n"
    assert (tmp_path / "n.csv").read_text() == "id,weight,who\na,1,Ann\nb,2,Bo\nc,3,Cy\n"
    assert write_graph(graph, tmp_path / "lines", format="hadoop") == ["who"]


def test_an_undirected_graph_stays_so(load, tmp_path):
    graph = load("1,2\n2,3\n3,2\n", undirected=True)
    write_graph(graph, tmp_path / "g.csv")
    assert (tmp_path / "g.csv").read_text() == "source,target\n1,2\n2,3\n3,2\n2,1\n"
    write_graph(graph, tmp_path / "g.dot")
    assert read(tmp_path / "g.dot", None, ReadOptions()).undirected
