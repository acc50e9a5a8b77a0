import gzip

import polars as pl
import pytest
from formats.graphs import edges, node_values, vertices

from stepgraph.errors import InputError
from stepgraph.formats import text

CLEAN = "source,target,weight\nRome,New York,1250.5\nNew York,Zürich,2\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        SEMICOLONS,
        SEMICOLONS.replace("1250", "1.250"),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("New York", '"New York"').replace(",", "   "),
        CLEAN.replace("New York", '"New York"').replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode("utf-16")),
        "Flights, March\n\n" + CLEAN,
        "Flights,,\n,,\n" + CLEAN,
        "# a comment\n" + CLEAN + "# another, longer\n",
        "#" + CLEAN,
        "# src,dst,weight\n" + CLEAN,
        CLEAN.replace("weight", '"Weight\n(km)"'),
        CLEAN.replace("source,target,weight", "From ID,TO,Weight (km)"),
        CLEAN.replace("\nNew", "\nsource,target,weight\nNew"),
        ",source,target,weight\n0,Rome,New York,1250.5\n1,New York,Zürich,2\n",
        "weight,child,parent\n1250.5,New York,Rome\n2,Zürich,New York\n",
        CLEAN.partition("\n")[2],
    ],
)
def test_a_file_reads_alike_however_it_was_saved(load, content):
    graph = load(content)
    assert edges(graph) == [("Rome", "New York", 1250.5), ("New York", "Zürich", 2)]
    assert len(vertices(graph)) == 3


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# comment\nu x#A\nu x#B\ny#1 z\n", [("u", "x#A"), ("u", "x#B"), ("y#1", "z")]),
        ("New York\tBoston\nBoston\tRome\n", [("New York", "Boston"), ("Boston", "Rome")]),
        ('from,to\n"Paris, TX",Rome\n', [("Paris, TX", "Rome")]),
        ('from,to\n5" pipe,6" pipe\nx,5" pipe\n', [('5" pipe', '6" pipe'), ("x", '5" pipe')]),
        ('from,to\n"two\nlines",b\n', [("two\nlines", "b")]),
        ("1 2 0,5\n2\t3 1,5\n", [(1, 2, 0.5), (2, 3, 1.5)]),
        ("1, 2\n2, 3\n", [(1, 2), (2, 3)]),
        ("5,10,1.0\n", [(5, 10, 1.0)]),
        ("0001,0002\n", [("0001", "0002")]),
        ("from,to\n7,007\n", [("7", "007")]),
        ("from,to\nNA,null\n", [("NA", "null")]),
        ("from,to\n#a,#b\n", [("#a", "#b")]),
        ("#a,b\nb,c\n", [("#a", "b"), ("b", "c")]),
        ("1,2\n#N/A,3\n4,5\n", [("1", "2"), ("#N/A", "3"), ("4", "5")]),
        ("1 2\n#2 3\n3 4\n", [(1, 2), (3, 4)]),
        ("% directed\n1\t 2\n  3 4 \n", [(1, 2), (3, 4)]),
        ("a,b\nb,c\nfrom,to\n", [("a", "b"), ("b", "c"), ("from", "to")]),
        ("x^,b\nb,c\n", [("x^", "b"), ("b", "c")]),
        ("a,source\nsource,target\n", [("a", "source"), ("source", "target")]),
        (f"from,to\n{-(2**63)},{2**63 - 1}\n", [(-(2**63), 2**63 - 1)]),
        (f"from,to\n1,{2**63}\n", [("1", str(2**63))]),
        ("child,parent\n1,\n2,1.0\n", [(1, 2)]),
        ("source,target\n", []),
    ],
)
def test_ids_are_kept_as_typed(load, content, expected):
    assert edges(load(content)) == expected


@pytest.mark.parametrize("odd", ["007", "+7", "-0", "-07", "7.0", "1e3", "x"])
@pytest.mark.parametrize("line", ["{},1", "1,{}"])
def test_one_late_odd_id_makes_all_ids_text(load, odd, line):
    graph = load("1,2\n" * 20_000 + line.format(odd))
    assert vertices(graph) == {"1", "2", odd}
    assert graph.edges.height == 20_001


def test_a_late_text_id_or_fraction_after_a_million_lines(load):
    graph = load("10,20,3\n" * 1_000_000 + "x,20,2.5\n")
    assert graph.edges.height == 1_000_001
    assert graph.edges[[0, -1]].rows() == [("10", "20", 3.0), ("x", "20", 2.5)]


def test_a_late_id_may_need_64_bits(load):
    assert edges(load("1,2\n" * 20_000 + f"1,{2**40}\n"))[-1] == (1, 2**40)


def test_a_row_with_one_end_declares_a_vertex(load):
    graph = load("child\tparent\tweight\ntop\t\t\nlow\ttop\t2\nlone\t-1\t\n", null="-1")
    assert edges(graph) == [("top", "low", 2)]
    assert vertices(graph) == {"top", "low", "lone"}


def test_a_placeholder_does_not_make_ids_text(load):
    assert edges(load("child,parent\n1,NULL\n2,1\n", null="NULL")) == [(1, 2)]


def test_other_columns_are_typed_over_the_whole_file(load, small_blocks):
    rows = "1,2,3,1.50,TRUE,007,1.50\n" * 20 + "2,3,,2,false,8,soft\n"
    graph = load("src,dst,n,x,ok,zip,mixed\n" + rows)
    assert graph.edges.dtypes[2:] == [pl.Int64, pl.Float64, pl.Boolean, pl.String, pl.String]
    assert graph.edges.row(0)[2:] == (3, 1.5, True, "007", "1.50")
    assert graph.edges.row(-1)[2:] == (None, 2.0, False, "8", "soft")


def test_no_block_ends_inside_quotes(load, small_blocks):
    graph = load("from,to,note\n" + '1,2,"one\n# two\n3,4,three"\n' * 30)
    assert graph.edges.rows() == [(1, 2, "one\n# two\n3,4,three")] * 30
    assert graph.locate_edge(29).endswith("line 89")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("employee,manager\na,b\n", {"from_column": "Manager"}, [("b", "a")]),
        (
            "a,b,c\n1,2,3\n",
            {"from_column": "c", "to_column": "a", "weight_column": "b"},
            [(3, 1, 2)],
        ),
        ("1,2,3,4\n1,6,7,8\n", {"from_column": "4", "to_column": "1"}, [(4, 1), (8, 1)]),
        ("from,to,weight,cost\na,b,1,9\n", {"weight_column": "cost"}, [("a", "b", 9)]),
        ("from,to\na,b\n", {"header": False}, [("from", "to"), ("a", "b")]),
        ("from,to\na,b\n", {"reverse": True}, [("b", "a")]),
    ],
)
def test_options_settle_the_roles(load, content, options, expected):
    assert edges(load(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n# nothing\n", "is empty"),
        ("employee,manager\nAnn,Bob\nBob,Cy\n", "'employee', 'manager'.*--from-column"),
        ("src,dst,parent,child\n1,2,3,4\n", "--from-column"),
        ("a,b,1\nb,c,NaN\n", "line 2: the weight 'nan'"),
        ("from,to,weight\n\n# note\n1,2,\n", "line 4: the weight is blank"),
        ("from,to,weight\n1,2,inf\n", "line 2: the weight 'inf'"),
        ("from,to,weight\n1,2,3 km\n", "line 2: the weight '3 km'"),
        (f"from,to,weight\n1,2,{2**63}\n", "line 2: the weight"),
        ('from,to,weight\n1,2,"1,200"\n', "line 2: .*two ways"),
        ("from;to;weight\n1;2;5\n2;3;1.200\n", "line 3: .*two ways"),
        ("from,to,weight\n1,2,3\n,,4\n", "line 3: both ends are blank"),
        ("from,to\n1,2\n3,4,5\n", "line 3: expected 2 fields but found 3"),
        ("from,to\n1,2\n3\n", "line 3: expected 2 fields but found 1"),
        ('from,to\n1,2\n"3,4\n', "line 3: .*quote"),
        ("from,to,weight\na,b,1\nb,c,2\nTotal,,3\n", "line 4: this row is the sum"),
        (b"from,to\na,b\nZ\xfcrich,b\n", "line 3: this is not UTF-8"),
        ("from,to,weight\n1,2,\x1b[2J\n", r"'\\x1b\[2J'"),
    ],
)
def test_bad_input_is_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content, "graph.csv")


def test_an_unknown_weight_column_is_refused(load):
    with pytest.raises(InputError, match="--weight-column 'cost' is not a column"):
        load("from,to\n1,2\n", weight_column="cost")


def test_an_overlong_line_is_refused(load, small_blocks, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1 << 10)
    with pytest.raises(InputError, match="line 3: the line is longer than the limit"):
        load("from,to\n1,2\n3," + "x" * 5000)


@pytest.mark.parametrize("lists", ["B;C", '"B, C"', "B|C", "B C", "\"['B', 'C']\""])
def test_a_task_table(load, lists):
    graph = load(f"Task,Duration,Predecessors\nA,2\nB,3,A\nC,1,A\n\nD,1,{lists}\n")
    assert edges(graph) == [("A", "B"), ("A", "C"), ("B", "D"), ("C", "D")]
    assert node_values(graph) == node_values(graph, "Duration") == {"A": 2, "B": 3, "C": 1, "D": 1}
    assert graph.closed
    assert graph.locate_edge(3).endswith("graph.txt, line 6")
    assert graph.locate_node(2).endswith("graph.txt, line 4")


def test_task_names_may_hold_the_marks_that_separate(load):
    graph = load('task,predecessors\n"Dig, deep",\nPour it,"Dig, deep"\nEnd,"Dig, deep;Pour it"\n')
    assert edges(graph) == [("Dig, deep", "Pour it"), ("Dig, deep", "End"), ("Pour it", "End")]
    assert edges(load("task,predecessors\nDig it,\nPour,Dig it\n")) == [("Dig it", "Pour")]


def test_lists_of_children_and_single_parents(load):
    assert edges(load("id,children\n1,2;3\n")) == [(1, 2), (1, 3)]
    graph = load("id,parent_id\na,x y\n")
    assert edges(graph) == [("x y", "a")]
    assert not graph.closed


@pytest.mark.parametrize(
    "nodes", ["id,weight\n1,5\n2,6\n", "1\t5\n2\t6\n", "Node;Duration\n1;5\n2;6"]
)
def test_a_node_table(load, nodes):
    assert node_values(load("1,2\n", nodes=nodes)) == {1: 5, 2: 6}


def test_a_text_id_among_the_nodes_makes_the_edges_text(load):
    graph = load("1,2\n", nodes="id,label\n1,red\nx,\n")
    assert edges(graph) == [("1", "2")]
    assert node_values(graph, "label") == {"1": "red", "x": None}


def test_a_node_table_adds_columns_to_a_task_table(load):
    graph = load("id,weight,parents\na,1,\nb,2,a\n", nodes="id,label\nb,red\nc,blue\n")
    assert set(graph.nodes.rows()) == {("a", 1, None), ("b", 2, "red"), ("c", 0, "blue")}
    assert graph.locate_node(3).endswith("nodes.csv, line 3")


def test_node_tables_of_ids_alone_and_of_giraphs_distances(load):
    assert load("1,2\n", nodes="id\nNew York\nRome\n").nodes.rows() == [("New York",), ("Rome",)]
    distances = load("1,2\n", nodes="1\t0.5\n2\tInfinity\n").nodes
    assert distances.to_dicts() == [{"id": 1, "value": 0.5}, {"id": 2, "value": float("inf")}]


@pytest.mark.parametrize("line", ["1" * 300_000 + "x,2,y", "graph" + " " * 300_000 + "x"], ids=len)
def test_a_long_odd_line_is_refused_in_linear_time(load, line):
    with pytest.raises(InputError, match="line 1"):
        load(line)


def test_files_from_windows_joined_end_to_end(load):
    assert edges(load("\ufeffsource,target\r\n1,2\r\n" * 2)) == [(1, 2), (1, 2)]


def test_an_integer_weight_is_never_rounded(load):
    with pytest.raises(InputError, match="line 2: the weight '9999"):
        load(f"1,2,1\n3,4,{'9' * 20}\n")
