import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepgraph.errors import InputError
from stepgraph.graph.adjacency import Adjacency
from stepgraph.graph.build import build
from stepgraph.graph.columns import Columns
from stepgraph.graph.ids import number

texts = st.builds(
    str.__add__, st.sampled_from(["", "a shared prefix/"]), st.text("ab\0é", max_size=16)
)


def assert_numbered(*columns):
    ids, numbers = number(columns)
    assert ids.series.to_list() == pl.concat(columns).unique().sort().to_list()
    for column, numbered in zip(columns, numbers, strict=True):
        assert ids.series.gather(numbered).equals(column)


@given(st.lists(texts, min_size=1), st.lists(texts, min_size=1))
def test_texts_are_numbered_in_byte_order(first, second):
    assert_numbered(pl.Series(first), pl.Series(second))


@pytest.mark.parametrize(
    "pattern", ["{}", "n{}", "https://example.org/items/{}/view", "{0}-{0}-{0}"]
)
def test_many_texts_in_many_chunks(pattern):
    values = [pattern.format(n) for n in np.random.default_rng(1).integers(0, 90_000, 200_000)]
    chunks = [pl.Series(values[start : start + 70_001]) for start in range(0, len(values), 70_001)]
    assert_numbered(pl.concat(chunks, rechunk=False)[3:], pl.Series(values[:5]))


@pytest.mark.parametrize(("low", "high"), [(5, 50), (-9000, 90_000), (-(2**63), 2**63 - 1)])
@pytest.mark.parametrize("rows", [10, 150_000])
def test_integers_dense_and_scattered(low, high, rows):
    assert_numbered(*map(pl.Series, np.random.default_rng(2).integers(low, high, (2, rows))))


def listed(adjacency):
    columns = [column.to_list() for column in adjacency.columns.values()]
    return list(
        zip(adjacency.sources().tolist(), adjacency.targets.tolist(), *columns, strict=True)
    )


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("names", [[], ["weight"], ["weight", "kind"]])
@pytest.mark.parametrize(("size", "edges"), [(1, 0), (4, 60), (3000, 200_000)])
def test_edges_come_in_one_order(size, edges, names, dtype):
    random = np.random.default_rng(3)
    sources, targets = random.integers(0, size, (2, edges))
    columns = {name: pl.Series(name, random.integers(0, 9, edges)) for name in names}
    rows = sorted(zip(sources.tolist(), targets.tolist(), *columns.values(), strict=True))
    out = Adjacency.from_edges(sources.astype(np.uint32), targets.astype(dtype), columns, size)
    assert listed(out) == rows
    assert listed(out.transposed(size)) == sorted((b, a, *rest) for a, b, *rest in rows)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 3))))
def test_undirected_adds_only_the_missing_reverses(rows):
    frame = pl.DataFrame(
        rows, dict.fromkeys(["source", "target", "weight"], pl.Int64), orient="row"
    )
    shard, _ = build(Columns(frame, declared=pl.Series(range(5)), undirected=True))
    pairs = {row[:2] for row in rows}
    expected = rows + [(b, a, weight) for a, b, weight in rows if (b, a) not in pairs]
    assert listed(shard.out) == sorted(expected)
    ends = sorted(row[:2] for row in expected)
    assert shard.symmetric == (ends == sorted(end[::-1] for end in ends))


def test_node_rows_may_repeat_only_if_they_agree():
    edges = pl.DataFrame({"source": ["a"], "target": ["c"]})
    nodes = pl.DataFrame({"id": ["b", "a", "b"], "weight": [2, 1, 2]})
    shard, profile = build(Columns(edges, nodes))
    assert (shard.nodes["weight"].to_list(), profile.unlisted) == ([1, 2, 0], 1)
    with pytest.raises(InputError, match="row 3: 'b' has weight 3 here, but 2 at nodes, row 1"):
        build(Columns(edges, nodes.with_columns(weight=pl.Series([2, 1, 3]))))
