"""Small graphs for tests, and the ways to run on them."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

import stepgraph as sg

EDGES = [("a", "b", 1), ("a", "c", 5), ("b", "c", 2), ("c", "d", 1), ("a", "c", 4), ("e", "a", 7)]
SETTINGS = [{"engine": "debug"}, {}, {"shards": 3}]


def graph(edges, nodes=None, **options):
    """From `(source, target[, weight])` rows, and a dict of vertex weights or of node columns."""
    names = ["source", "target", "weight"][: len(edges[0]) if len(edges) else 2]
    frame = pl.DataFrame(list(edges), names, orient="row", strict=False)
    if not len(edges):
        frame = frame.cast(pl.Int64)
    if nodes is not None and "id" not in nodes:
        nodes = {"id": list(nodes), "weight": list(nodes.values())}
    return sg.Graph(frame, nodes and pl.DataFrame(nodes, strict=False), **options)


def with_vertices(size, edges, **options):
    return graph(edges, {"id": list(range(size))}, **options)


@st.composite
def digraphs(draw, weights=None, most=9):
    """A number of vertices, and edges among them that may loop and repeat."""
    size = draw(st.integers(1, most))
    ends = [st.integers(0, size - 1)] * 2
    return size, draw(
        st.lists(st.tuples(*ends, *[weights] * (weights is not None)), max_size=2 * most)
    )


@st.composite
def dags(draw, weights=None):
    size, edges = draw(digraphs(weights, most=7))
    names = draw(st.permutations(range(size)))
    return size, [(names[min(a, b)], names[max(a, b)], *rest) for a, b, *rest in edges if a != b]


def skewed(size, edges, seed=0, acyclic=False):
    """A random graph with a few hubs, large enough to need every thread and kind of delivery."""
    random = np.random.default_rng(seed)
    sources = (size * random.random(edges) ** 3).astype(int)
    targets = random.integers(0, size, edges)
    if acyclic:
        sources, targets = sources[sources % 3 < targets % 3], targets[sources % 3 < targets % 3]
    weights = random.integers(0, 20, len(sources))
    return list(zip(sources.tolist(), targets.tolist(), weights.tolist(), strict=True))


def values(result, name):
    return result.table[name].to_list()
