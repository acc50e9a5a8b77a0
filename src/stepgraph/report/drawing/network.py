"""A small acyclic graph from left to right, with one path picked out."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from stepgraph.report.charts import Network, Route
from stepgraph.report.drawing.canvas import Size
from stepgraph.report.labels import label, number
from stepgraph.report.palette import CRITICAL, FAINT, INK, MUTED, PANEL, PAPER

_LAYER_GAP, _ROW = 0.55, 0.62
_BOX_HEIGHT = 0.42
_LETTER = 0.08
"""All in inches, as the axes' own units are."""
_PAST_THE_MIDDLE = np.array([8, 36, 54, 27]) / 125
"""Of a Bézier curve. Right at it, edges that cross would put their weights on each other."""


def paint(axes: Axes, chart: Network) -> Size:
    layers = 1 + max(layer for layer, _ in chart.places.values())
    room = 24 if layers < 7 else 12
    names = {vertex: label(chart.names.get(vertex, vertex), room) for vertex in chart.places}
    weights = {vertex: number(weight) for vertex, weight in chart.weights.items()}
    box = 0.26 + _LETTER * max(2, *map(len, [*names.values(), *weights.values()]))
    scale = np.array([max(box + _LAYER_GAP, min(2.0, 8 / layers)), _ROW])
    steps = set(pairwise(chart.path))
    for route in chart.routes:
        _edge(axes, route, scale, box, (route.source, route.target) in steps)
    for vertex, place in chart.places.items():
        _vertex(axes, scale * place, box, names[vertex], weights.get(vertex), vertex in chart.path)
    points = [*chart.places.values(), *(point for route in chart.routes for point in route.points)]
    reach = _ROW * (max(abs(height) for _, height in points) + 0.5)
    width = max((layers - 1) * scale[0] + box + 0.1, 6.0)
    axes.set(xlim=(-box / 2 - 0.05, width - box / 2 - 0.05), ylim=(reach, -reach))
    axes.set_axis_off()
    return width + 0.3, 2 * reach + 1.05


def _vertex(
    axes: Axes, centre: np.ndarray, width: float, name: str, weight: str | None, critical: bool
) -> None:
    x, y = centre
    fill, rim, ink = (CRITICAL, CRITICAL, PAPER) if critical else (PANEL, FAINT, INK)
    corner, rounded = (x - width / 2, y - _BOX_HEIGHT / 2), "round,pad=0,rounding_size=0.07"
    axes.add_patch(FancyBboxPatch(corner, width, _BOX_HEIGHT, rounded, fc=fill, ec=rim, zorder=3))
    lines = [(name, 0.0, 9)] if weight is None else [(name, -0.08, 9), (weight, 0.1, 8)]
    for text, drop, size in lines:
        axes.text(x, y + drop, text, color=ink, size=size, ha="center", va="center", zorder=4)


def _edge(axes: Axes, route: Route, scale: np.ndarray, box: float, critical: bool) -> None:
    """It runs level through each layer, and curves only between them."""
    points, half = route.points * scale, np.array([box / 2, 0])
    corners, codes = [points[0] + half], [Path.MOVETO]
    for before, after in pairwise(points):
        middle = (before[0] + after[0]) / 2
        lead = after - half - (0.08, 0)
        corners += [before + half, (middle, before[1]), (middle - 0.08, after[1]), lead]
        codes += [Path.LINETO, *[Path.CURVE4] * 3]
    axes.add_patch(
        FancyArrowPatch(
            path=Path([*corners, points[-1] - half], [*codes, Path.LINETO]),
            arrowstyle="-|>,head_length=4.5,head_width=2.2",
            color=CRITICAL if critical else FAINT,
            lw=2 if critical else 1,
            zorder=2 if critical else 1,
        )
    )
    if route.weight is not None:
        x, y = _PAST_THE_MIDDLE @ np.array(corners[1:5]) if len(points) == 2 else points[1]
        look = {"color": CRITICAL if critical else MUTED, "size": 8, "ha": "center", "va": "center"}
        axes.text(x, y, number(route.weight), look, bbox={"fc": PAPER, "lw": 0, "pad": 1}, zorder=5)
