"""Bars, histograms and lines."""

import numpy as np
from matplotlib.axes import Axes

from stepgraph.report.charts import Bars, Counters, Histogram, Lines
from stepgraph.report.drawing.canvas import Size, numbered
from stepgraph.report.labels import label, number
from stepgraph.report.palette import INK, MUTED, SERIES, USUAL

_USUAL_SIZE = (8.0, 4.2)
_LEAST_SLOTS = 6
_MOST_MARKERS = 30


def bars(axes: Axes, chart: Bars) -> Size:
    places, values = range(len(chart.bars)), [value for _, value in chart.bars]
    colours = [SERIES.get(str(name).lower(), USUAL) for name, _ in chart.bars]
    drawn = axes.barh(places, np.array(values, float), height=0.68, color=colours or USUAL)
    axes.bar_label(drawn, [number(value) for value in values], padding=4, color=MUTED)
    axes.set_yticks(places, [label(name, 24) for name, _ in chart.bars], color=INK)
    axes.set(xticks=[], ylim=(max(len(values), _LEAST_SLOTS) - 0.5, -0.5), xmargin=0.2)
    axes.spines["bottom"].set_visible(False)
    return _USUAL_SIZE[0], max(3.0, 1.1 + 0.25 * len(values))


def histogram(axes: Axes, chart: Histogram) -> Size:
    widths = np.diff(chart.bounds)
    axes.bar(chart.bounds[:-1] + widths / 20, chart.counts, widths * 0.9, align="edge", color=USUAL)
    if chart.logarithmic:
        axes.set(xscale="log", yscale="log", ylim=(0.6, max(10, 1.5 * chart.counts.max())))
    axes.set(xlabel=label(chart.measure), ylabel=chart.counted)
    axes.grid(axis="y")
    numbered(axes.xaxis, whole=bool((chart.bounds % 1 == 0.5).all()))
    numbered(axes.yaxis, whole=True)
    return _USUAL_SIZE


def lines(axes: Axes, chart: Lines) -> Size:
    marker = "o" if len(chart.positions) <= _MOST_MARKERS else None
    colours = _colours(list(chart.lines))
    drawn = [
        axes.plot(chart.positions, values, color=colours[name], marker=marker, ms=4, lw=1.8)[0]
        for name, values in chart.lines.items()
    ]
    if isinstance(chart, Counters):
        names = [label(name, 18) for name in chart.lines]
        axes.legend(drawn, names, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)
    axes.update_datalim([(0, 0)])
    axes.set_xlabel(chart.measure)
    axes.grid(axis="y")
    numbered(axes.xaxis, whole=True)
    numbered(axes.yaxis, whole=all(values.dtype.kind == "i" for values in chart.lines.values()))
    return _USUAL_SIZE


def _colours(names: list[str]) -> dict[str, str]:
    """A line called red is red."""
    own = {name: SERIES[name.lower()] for name in names if name.lower() in SERIES}
    spare = (colour for colour in SERIES.values() if colour not in own.values())
    return {name: own.get(name) or next(spare) for name in names}
