"""Graphs of known shapes, the same for the same size and seed."""

from collections.abc import Callable

import numpy as np
import polars as pl

from stepgraph.errors import InputError
from stepgraph.graph.columns import Columns
from stepgraph.native import Span
from stepgraph.native.memory import require

Random = np.random.Generator


def _edges(sources: Span, targets: Span, **columns: Span) -> pl.DataFrame:
    return pl.DataFrame({"source": sources, "target": targets, **columns})


def _shuffled(random: Random, size: int, sources: Span, targets: Span) -> tuple[Span, Span]:
    """The same edges under other names and in another order."""
    names, rows = random.permutation(size).astype(np.int32), random.permutation(len(sources))
    return names[sources[rows]], names[targets[rows]]


def _weights(random: Random, count: int) -> Span:
    return random.integers(1, 100, count, dtype=np.int32)


def triangle(random: Random, rows: int, _: int | None) -> Columns:
    """Weighted vertices, numbered from 1 row by row, each above two others."""
    size = rows * (rows + 1) // 2
    require(40 * size)
    ids = np.arange(1, size + 1, dtype=np.int32)
    parents = ids[: size - rows]
    left = parents + np.repeat(np.arange(1, rows, dtype=np.int32), np.arange(1, rows))
    edges = _edges(np.repeat(parents, 2), np.column_stack([left, left + 1]).ravel())
    return Columns(edges, pl.DataFrame({"id": ids, "weight": _weights(random, size)}))


def dag(random: Random, size: int, depth: int | None) -> Columns:
    """Eight weighted edges a vertex, each to a vertex not far ahead in a hidden order."""
    require(400 * size)
    # A longest path gains a vertex in about each twenty-first of the window.
    window = max(21 * size // (depth or 1900), 8)
    sources = random.integers(0, max(size - 1, 1), 8 * (size - 1), dtype=np.int32)
    ahead = random.random(len(sources), np.float32) * np.minimum(window, size - 1 - sources)
    targets = np.minimum(sources + 1 + ahead.astype(np.int32), size - 1)
    ends = _shuffled(random, size, sources, targets)
    return Columns(_edges(*ends, weight=_weights(random, len(sources))))


def forest(random: Random, size: int, depth: int | None) -> Columns:
    """Text ids under up to 1,000 roots. A parent is any earlier vertex, or a recent one."""
    require(120 * size)
    children = np.arange(min(1000, max(size // 100, 1)), size)
    window = np.minimum(children, max(2 * size // depth, 1)) if depth else children
    parents = children - 1 - (random.random(len(children)) * window).astype(np.int64)
    edges = _edges(*_shuffled(random, size, parents, children))
    return Columns(
        edges.select(**{end: "n" + pl.col(end).cast(pl.String) for end in edges.columns})
    )


def kron(random: Random, scale: int, _: int | None) -> Columns:
    """Graph500's Kronecker graph on 2**scale ids: both directions, no loops and no repeats."""
    require(1000 << min(scale, 60))
    count = 16 << scale
    sources, targets = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for bit in range(scale):
        draw = random.random(count, np.float32)
        sources |= (draw >= 0.76).astype(np.int64) << bit
        targets |= (((draw >= 0.57) & (draw < 0.76)) | (draw >= 0.95)).astype(np.int64) << bit
    pairs = np.concatenate([sources << scale | targets, targets << scale | sources])
    pairs = pairs[np.tile(sources != targets, 2)]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return Columns(_edges(*_shuffled(random, 1 << scale, pairs >> scale, pairs & ~(-1 << scale))))


def grid(random: Random, side: int, _: int | None) -> Columns:
    """A square of two-way streets with lengths, one in twenty of them missing."""
    require(200 * side * side)
    cells = np.arange(side * side, dtype=np.int32).reshape(side, side)
    near = np.concatenate([cells[:, :-1].ravel(), cells[:-1].ravel()])
    far = np.concatenate([cells[:, 1:].ravel(), cells[1:].ravel()])
    kept = random.random(len(near)) >= 0.05
    near, far = _shuffled(random, side * side, near[kept], far[kept])
    lengths = np.tile(_weights(random, len(near)), 2)
    edges = _edges(np.append(near, far), np.append(far, near), weight=lengths)
    return Columns(edges[random.permutation(len(edges))])


def chain(_: Random, size: int, __: int | None) -> Columns:
    """Vertices in a line, in id order."""
    require(16 * size)
    ids = np.arange(1, size + 1, dtype=np.int32)
    return Columns(_edges(ids[:-1], ids[1:]))


def hub(random: Random, size: int, _: int | None) -> Columns:
    """One vertex with an edge to each of the others."""
    require(40 * size)
    return Columns(_edges(*_shuffled(random, size, np.zeros(size - 1, int), np.arange(1, size))))


KINDS: dict[str, tuple[Callable[[Random, int, int | None], Columns], int]] = {
    "triangle": (triangle, 3000),
    "dag": (dag, 2_000_000),
    "forest": (forest, 5_000_000),
    "kron": (kron, 20),
    "grid": (grid, 1500),
    "chain": (chain, 5_000_000),
    "hub": (hub, 5_000_000),
}
"""Each shape and its usual size."""


def generate(kind: str, size: int | None, depth: int | None, seed: int) -> Columns:
    if kind not in KINDS:
        raise InputError(
            f"there is no kind of graph called {kind!r}; choose from {', '.join(KINDS)}"
        )
    if (size is not None and size < 1) or (depth is not None and depth < 1):
        raise InputError("size and depth must be at least 1")
    if depth and kind not in ("dag", "forest"):
        raise InputError("only a dag or a forest takes a depth")
    make, usual = KINDS[kind]
    return make(np.random.default_rng(seed), size or usual, depth)
