"""Charts to Matplotlib figures. Nothing outside this package imports Matplotlib."""

from collections.abc import Callable
from typing import Any

from stepgraph.report import charts
from stepgraph.report.drawing import gantt, network, statistics, triangle
from stepgraph.report.drawing.canvas import Canvas, Size, headline, styled

_PAINTERS: dict[type, Callable[[Any, Any], Size]] = {
    charts.Bars: statistics.bars,
    charts.Histogram: statistics.histogram,
    charts.Lines: statistics.lines,
    charts.Counters: statistics.lines,
    charts.Gantt: gantt.paint,
    charts.Network: network.paint,
    charts.NumberTriangle: triangle.numbers,
    charts.SlackTriangle: triangle.slack,
}
"""Each paints a chart on axes, and returns the inches that it would like."""
_ROW, _LETTER = 11.0, 0.075
"""The width, in inches, of several charts together and of a letter in a note."""


def draw(picture: charts.Picture) -> Canvas:
    with styled():
        figure, sizes = Canvas(layout="constrained"), []
        for panel, chart in zip(
            figure.subfigures(1, len(picture), squeeze=False)[0], picture, strict=True
        ):
            headline(panel, chart.title, chart.note)
            sizes.append(_PAINTERS[type(chart)](panel.add_subplot(), chart))
        widths, heights = zip(*sizes, strict=True)
        height = max(heights) if len(picture) < 3 else 3.0
        for_notes = len(picture) * _LETTER * max(len(chart.note) + 4 for chart in picture)
        figure.set_size_inches(max(widths[0] if len(picture) == 1 else _ROW, for_notes), height)
    return figure
