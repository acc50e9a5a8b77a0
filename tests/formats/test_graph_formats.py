import io
import json
import zipfile

import networkx as nx
import openpyxl
import polars as pl
import pytest
from formats.graphs import edges, node_values, vertices

from stepgraph.errors import InputError
from stepgraph.formats import dot
from stepgraph.stores.writing import write_graph, write_table

BANNER = "%%MatrixMarket matrix coordinate"
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'


@pytest.mark.parametrize(
    "content",
    ["21\n10 13\n45 21 32\n", "  21\r\n 10  13\r\n\r\n45\t21 032", "21,,\n10,13,\n45,21,32\n"],
)
def test_a_triangle(load, content):
    graph = load(content)
    assert edges(graph) == [(1, 2), (1, 3), (2, 4), (2, 5), (3, 5), (3, 6)]
    assert list(node_values(graph).values()) == [21, 10, 13, 45, 21, 32]


def test_a_triangle_in_many_blocks(load, small_blocks):
    graph = load("".join("7 " * length + "\n" for length in range(1, 30)))
    number = lambda row, place: row * (row + 1) // 2 + place + 1  # noqa: E731
    assert edges(graph) == [
        (number(row, place), number(row + 1, place + step))
        for row in range(28)
        for place in range(row + 1)
        for step in (0, 1)
    ]


@pytest.mark.parametrize(
    ("content", "format", "expected", "ids"),
    [
        ("1 2 3 4\n# note\n2\t3\n9\n", None, [(1, 2), (1, 3), (1, 4), (2, 3)], {1, 2, 3, 4, 9}),
        ("1\t2,3\n2\t3\n4\t\n", None, [(1, 2), (1, 3), (2, 3)], {1, 2, 3, 4}),
        ("1 2:1.5 3:2\n4\n", None, [(1, 2, 1.5), (1, 3, 2.0)], {1, 2, 3, 4}),
        ("a 07 b\n", "adjacency", [("a", "07"), ("a", "b")], {"a", "b", "07"}),
        ("1 0.5 2 7 3 8\n4 1.5\n", None, [(1, 2, 7), (1, 3, 8)], {1, 2, 3, 4}),
        ("[1, 0, [[2,1], [3,3]]]\n[4,0,[]]", None, [(1, 2, 1), (1, 3, 3)], {1, 2, 3, 4}),
        ('["a,]",0,[["\\"b",1]]]\n', "giraph-json", [("a,]", '"b', 1)], {"a,]", '"b'}),
        ("1\t5|2,3,|0|GRAY|\n4\t0||0|WHITE|\n", None, [(1, 2), (1, 3)], {1, 2, 3, 4}),
        ("1 5|2,|0|GRAY|\n", None, [(1, 2)], {1, 2}),
        ("1\t0.5\n2\t1\n", "id-value", [], {1, 2}),
        (f"{BANNER} real general\n% note\n3 3 1\n1 2 0\n", None, [(1, 2, 0)], {1, 2, 3}),
        ("c note\np sp 3 1\na 1 2 5\n", None, [(1, 2, 5)], {1, 2, 3}),
        ("p edge 3 1\ne 1 2\n", None, [(1, 2)], {1, 2, 3}),
        ('{"from":1,"to":2}\n\n{"to":"x","from":2}\n', None, [("1", "2"), ("2", "x")], {*"12x"}),
        ('{"id":1}\n{"id":2,"parents":[1]}\n', None, [(1, 2)], {1, 2}),
    ],
)
def test_small_files(load, content, format, expected, ids):
    graph = load(content, format=format)
    assert edges(graph) == expected
    assert vertices(graph) == ids


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n2 3\n4 5 6\n7 8 9\n", "line 4: each row of a triangle"),
        ("1\n2 3\n4 5 6\n7 8 x 9\n", "line 4: the weight 'x'"),
        ("1 2 5\n2 3\n", "--format csv or --format adjacency"),
        ("1 0 2 7\n2 0\n", "--format adjacency or --format giraph-adjacency"),
        ("1 2:1 3:1\n" + "2 3:1\n" * 600 + "3 4\n", "line 602: expected an id and then pairs"),
        ("[1,0,[[2,1]]]\n[2,0,[[3]]]\n", "line 2: expected \\[id,value"),
        ("[1,0,[[2,1]]]\n\n[2,0,[[3,1],[4,null]]]\n", "line 3: the weight"),
        ("1\t5|2,|0|GRAY|\n2\t5|3,|0|", "line 2: expected ID<TAB>WEIGHT"),
        ("1\t5|2,|0|GREEN|\n", "line 1: .*a color of"),
        ("1\t5|2,|far|GRAY|\n", "line 1: the distance 'far'"),
        (f"{BANNER} pattern general\n{10**12} {10**12} 0\n", "line 2: .* the limit is"),
        (f"{BANNER} pattern general\n3 3 2\n1 2\n", "declares 2 entries but there are 1"),
        (f"{BANNER} pattern general\n3 3 1\n1 4\n", "line 3: '4' is not a vertex"),
        (f"{BANNER} pattern general\n3 4 1\n1 2\n", "line 2: .*square"),
        (f"{BANNER} complex general\n", "line 1: expected"),
        (f"p sp {10**12} 0\n", "line 1: .* the limit is"),
        ("p sp 2 1\nn 1 s\na 1 2 3\n", "line 2: expected a line that starts with 'a'"),
        ('{"from":1,"to":2}\n{"from":1,"to"\n', "line 2: expected one whole JSON object"),
        ('{"from":1,"to":2.5}\n', "line 1: the id '2.5'"),
        ('{"from":1,"to":2}\n{"x":' + "[" * 10**5 + "]" * 10**5 + "}", "line 2: .* the limit"),
        ("digraph {\n a -> ;\n}", "line 2: expected an id but found ';'"),
        ("digraph {\n a -> b", "line 2: .* the end of the file"),
        ("digraph " + "{" * 5000, "nested deeper"),
        (GRAPHML.format("<graph>\n<edge source='a'/></graph>"), "line 2: .*'target'"),
        (GRAPHML.format("<graph>"), "not well-formed"),
        (GRAPHML.format("<a>" * 5000), "nested deeper"),
        ('<!DOCTYPE g [<!ENTITY a "aa">]><graphml/>', "entities may not"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not in a format"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_input_is_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_json_keys_and_types_that_come_late(load):
    graph = load('{"from":1,"to":2,"weight":1}\n' * 200 + '{"from":1,"to":2,"weight":1,"x":true}\n')
    assert graph.edges["x"][-1] is True
    graph = load('{"from":1,"to":2,"weight":1}\n' * 200 + '{"from":1,"to":2,"weight":2.5}\n')
    assert graph.edges["weight"][-1] == 2.5


def test_a_symmetric_matrix_is_undirected(load):
    assert load(f"{BANNER} pattern symmetric\n2 2 1\n2 1\n").undirected


def test_hadoop_state_is_node_columns(load):
    graph = load("1\t2,3|0|GRAY|source\n2\t|Integer.MAX_VALUE|WHITE\n3\t1|4|BLACK|1,2\n")
    assert graph.nodes.columns == ["id", "distance", "color", "path"]
    assert graph.nodes.rows() == [
        (1, 0, "GRAY", "source"),
        (2, None, "WHITE", None),
        (3, 4, "BLACK", "1,2"),
    ]


def test_the_dot_language(load):
    graph = load(
        r"""/* before */ strict DiGraph "a name" {
        rankdir = LR; node [color=red]
        a:port:n -> b -> {c; "d \"e\""} [weight=2]  // a chain
        subgraph cluster { node [color=blue]; edge [weight=7]; f -> <<b>g</b>> }
        a -> b [weight=3]
        "lo" + "ne"; c -> a
        }"""
    )
    assert edges(graph) == [
        ("a", "b", 3),
        ("b", "c", 2),
        ("b", 'd "e"', 2),
        ("f", "<b>g</b>", 7),
        ("c", "a", 1),
    ]
    colors = node_values(graph, "color")
    assert (colors["f"], colors["lone"]) == ("blue", "red")
    assert load("graph { 1 -- 2 }").undirected


def test_graphml_as_networkx_writes_it(load):
    original = nx.Graph([(1, 2, {"weight": 0.5}), (2, 3, {"weight": 2.0})])
    original.add_node(4, label="<&>")
    graph = load("\n".join(nx.generate_graphml(original)))
    assert edges(graph) == [(1, 2, 0.5), (2, 3, 2.0)]
    assert node_values(graph, "label") == {4: "<&>"}
    assert graph.undirected


def test_graphml_defaults_and_mixed_directions(load):
    key = '<key id="w" for="edge" attr.name="weight"><default>4</default></key>'
    body = """<graph edgedefault="directed"><edge source="a" target="b"/>
        <edge source="b" target="c" directed="false"><data key="w">1</data></edge></graph>"""
    assert edges(load(GRAPHML.format(key + body))) == [("a", "b", 4), ("b", "c", 1), ("c", "b", 1)]


def test_a_workbook_with_a_cover_sheet_and_a_title(load):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Plan")
    rows = [
        ["Our plan"],
        [],
        ["Task", "Duration", "Predecessors"],
        [1, 0.1],
        [2.0, 3, 1],
        [3, 1, "1;2"],
    ]
    for row in rows:
        sheet.append([None, *row])
    workbook.save(stream)
    graph = load(stream.getvalue(), "plan.xlsx")
    assert edges(graph) == [(1, 2), (1, 3), (2, 3)]
    assert node_values(graph) == {1: 0.1, 2: 3, 3: 1}
    assert graph.locate_edge(2).endswith("sheet 'Plan', row 6")


def test_text_in_a_workbook_stays_text(tmp_path):
    ids = ["=1+1", "http://example.org", "007"]
    write_table(pl.DataFrame({"id": ids, "big": [2**62, 1, None]}), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(id, "s") for id in ids]
    assert [cell.value for cell in sheet["B"]] == ["big", str(2**62), 1, None]
    assert b"hyperlink" not in zipfile.ZipFile(tmp_path / "out.xlsx").read(
        "xl/worksheets/sheet1.xml"
    )


def test_nested_columns_fit_every_table_format(tmp_path):
    table = pl.DataFrame({"id": [1, 2], "path": [["a", "b"], None], "best": [{"x": 1}, None]})
    for name in ("csv", "parquet", "jsonl", "xlsx", "id-value"):
        write_table([table[:1], table[1:]], tmp_path / name, format=name)
    assert (tmp_path / "csv").read_text() == 'id,path,best\n1,a;b,"{""x"":1}"\n2,,\n'
    assert (tmp_path / "id-value").read_text() == '1\ta;b\t{"x":1}\n2\t\t\n'
    assert pl.read_parquet(tmp_path / "parquet").equals(table)
    assert list(map(json.loads, (tmp_path / "jsonl").read_text().splitlines())) == table.to_dicts()
    sheet = openpyxl.load_workbook(io.BytesIO((tmp_path / "xlsx").read_bytes())).active
    assert list(sheet.values)[1] == (1, "a;b", '{"x":1}')


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 2 3 # a note\n2 3 #\n", [(1, 2), (1, 3), (2, 3)]),
        ("a #tag x#1\n", [("a", "#tag"), ("a", "x#1")]),
        ("1\t2,3\n2\t3, 4\n", [(1, 2), (1, 3), (2, 3), (2, 4)]),
        ("a\tb,c\nb\n", [("a", "b"), ("a", "c")]),
    ],
)
def test_notes_and_commas_in_adjacency_lists(load, content, expected):
    assert edges(load(content, "g.adj")) == expected


def test_dimacs_after_long_comments(load):
    assert edges(load("c x\n" * 50_000 + "p sp 5 1\na 1 2 3\n", "g.gr")) == [(1, 2, 3)]


GROUP = "{" + " ".join(map(str, range(30))) + "}"


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("g.adj", 'a b\n"New York" b\n', "line 2: this format has no quotes"),
        ("g.xml", '<?xml version="1.0"?>\n<gexf><graph/></gexf>', "line 2: this is 'gexf' XML"),
        ("g.txt", '["a",0,[]]\n["\\ud800",0,[]]', "line 2: expected"),
        ("g.jsonl", '{"from":1,"to":2}\n\n{"from":true,"to":2}\n{"from":1,"to":2}', "line 3: this"),
        ("g.jsonl", "".join(f'{{"from":1,"to":2,"k{n}":1}}\n' for n in range(1100)), "line 999: "),
        ("g.dot", "digraph {" + "".join(f"a [k{n}=1]\n" for n in range(1100)) + "}", "of 1,000"),
        ("g.dot", f"digraph {{ {GROUP} -> {GROUP}\n{GROUP} -> {GROUP} }}", "line 2: arrows"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_rightly_is_refused(load, monkeypatch, name, content, problem):
    monkeypatch.setattr(dot, "MAX_IMPLIED_EDGES", 1000)
    with pytest.raises(InputError, match=problem):
        load(content, name)


def test_giraph_json_with_escapes(load):
    ids = ["é\\/", "\U0001f600"]
    assert edges(load(json.dumps([ids[0], 0, [[ids[1], 1]]]))) == [(*ids, 1)]


def test_a_weight_is_written_once_whatever_it_was_called(load, tmp_path):
    write_graph(load("Source,Target,Weight\na,b,2\n"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "source,target,weight\na,b,2\n"


def workbook(rows, merged=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(stream)
    return stream.getvalue()


def test_merged_cells_notes_and_repeated_headers_in_a_workbook(load):
    header = ["parent", "child"]
    rows = [["Plan of work"], header, ["a", "b"], [None, "c"], ["# so far"], header, [None, "d"]]
    graph = load(workbook(rows, ["A1:B1", "A3:A4"]), "g.xlsx")
    assert (edges(graph), vertices(graph)) == ([("a", "b"), ("a", "c")], set("abcd"))


def test_a_formula_with_no_saved_value_is_not_a_blank(load):
    with pytest.raises(InputError, match="row 3: the formula in column B"):
        load(workbook([["task", "predecessors"], ["a"], ["b", "=A2"]]), "g.xlsx")


def test_an_edge_list_of_networkx_with_no_weights(load):
    assert edges(load("1 2 {}\r\n2 3 {}\r\n")) == [(1, 2), (2, 3)]
    with pytest.raises(InputError, match="line 2: expected two ids"):
        load("1 2 {}\n2 3 {'colour': 'red'}\n")
