import polars as pl
import pytest

from stepgraph.errors import InputError, OutputError
from stepgraph.stores import tables

pytestmark = pytest.mark.servers

RESULT = pl.DataFrame({"id": ["a", "b"], "x": [1, 2]})
STORED = {"a": {"out:x": "1"}, "b": {"out:x": "2"}}


def secret_graph(server):
    table = server.create(splits=["b"])
    for row, label in ("a", ""), ("b", "A"), ("c", '"top secret"'), ("d", "B|C"):
        server.put(table, {row: {"cf:z": ""}}, label=label)
    return table


def test_a_result_needs_every_label_that_was_read(labelled, read):
    table = secret_graph(labelled)
    graph = read(labelled.url(table, "edges=cf&auths=A,top%20secret"))
    assert graph.edges["source"].to_list() == ["a", "b", "c"]
    assert graph.labels == {"A", '"top secret"'}
    tables.write_table(RESULT, labelled.url(table, "family=out"), labels=graph.labels)
    for auths, visible in (
        ([], False),
        (["A"], False),
        (["top secret"], False),
        (["A", "top secret"], True),
    ):
        assert ("out:x" in labelled.rows(table, auths=auths)["a"]) == visible


def test_empty_authorizations_read_unlabelled_cells_alone(labelled, read):
    graph = read(labelled.url(secret_graph(labelled), "edges=cf&auths="))
    assert (graph.edges.rows(), graph.labels) == ([("a", "z")], frozenset())


def test_accumulo_reads_all_that_the_user_may_by_default(accumulo, read):
    url = accumulo.url(secret_graph(accumulo), "edges=cf")
    graph = read(url)
    assert (graph.edges.height, graph.labels) == (4, {"A", '"top secret"', "B|C"})
    with pytest.raises(InputError, match="does not hold the authorization 'Z'"):
        read(f"{url}&auths=A,Z")
    with pytest.raises(OutputError, match="lacks the authorizations"):
        tables.check_output(url, frozenset({"Z"}))


def test_hbase_reads_no_label_unawares(labelled_hbase, read):
    with pytest.raises(InputError, match="add auths="):
        read(labelled_hbase.url(secret_graph(labelled_hbase), "edges=cf"))


@pytest.mark.parametrize("versions", [1, 3])
def test_a_stricter_result_replaces_every_looser_copy(labelled, versions):
    table = labelled.create(versions=versions)
    url = labelled.url(table, "family=out")
    vanishing = pl.concat([RESULT, pl.DataFrame({"id": "c", "x": 3})])
    tables.write_table(vanishing, url)
    tables.write_table(vanishing, url, labels=frozenset({"A"}))
    assert labelled.rows(table, auths=[]) == {}
    tables.write_table(RESULT, url, labels=frozenset({"A", "B|C"}))
    for auths in [], ["A"], ["B", "C"]:
        assert labelled.rows(table, auths=auths) == {}
    assert labelled.rows(table, auths=["A", "C"]) == labelled.rows(table) == STORED


def test_hbase_says_so_when_it_cannot_guess_a_stale_label(labelled_hbase):
    table = labelled_hbase.create()
    labelled_hbase.put(table, {"gone": {"out:x": "0"}}, label="B", time=1000)
    with pytest.raises(OutputError, match="name their labels in auths="):
        tables.write_table(RESULT, labelled_hbase.url(table, "family=out"))
    tables.write_table(RESULT, labelled_hbase.url(table, "family=out&auths=B"))
    assert labelled_hbase.rows(table) == STORED


def test_a_server_without_labels_takes_labelled_data_only_on_request(hbase):
    table, labels = hbase.create(), frozenset({"A"})
    url = hbase.url(table, "family=out")
    with pytest.raises(OutputError, match="--drop-labels"):
        tables.write_table(RESULT, url, labels=labels)
    assert hbase.rows(table) == {}
    tables.write_table(RESULT, url, labels=labels, drop_labels=True)
    assert hbase.rows(table) == STORED


def test_a_copy_from_one_store_to_the_other_keeps_its_labels(accumulo, labelled_hbase, read):
    graph = read(accumulo.url(secret_graph(accumulo), "edges=cf&auths=A"))
    table = labelled_hbase.create()
    tables.write_graph(graph, labelled_hbase.url(table, "children=cf:c"), drop_labels=True)
    assert labelled_hbase.rows(table, auths=["B"]) == {}
    assert labelled_hbase.rows(table, auths=["A"])["b"] == {"cf:c": "z"}
