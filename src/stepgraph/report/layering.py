"""Where a small acyclic graph's vertices and edges go, so that few edges cross.

The method is Sugiyama's: layers by longest path, a bend wherever an edge crosses a layer, and
sweeps that order each layer by the mean height of its neighbours.
"""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any

from stepgraph.report.charts import Route

_SWEEPS = 9


def arrange(
    vertices: Sequence[Any], edges: Sequence[tuple[Any, Any, Any]]
) -> tuple[dict[Any, tuple[int, float]], list[Route]]:
    """Each vertex's layer and height, and a route for each source, target and weight."""
    layer_of = _layers(vertices, edges)
    chains = []
    for index, (source, target, _) in enumerate(edges):
        bends = {(index, at): at for at in range(layer_of[source] + 1, layer_of[target])}
        layer_of |= bends
        chains.append([source, *bends, target])
    heights = _heights(layer_of, [link for chain in chains for link in pairwise(chain)])
    places = {point: (layer, heights[point]) for point, layer in layer_of.items()}
    routes = [
        Route(source, target, weight, [places[point] for point in chain])
        for (source, target, weight), chain in zip(edges, chains, strict=True)
    ]
    return {vertex: places[vertex] for vertex in vertices}, routes


def _layers(vertices: Sequence[Any], edges: Sequence[tuple[Any, Any, Any]]) -> dict[Any, int]:
    parents: dict[Any, list[Any]] = {vertex: [] for vertex in vertices}
    for source, target, _ in edges:
        parents[target].append(source)
    layer_of: dict[Any, int] = {}
    for vertex in TopologicalSorter(parents).static_order():
        layer_of[vertex] = max((layer_of[parent] + 1 for parent in parents[vertex]), default=0)
    return layer_of


def _heights(layer_of: dict[Any, int], links: list[tuple[Any, Any]]) -> dict[Any, float]:
    layers, before, after = defaultdict(list), defaultdict(list), defaultdict(list)
    for point, layer in layer_of.items():
        layers[layer].append(point)
    for source, target in links:
        before[target].append(source)
        after[source].append(target)
    heights = dict.fromkeys(layer_of, 0.0)
    for sweep in range(_SWEEPS):
        neighbours = after if sweep % 2 else before
        for layer in sorted(layers, reverse=bool(sweep % 2)):
            wanted = {
                point: fmean(heights[other] for other in neighbours[point] or [point])
                for point in layers[layer]
            }
            heights |= _spaced(wanted)
    return heights


def _spaced(wanted: dict[Any, float]) -> dict[Any, float]:
    """In the order wanted, about the middle. A bend needs less room than a vertex."""
    heights, top = {}, 0.0
    for point in sorted(wanted, key=wanted.__getitem__):
        room = 0.45 if isinstance(point, tuple) else 1.0
        heights[point], top = top + room / 2, top + room
    return {point: height - top / 2 for point, height in heights.items()}
