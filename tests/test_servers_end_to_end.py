"""Whole commands against real servers, locally and on Spark, checked by independent clients."""

import json
import os
import re
from pathlib import Path

import polars as pl
import pytest

import stepgraph as sg
from stepgraph.cli import status_of
from stepgraph.stores.tables import Cell, Layout, Table

pytestmark = pytest.mark.servers
ROWS = {
    "a": {"cf:children": "c,m", "cf:weight": "1"},
    "c": {"cf:children": "x", "cf:weight": "5"},
    "m": {"cf:children": "x", "cf:weight": "2"},
    "r": {"cf:children": "m", "cf:weight": "9"},
    "x": {"cf:children": "-1", "cf:weight": "3"},
}


@pytest.fixture(params=["local", "spark"])
def engine(request):
    """The options that choose it."""
    if request.param == "local":
        return []
    request.getfixturevalue("spark")
    return ["--engine", "spark", "--shards", "2"]


@pytest.fixture(params=["hbase", "accumulo"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["s3", "hdfs"])
def remote(request):
    return request.getfixturevalue(request.param)


def stepgraph(*arguments):
    return status_of([str(argument) for argument in arguments])


def column(rows, name):
    return {row: cells[name] for row, cells in rows.items() if name in cells}


def test_from_table_to_table(server, engine):
    table, marks = server.create(splits=["b", "n"]), server.create(splits=["d"])
    server.put(table, ROWS)
    server.put(marks, {"gone": {"stepgraph:is_root": "true", "cf:note": "kept"}})
    source = [server.url(table, "children=cf:children&columns=cf:weight"), "--null", "-1", *engine]
    assert stepgraph("mark-roots", *source, "-o", server.url(marks)) == 0
    assert server.rows(marks) == {"gone": {"cf:note": "kept"}} | {
        row: {"stepgraph:is_root": json.dumps(row in "ar")} for row in ROWS
    }
    assert stepgraph("roots", *source, "-o", server.url(table, "family=cf")) == 0
    assert stepgraph("max-path", *source, "-o", server.url(table, "family=out")) == 0
    rows = server.rows(table)
    assert column(rows, "cf:root") == {"a": "a", "c": "a", "m": "a", "r": "r", "x": "a"}
    assert column(rows, "cf:root#2") == {"m": "r", "x": "r"}
    assert column(rows, "out:total") == {"a": "1", "c": "6", "m": "11", "r": "9", "x": "14"}
    assert column(rows, "out:previous") == {"c": "a", "m": "r", "x": "m"}
    assert column(rows, "cf:children") == column(ROWS, "cf:children")


def test_generate_and_convert_to_a_table(server, shared, tmp_path):
    table = server.create(splits=["0003"])
    url, giraph = server.url(table, "children=cf:children"), shared / "giraph/hbase-graph.csv"
    assert stepgraph("generate", "chain", "--size", 3, "-o", url) == 0
    chain = sg.read(url).edges.cast(pl.String).rows()
    assert [each for each in column(server.rows(table), "cf:children").items() if each[1]] == chain
    assert len(chain) == 2
    assert stepgraph("convert", giraph, url, "--null", "-1") == 0
    assert stepgraph("mark-roots", url, "-o", server.url(table)) == 0
    marks = column(server.rows(table), "stepgraph:is_root")
    assert [row for row in marks if marks[row] == "true"] == ["0001", "0003"]


def test_labels_follow_a_node_table_everywhere(accumulo, engine, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    weights, result = accumulo.create(splits=["b"]), accumulo.create()
    accumulo.put(weights, {"a": {"cf:weight": "1"}}, label="A")
    accumulo.put(weights, {"c": {"cf:weight": "5"}}, label="B")
    Path("edges.csv").write_text("from,to\na,c\n")
    nodes = accumulo.url(weights, "columns=cf:weight")
    graph = sg.read("edges.csv", nodes, engine="spark" if engine else None)
    for place in ({"output": "out.csv"}, {"output": "-"}, {"checkpoint": "saved"}):
        with pytest.raises(sg.OutputError, match="--drop-labels"):
            sg.max_path(graph, **place)
    # This table comes from a second run, on a graph that the first one made.
    schedule = sg.max_path(graph, slack=True, output=accumulo.url(result))
    with pytest.raises(sg.OutputError, match="--drop-labels"):
        schedule.write("out.csv")
    assert column(accumulo.rows(result, auths=["A", "B"]), "stepgraph:total") == {
        "a": "1",
        "c": "6",
    }
    assert accumulo.rows(result, auths=["A"]) == accumulo.rows(result, auths=["B"]) == {}
    assert (os.listdir(), capfd.readouterr().out) == (["edges.csv"], "")
    command = ["max-path", "edges.csv", "--nodes", nodes, *engine, "-o", "-", "--drop-labels"]
    assert stepgraph(*command) == 0
    assert capfd.readouterr().out == "id,distance,total,previous\na,0,1,\nc,1,6,a\n"


def test_labelled_hbase_from_table_to_table(labelled_hbase, engine):
    server = labelled_hbase
    table, marks = server.create(splits=["b", "n"]), server.create(splits=["d"], versions=3)
    for row, label in {"a": "", "c": "A", "m": "A&B", "r": "C", "x": "B"}.items():
        server.put(table, {row: ROWS[row]}, label=label)
    server.put(marks, {"c": {"stepgraph:root": "old"}}, time=1000)
    server.put(marks, {"gone": {"stepgraph:root": "old"}}, label="A", time=1000)
    source = server.url(table, "children=cf:children&auths=A,B")
    assert stepgraph("roots", source, "--null", "-1", *engine, "-o", server.url(marks)) == 0
    for auths in [], ["A", "C"], ["B", "C"]:
        assert server.rows(marks, auths=auths) == {}
    for auths in ["A", "B"], None:
        assert server.rows(marks, auths=auths) == {
            row: {"stepgraph:root": "a", "stepgraph:depth": depth}
            for row, depth in {"a": "0", "c": "1", "m": "1", "x": "2"}.items()
        }


@pytest.fixture
def secret(labelled_hbase, tmp_path, monkeypatch):
    """The URL of a labelled graph, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    table = labelled_hbase.create()
    labelled_hbase.put(table, {"a": {"cf:children": "b"}}, label="A")
    return labelled_hbase.url(table, "children=cf:children&auths=A")


def test_every_way_out_needs_drop_labels(secret, labelled_hbase, spark, engine):
    graph = sg.read(secret, engine="spark" if engine else None)
    result, table = sg.mark_roots(graph), labelled_hbase.url(labelled_hbase.create())
    unlabelled = sg.mark_roots({"from": ["a"], "to": ["b"]})
    for attempt in (
        result.to_spark,
        lambda: result.write("out.csv", parts=2),
        lambda: result.plot("out.svg"),
        lambda: result.report("out.html"),
        lambda: sg.Result.of(result, about=unlabelled).write("out.csv"),
        lambda: sg.Result.of(unlabelled, about=result).report("out.html"),
        lambda: sg.mark_roots(result.graph.leaving("is_root"), output="out.csv"),
        lambda: sg.pagerank(graph, output=table, checkpoint="saved"),
        lambda: sg.pagerank(graph, output=table, keep_iterations=True),
        lambda: sg.pagerank(graph, output=table, plot="out.svg"),
        lambda: sg.pagerank(graph, output=table, report="out.html"),
    ):
        with pytest.raises(sg.OutputError, match="--drop-labels"):
            attempt()
    assert os.listdir() == []
    assert "is_root" in unlabelled._repr_html_()
    assert "is_root" not in result._repr_html_()
    assert list(map(tuple, result.to_spark(drop_labels=True).collect())) == [
        ("a", True),
        ("b", False),
    ]


def test_commands_put_labelled_data_in_a_file_only_on_request(secret, capfd):
    for command in (
        ["roots", secret, "-o", "roots.csv"],
        ["convert", secret, "edges.csv"],
        ["convert", secret, "graph.sg"],
    ):
        assert stepgraph(*command) == 1
        assert "--drop-labels" in capfd.readouterr().err
        assert not os.path.exists(command[-1])
        assert stepgraph(*command, "--drop-labels") == 0
    assert pl.read_csv("roots.csv").rows() == [("a", "a", 0), ("b", "a", 1)]
    assert sg.read("edges.csv").edges.rows() == sg.read("graph.sg").edges.rows() == [("a", "b")]


def test_a_job_keeps_its_labels_through_a_data_frame(secret, labelled_hbase):
    @sg.algorithm
    def leaves(graph, **options):
        return sg.mark_roots(sg.Graph(graph.edges, reverse=True), **options)

    table = labelled_hbase.create()
    result = leaves(secret, output=labelled_hbase.url(table))
    assert labelled_hbase.rows(table, auths=["B"]) == {}
    marks = column(labelled_hbase.rows(table, auths=["A"]), "stepgraph:is_root")
    assert marks == {"a": "false", "b": "true"}
    assert sg.mark_roots(result.graph).is_labelled


def test_a_labelled_stage_of_a_job_is_not_checkpointed(secret):
    @sg.algorithm
    def detour(graph, **options):
        return sg.pagerank(sg.read(secret), **options)

    with pytest.raises(sg.OutputError, match="--checkpoint cannot hold"):
        detour({"from": [1], "to": [2]}, checkpoint="saved", max_supersteps=1)
    assert os.listdir() == []


def test_convert_does_not_replace_the_columns_that_it_reads(hbase, capfd):
    table = hbase.create()
    hbase.put(table, ROWS)
    whole = hbase.url(table, "children=cf:children")
    assert stepgraph("convert", f"{whole}&start=m", whole) == 1
    assert "would replace the input" in capfd.readouterr().err
    assert stepgraph("roots", whole, "-o", hbase.url(table), "--parts", "2") == 1
    assert "--parts" in capfd.readouterr().err
    assert hbase.rows(table) == ROWS


def test_cells_that_several_shards_give(hbase, engine):
    class Kinds(Layout):
        writes = ("out",)

        def __init__(self, value):
            self.value = value

        def cells(self, record):
            yield Cell("kinds", "out", "seen", record.get(self.value, "yes"))

    table, where = hbase.create(), {"engine": "spark", "shards": 2} if engine else {}
    result = sg.mark_roots({"from": ["1", "1", "3"], "to": ["2", "3", "x"]}, **where)
    result.write(Table(hbase.url(table), Kinds(None)))
    assert hbase.rows(table) == {"kinds": {"out:seen": "yes"}}
    two_rows = sg.mark_roots({"from": [1], "to": [2]}, **where)
    with pytest.raises(sg.OutputError, match="'out:seen' is given two values"):
        two_rows.write(Table(hbase.url(table), Kinds("id")))


def test_one_shard_that_fails_leaves_the_table_partly_written(hbase, spark):
    table = hbase.create()
    result = sg.mark_roots({"from": [1], "to": [2**40]}, engine="spark", shards=2)
    with pytest.raises(sg.OutputError, match=r"is no int32.*partly written"):
        result.write(hbase.url(table, "binary=id:int32"))
    assert hbase.rows(table) == {"\0\0\0\1": {"stepgraph:is_root": "true"}}


def test_the_layout_in_the_manual(hbase, engine):
    manual = (Path(__file__).parents[1] / "docs/tables.md").read_text()
    table = hbase.create(splits=["2"])
    people = [{"name": "Ada", "reports": ["Bo"]}, {"name": "Bo", "reports": ["Cy"]}]
    hbase.put(table, {str(n): {"cf:json": json.dumps(each)} for n, each in enumerate(people, 1)})
    snippet = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    for theirs, ours in {
        "hbase://zk-host:2181/staff": hbase.url(table),
        "info:json": "cf:json",
        '"org"': '"out"',
        "sg.read(table)": "sg.read(table, engine='spark')" if engine else "sg.read(table)",
    }.items():
        assert theirs in snippet
        snippet = snippet.replace(theirs, ours)
    exec(snippet, {"__name__": "__main__"})
    assert hbase.rows(table)["head/Ada"] == {"out:Ada": "0", "out:Bo": "1", "out:Cy": "2"}


def test_a_checkpoint_moves_between_engines(remote, spark):
    """Spark reads, saves and writes on the server, and the local engine runs in between."""
    from stepgraph.stores.places import resolve

    files, path = resolve(remote)
    edges = pl.DataFrame({"from": [1, 1, 2, 3, 4], "to": [2, 3, 3, 4, 1]})
    files.pipe_file(f"{path}/edges.csv", edges.write_csv().encode())
    graph = sg.read(f"{remote}/edges.csv", engine="spark", shards=2)
    job = {"iterations": 3, "checkpoint": f"{remote}/saved"}
    assert sg.pagerank(graph, max_supersteps=1, **job).stopped == "capped"
    assert sg.pagerank(f"{remote}/edges.csv", max_supersteps=2, **job).stopped == "capped"
    rounds = []
    sg.pagerank(graph, output=f"{remote}/ranks.parquet", progress=rounds.append, **job)
    assert [each.superstep for each in rounds if each.superstep] == [3, 4]
    assert not files.glob(f"{path}/saved/*/*")
    success, *parts = sorted(files.find(f"{path}/ranks.parquet"))
    assert success.endswith("/_SUCCESS")
    ranks = pl.concat(pl.read_parquet(files.cat_file(part)) for part in parts)["rank"]
    assert ranks.to_list() == pytest.approx(
        sg.pagerank(edges, iterations=3).table["rank"].to_list()
    )
