import pickle
import struct
import time

import polars as pl
import pytest

from stepgraph.errors import OutputError
from stepgraph.graph.columns import Columns
from stepgraph.stores import tables
from stepgraph.stores.tables import Cell, Layout, Table

pytestmark = pytest.mark.servers

HOUR = 3_600_000


def frame(names, *rows):
    return pl.DataFrame(rows, names.split(), orient="row")


class Parents(Layout):
    writes = ("out",)

    def cells(self, record):
        yield Cell(f"of/{record['root']}", "out", record["id"], record["depth"])


def test_every_kind_of_value(server):
    table = server.create(splits=["5"])
    result = frame(
        "id flag rank path",
        (-3, True, 0.1, ["a", 'é"']),
        (7, False, None, []),
        (10, None, 2.0, None),
    )
    tables.write_table(result, server.url(table))
    assert server.rows(table) == {
        "-3": {"stepgraph:flag": "true", "stepgraph:rank": "0.1", "stepgraph:path": '["a","é\\""]'},
        "7": {"stepgraph:flag": "false", "stepgraph:path": "[]"},
        "10": {"stepgraph:rank": "2.0"},
    }


def test_binary_numbers_as_happybase_sees_them(hbase):
    table = hbase.create()
    url = hbase.url(table, "family=cf&binary=id:int32,total:int64,rank:float64")
    tables.write_table(frame("id total rank text", (-2, 2**40, 0.5, "x")), url)
    cells = {
        b"cf:total": struct.pack(">q", 2**40),
        b"cf:rank": struct.pack(">d", 0.5),
        b"cf:text": b"x",
    }
    with hbase.happybase() as client:
        assert dict(client.table(table).scan()) == {struct.pack(">i", -2): cells}
    for misfit in 2**40, 0.5:
        with pytest.raises(OutputError, match="is no int32"):
            tables.write_table(frame("id total rank", (misfit, 1, 0.5)), url)


def test_a_misspelt_binary_column_is_not_written_as_text(hbase):
    table, result = hbase.create(), frame("id total", (1, 2))
    with pytest.raises(OutputError, match="binary= names 'totl', but the result has id, total"):
        tables.write_table(result, hbase.url(table, "binary=totl:int64"))
    assert hbase.rows(table) == {}
    tables.write_table(result, hbase.url(table, "edges=cf&binary=weight:int64"))
    assert hbase.rows(table) == {"1": {"stepgraph:total": "2"}}


@pytest.mark.parametrize("versions", [1, 3])
def test_a_second_run_leaves_no_stale_root_and_touches_nothing_else(server, versions):
    table = server.create(splits=["c"], versions=versions)
    others = {"cf:children": "d", "cf:root#x": "1", "cf:rooted": "2", "out:root": "3"}
    server.put(table, {"c": others})
    url = server.url(table, "family=cf")
    first = frame("id root", ("c", "r1"), ("c", "r2"), ("d", "r1"), ("r1", "r1"), ("r2", "r2"))
    tables.write_table(first, url)
    assert server.rows(table)["c"] == others | {"cf:root": "r1", "cf:root#2": "r2"}
    tables.write_table(frame("id root", ("c", "r2"), ("d", None), ("r2", "r2")), url)
    assert server.rows(table) == {"c": others | {"cf:root": "r2"}, "r2": {"cf:root": "r2"}}
    tables.write_table(first.clear(), url)
    assert server.rows(table) == {"c": others}


def test_writing_in_steps_with_a_retried_task(server):
    table = server.create()
    server.put(table, {"0": {"out:depth": "stale"}})
    writer = tables.open_writer(server.url(table, "family=out"), ["id", "depth"])
    parts = [frame("id depth", (1, 5)), frame("id depth", (2, 6), (2, 7))]
    written = [pickle.loads(pickle.dumps(writer)).write(part) for part in parts]
    writer.write(parts[0])
    writer.finish(sum(written))
    expected = {"1": {"out:depth": "5"}, "2": {"out:depth": "6", "out:depth#2": "7"}}
    assert server.rows(table) == expected


def test_a_layout_of_ones_own(server):
    table = server.create()
    location = Table(server.url(table), Parents)
    tables.write_table(frame("id root depth", ("a", "gone", 1)), location)
    tables.write_table(
        frame("id root depth", ("a", "r", 1), ("b", "r", 2), ("c", "r", None)), location
    )
    assert server.rows(table) == {"of/r": {"out:a": "1", "out:b": "2"}}
    with pytest.raises(OutputError, match="row 'of/r': 'out:a' is given two values"):
        tables.write_table(frame("id root depth", ("a", "r", 1), ("a", "r", 2)), location)
    elsewhere = type("Elsewhere", (Parents,), {"writes": ["cf"]})
    with pytest.raises(OutputError, match="not among the layout's `writes`"):
        tables.write_table(frame("id root depth", ("a", "r", 1)), Table(location.url, elsewhere))


def test_a_graph_replaces_the_one_before(server):
    table = server.create()
    url = server.url(table, "children=cf:children&columns=cf:weight")
    tables.write_graph(Columns(frame("source target", (8, 9)), frame("id weight", (8, 1))), url)
    edges = frame("source target", (1, 2), (1, 2), (1, 3))
    tables.write_graph(Columns(edges, frame("id weight", (1, 5), (4, 6))), url)
    assert server.rows(table) == {
        row: {"cf:children": children, "cf:weight": weight}
        for row, children, weight in [
            ("1", "2,2,3", "5"),
            ("2", "", "0"),
            ("3", "", "0"),
            ("4", "", "6"),
        ]
    }


@pytest.mark.parametrize("binary", ["", "&binary=id:int64,weight:float64"])
def test_a_weighted_graph_reads_back(server, read, binary):
    url = server.url(server.create(), f"edges=cf{binary}")
    edges = frame("source target weight", (1, 2, 0.5))
    tables.write_graph(Columns(edges, declared=pl.Series([3]), undirected=True), url)
    graph = read(url)
    assert (graph.edges.rows(), graph.declared.to_list()) == ([(1, 2, 0.5), (2, 1, 0.5)], [3])


def test_a_graph_that_its_layout_cannot_hold_is_refused(server):
    table = server.create()
    plain = frame("source target", ("a", "b,c"), ("a", "b,c"))
    for query, graph, message in [
        ("", Columns(plain), "add either children="),
        ("children=cf:c", Columns(plain), "'b,c' would not survive"),
        ("children=cf:c", Columns(plain.with_columns(weight=1)), "no place for weights"),
        ("edges=cf", Columns(plain), "is repeated"),
        ("edges=cf", Columns(plain[:1], frame("id weight", ("a", 1))), "with columns="),
    ]:
        with pytest.raises(OutputError, match=message):
            tables.write_graph(graph, server.url(table, query))
    assert server.rows(table) == {}


def test_a_result_may_not_go_among_the_inputs_edges(server):
    table = server.create()
    inputs = [server.url(table, "edges=cf")]
    tables.check_output(server.url(table, "family=out"), inputs=inputs)
    with pytest.raises(OutputError, match="every cell in 'cf' is an edge"):
        tables.check_output(server.url(table, "family=cf"), inputs=inputs)


def test_a_write_that_something_later_hides_fails(server):
    table, later = server.create(), int(time.time() * 1000) + HOUR
    server.put(table, {"a": {"out:x": "0"}}, time=later)
    server.delete(table, "a", "cf:x", time=later)
    for family, message in ("out", "row 'a': a cell is newer"), ("cf", "only 0 of the 1 cells"):
        with pytest.raises(OutputError, match=f"{message}.*partly written"):
            tables.write_table(frame("id x", ("a", 1)), server.url(table, f"family={family}"))


def test_a_rejected_write_says_that_the_table_is_partly_written(server):
    # Both stores limit the size of a key.
    result = frame("id x", ("a", "1"), ("b" * 2_000_000, "2"))
    with pytest.raises(OutputError, match="partly written"):
        tables.write_table(result, server.url(server.create()))
