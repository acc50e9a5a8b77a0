import struct
import subprocess
import sys

import cloudpickle
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stepgraph.errors import InputError
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables
from stepgraph.stores.tables import Layout, Table, Vertex, jvm

pytestmark = pytest.mark.servers

CHILDREN = "children=cf:children"


def filled(server, rows, **settings):
    table = server.create(**settings)
    server.put(table, rows)
    return table


def test_giraphs_example(server, read, shared):
    lines = (shared / "giraph" / "hbase-graph.csv").read_text().split()
    rows = {row: {"cf:children": child} for row, child in (line.split(",") for line in lines)}
    graph = read(server.url(filled(server, rows, splits=["0003"]), CHILDREN), null="-1")
    assert graph.edges.rows() == [("0001", "0002"), ("0002", "0004"), ("0003", "0005")]
    assert set(graph.declared) == {"0004", "0005"}
    assert graph.labels == frozenset()


def test_lists_of_children_and_vertex_columns(server, read):
    rows = {
        "1": {"cf:children": "2; 3;2", "cf:weight": "5", "cf:label": "é", "cf:other": "x"},
        "2": {"cf:children": "", "cf:weight": "2.5"},
        "9": {"cf:other": "not a vertex"},
    }
    query = f"{CHILDREN}&separator=;&columns=cf:weight,cf:label"
    url = server.url(filled(server, rows, splits=["2"]), query)
    graph = read(url, reverse=True, undirected=True)
    assert graph.edges.rows() == [(2, 1), (3, 1), (2, 1)]
    assert graph.nodes.rows() == [(1, 5.0, "é"), (2, 2.5, None)]
    assert graph.declared.to_list() == [2]
    assert graph.undirected


def test_regions_that_each_lack_some_columns(server, read):
    rows = {"1": {"cf:children": "2"}, "2": {"cf:x": "7", "cf:y": ""}, "3": {"cf:y": "8"}}
    table = filled(server, rows, splits=["11", "22"])
    graph = read(server.url(table, f"{CHILDREN}&columns=cf:x,cf:y"))
    assert (graph.edges.rows(), graph.nodes.rows()) == ([(1, 2)], [(2, 7, None), (3, None, 8)])


def test_a_table_of_nodes_alone(server, read):
    table = filled(server, {"a": {"cf:cost": "3"}})
    graph = read(server.url(table, "columns=cf:cost"), weight_column="cost")
    assert (graph.edges.height, graph.nodes.select("id", "weight").rows()) == (0, [("a", 3)])


def test_one_text_id_in_a_late_region_makes_all_ids_text(server, read):
    table = filled(server, {"1": {"cf:2": "4"}, "7": {"cf:007": "0.5"}}, splits=["5"])
    assert read(server.url(table, "edges=cf")).edges.rows() == [("1", "2", 4), ("7", "007", 0.5)]


def test_binary_numbers(server, read):
    long, double = struct.Struct(">q").pack, struct.Struct(">d").pack
    rows = {long(-1): {b"cf:" + long(2**40): double(0.1), "out:size": struct.pack(">i", -7)}}
    query = "edges=cf&columns=out:size&binary=id:int64,weight:float64,size:int32"
    graph = read(server.url(filled(server, rows), query))
    assert (graph.edges.rows(), graph.nodes.rows()) == ([(-1, 2**40, 0.1)], [(-1, -7)])


def test_regions_of_2_1_2_and_0_rows(server, read, monkeypatch):
    monkeypatch.setattr(jvm, "BATCH_BYTES", 1)
    rows = {row: {"cf:children": "z", "cf:x": row} for row in ("a", "b", "d", "f", "g")}
    url = server.url(filled(server, rows, splits=["c", "e", "h"]), f"{CHILDREN}&columns=cf:x")
    for pieces, heights in (9, [2, 1, 2, 0]), (2, [3, 2]), (1, [5]):
        splits = tables.plan(url, ReadOptions(), pieces)
        assert [split.read().edges.height for split in splits] == heights
    assert read(url).nodes.rows() == [(row, row) for row in rows]


def test_a_range_of_rows_that_ends_on_a_split(server, read):
    table = filled(server, {row: {"cf:z": ""} for row in "abcde"}, splits=["b", "c", "d"])
    edges = read(server.url(table, "edges=cf&start=b&stop=d")).edges
    assert edges.rows() == [("b", "z"), ("c", "z")]


def test_only_the_newest_version_counts(server, read):
    table = server.create(versions=3)
    server.put(table, {"a": {"cf:children": "old"}}, time=1000)
    server.put(table, {"a": {"cf:children": "new"}}, time=2000)
    assert read(server.url(table, CHILDREN)).edges.rows() == [("a", "new")]


@pytest.mark.parametrize("layout", [CHILDREN, "edges=cf"])
def test_a_vertex_with_a_million_children(server, read, layout):
    edges = pl.select(source=pl.lit(-1, pl.Int32), target=pl.int_range(10**6, dtype=pl.Int32))
    url = server.url(server.create(), layout)
    tables.write_graph(Columns(edges), url)
    assert_frame_equal(read(url).edges.sort("target"), edges)


def test_a_layout_is_read_by_another_process(server):
    class Reports(Layout):
        reads = ("cf", "out:pay")

        def vertex(self, row, cells):
            kind, _, name = row.decode().partition("/")
            if kind != "staff":
                return None
            *reports, pay = cells
            children = [cell.qualifier.decode() for cell in reports]
            return Vertex(name, children, [len(row)] * len(children), {"pay": int(pay.value)})

    rows = {
        "note": {"cf:x": ""},
        "staff/ann": {"cf:bob": "", "cf:cy": "", "out:pay": "9", "out:x": ""},
        "staff/bob": {"out:pay": "7"},
    }
    (split,) = tables.plan(Table(server.url(filled(server, rows)), Reports), ReadOptions(), 1)
    code = (
        "import pickle, sys; graph = pickle.load(sys.stdin.buffer).read()\n"
        "print(graph.edges.rows(), graph.nodes.rows())"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], input=cloudpickle.dumps(split), capture_output=True
    )
    expected = b"[('ann', 'bob', 9), ('ann', 'cy', 9)] [('ann', 9), ('bob', 7)]\n"
    assert (run.stdout, run.stderr, run.returncode) == (expected, b"", 0)


def test_bad_cells_are_errors_that_name_the_row(server, read):
    class Broken(Layout):
        reads = ("cf",)

        def vertex(self, row, cells):
            return Vertex(row.decode(), ["x"], [1] if row == b"a" else [])

    rows = {
        "a": {"cf:x": "1", "out:x": "1", "stepgraph:x": "12345678"},
        "b\x1b": {"cf:x": "NaN", "out:x": "", "stepgraph:x": b"\xff"},
    }
    table = filled(server, rows)
    for location, problem in [
        (server.url(table, "edges=cf"), "the weight 'NaN'"),
        (server.url(table, "edges=out"), "weight"),
        (server.url(table, "edges=stepgraph"), "binary=weight:int64"),
        (server.url(table, "edges=stepgraph&binary=weight:int64"), "is no int64"),
        (Table(server.url(table), Broken()), "layout Broken raised ValueError"),
    ]:
        with pytest.raises(InputError, match=rf"/{table}, row 'b\\x1b': .*{problem}"):
            read(location)


def test_a_misspelt_column_is_no_empty_graph(server, read):
    table = filled(server, {"a": {"cf:children": "b"}})
    with pytest.raises(InputError, match="no cell can be seen in 'cf:wieght'"):
        read(server.url(table, f"{CHILDREN}&columns=cf:wieght"))
    with pytest.raises(InputError, match="say where the graph is"):
        read(server.url(table))
    with pytest.raises(InputError, match="a list of children is text"):
        read(server.url(table, f"{CHILDREN}&binary=children:int32"))
