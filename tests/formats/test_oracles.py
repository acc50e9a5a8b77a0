"""Files that other libraries write are read as those libraries read them."""

import csv
import io
import random

import networkx as nx
import pytest
import scipy
from formats.graphs import edges, vertices

pytestmark = pytest.mark.parametrize("seed", range(8))


@pytest.mark.parametrize("separator", ",;\t|")
def test_the_csv_module(load, seed, separator):
    chance, stream = random.Random(seed), io.StringIO()

    def id():
        return "".join(["v", *chance.choices("a7é ,;|\t\"'#\n", k=chance.randrange(4)), "x"])

    rows = [(id(), id(), chance.randint(-9, 9)) for _ in range(20)]
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    writer = csv.writer(stream, delimiter=separator, quoting=quoting)
    writer.writerows([("source", "target", "weight"), *rows])
    assert edges(load(stream.getvalue(), "g.csv")) == rows


@pytest.mark.parametrize("field", ["real", "integer", "pattern"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_scipys_matrix_market(load, seed, field, symmetry):
    matrix, stream = scipy.sparse.random_array((9, 9), density=0.3, rng=seed) * 1000, io.BytesIO()
    matrix = (matrix + matrix.T if symmetry == "symmetric" else matrix).astype(
        int if field == "integer" else float
    )
    scipy.io.mmwrite(stream, matrix, "a comment", field, symmetry=symmetry)
    expected = scipy.io.mmread(io.BytesIO(stream.getvalue()), spmatrix=False)
    entries = zip(expected.row + 1, expected.col + 1, expected.data, strict=True)
    graph = load(stream.getvalue())
    found = set(edges(graph))
    found |= {(target, source, *rest) for source, target, *rest in found if graph.undirected}
    assert found == {entry[: 2 if field == "pattern" else 3] for entry in entries}
    assert vertices(graph) == set(range(1, 10))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.graphml", nx.write_graphml),
        ("g.adjlist", nx.write_adjlist),
        ("g.edgelist", nx.write_weighted_edgelist),
        ("g.edgelist", nx.write_edgelist),
    ],
)
def test_networkx(load, seed, name, write):
    chance, stream = random.Random(seed), io.BytesIO()
    expected = nx.gnm_random_graph(12, 15, seed, directed=True)
    expected = nx.relabel_nodes(expected, "é&{}".format if seed % 2 else int)
    for _, _, data in expected.edges(data=True):
        data["weight"] = chance.uniform(-1, 1) * 10 ** chance.randint(-9, 20)
    write(expected, stream)
    graph, width = load(stream.getvalue(), name), 2 if name == "g.adjlist" else 3
    assert edges(graph) == [edge[:width] for edge in expected.edges(data="weight")]
    assert name == "g.edgelist" or vertices(graph) == set(expected)
