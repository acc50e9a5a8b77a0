"""Input that is read a piece at a time means what it does when it is read whole."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stepgraph as sg

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("spark")]


def folder_of(folder, *parts):
    folder.mkdir()
    for index, text in enumerate(parts):
        (folder / f"part-{index}.csv").write_text(text)
    return folder


def test_pieces_that_look_as_if_of_different_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder_of(tmp_path / "edges", "from,to,weight\n10,9,1\n", "from,to,weight\n9,007,2.5\n")
    heading = "id,code,flag,late\n"
    folder_of(tmp_path / "nodes", heading + "9,1.50,true,\n", heading + "10,x,1,4\n")
    here, there = (sg.read("edges", "nodes", **how) for how in ({}, {"engine": "spark"}))
    assert there.nodes.rows() == [
        ("007", None, None, None),
        ("10", "x", "1", 4),
        ("9", "1.50", "true", None),
    ]
    assert_frame_equal(there.nodes, here.nodes)
    assert_frame_equal(there.edges, here.edges)


@pytest.mark.parametrize(
    ("name", "format"),
    [(f"graph.{suffix}", None) for suffix in ("xlsx", "graphml", "dot", "mtx", "gr", "e")]
    + [("graph.txt", format) for format in ("adjacency", "giraph-json")],
)
def test_a_format(tmp_path, name, format):
    edges = {"from": [1, 1, 2, 3], "to": [2, 3, 3, 1], "weight": [4, 5, 6, 7]}
    sg.convert(edges, tmp_path / name, output_format=format)
    here, there = (sg.read(tmp_path / name, format=format, engine=e) for e in ("local", "spark"))
    assert_frame_equal(there.edges, here.edges)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["from,to,weight\n" + "1,2,3\n" * 5000 + "2,3,x\n"], r"part-0.csv, line 5002"),
        (["from,to,weight\n1,2,3\n", "from,to\n2,3\n"], r"part-1.csv, line 2: there is no weight"),
        (["task,duration,predecessors\na,1,\nb,2,a\nc,3,q\n"], r"line 4: 'q' is not a listed"),
        (
            ["task,duration,parents\na,1,\n", "task,duration,parents\na,2,\n"],
            r"1.csv, line 2.*0.csv",
        ),
    ],
    ids=["weight", "no weight", "unknown task", "two rows"],
)
def test_an_error_names_the_file_and_line(tmp_path, parts, message):
    with pytest.raises(sg.InputError, match=message):
        sg.read(folder_of(tmp_path / "input", *parts), engine="spark", shards=2)


def test_data_frames_in_and_out(spark):
    edges = {"parent": ["a", "a", "b", "x"], "child": ["b", "c", "d", "d"]}
    nodes = {"id": ["a", "z"], "weight": [2.5, 1.0]}
    frames = (spark.createDataFrame(pl.DataFrame(each).to_arrow()) for each in (edges, nodes))
    graph, local = sg.Graph(*frames, shards=2), sg.Graph(edges, nodes)
    assert_frame_equal(graph.nodes, local.nodes)
    expected = sg.roots(local, paths=True)
    for result in (sg.roots(graph, paths=True), expected):
        assert list(map(tuple, result.to_spark().collect())) == expected.table.rows()
