"""A triangle of numbers, with a path down it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.patches import FancyBboxPatch

from stepgraph.report.charts import NumberTriangle, SlackTriangle
from stepgraph.report.drawing.canvas import Size, numbered
from stepgraph.report.labels import number
from stepgraph.report.palette import CRITICAL, INK, PANEL, PAPER, SPARE, USUAL

_SHADES = LinearSegmentedColormap.from_list("slack", ["#0e2747", USUAL, SPARE])
_CELL_WIDTH, _CELL_HEIGHT = 0.84, 0.72


def numbers(axes: Axes, chart: NumberTriangle) -> Size:
    rows, cells = len(chart.rows), [[number(value) for value in row] for row in chart.rows]
    letters = max(len(cell) for row in cells for cell in row)
    size = 13 if rows <= 8 else 10
    for row, texts in enumerate(cells):
        for place, text in enumerate(texts):
            x, chosen = place - row / 2, (row, place) in chart.path
            fill, ink, weight = (CRITICAL, PAPER, "bold") if chosen else (PANEL, INK, "normal")
            corner = x - _CELL_WIDTH / 2, row - _CELL_HEIGHT / 2
            shape = "round,pad=0,rounding_size=0.16"
            axes.add_artist(
                FancyBboxPatch(corner, _CELL_WIDTH, _CELL_HEIGHT, shape, fc=fill, lw=0, zorder=3)
            )
            look = {"color": ink, "weight": weight, "size": size, "ha": "center", "va": "center"}
            axes.text(x, row, text, look, zorder=4, in_layout=False)
    _path(axes, chart.path, 2.5)
    cell = size / 72 * (1.8 + 0.7 * max(letters, 2))
    across = max(rows, 5 / cell)
    axes.set(xlim=(-across / 2, across / 2), ylim=(rows - 0.5, -0.5))
    axes.set_axis_off()
    return across * cell + 0.3, rows * size / 72 * 2.7 + 1.05


def slack(axes: Axes, chart: SlackTriangle) -> Size:
    half, most = chart.rows / 2, np.nanmax(chart.slack) or 1
    image = axes.imshow(
        chart.slack,
        cmap=_SHADES,
        norm=PowerNorm(0.4, 0, most),
        extent=(-half, half, chart.rows - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    _path(axes, chart.path, 4, PAPER)
    _path(axes, chart.path, 2.2)
    key = axes.figure.colorbar(image, cax=axes.inset_axes((0.86, 0.58, 0.022, 0.4)), label="slack")
    key.ax.spines[:].set_visible(False)
    key.ax.tick_params(length=0)
    numbered(key.ax.yaxis)
    key.set_ticks([0, *(float(f"{share * most:.1g}") for share in (0.03, 0.2, 0.6))])
    numbered(axes.yaxis, whole=True)
    axes.set(xticks=[], ylabel="row")
    axes.spines["bottom"].set_visible(False)
    return 8.0, 6.6


def _path(axes: Axes, path: list[tuple[int, int]], width: float, colour: str = CRITICAL) -> None:
    rows, places = np.array(path).T
    axes.plot(places - rows / 2, rows, color=colour, lw=width, solid_capstyle="round")
