"""The charts that a result can ask for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from stepgraph.native import Span
from stepgraph.report import history, summaries
from stepgraph.report.charts import Bars, Chart, Counters, Histogram, Picture
from stepgraph.report.labels import label, number
from stepgraph.report.summaries import Extent, Rows

_BARS = 15
_BINS = 50
_SKEW = 12
"""A greatest value so many times the mean calls for a logarithmic axis."""
_MOST_COLUMNS = 6


@dataclass
class Sketch:
    """Makes charts of a result's table and history. No shard gives up more than a summary."""

    rows: Rows
    history: Callable[[], pl.DataFrame]
    sums: Mapping[str, int]
    """Of the counters."""
    vertices: int
    edges: int
    all_edges: Callable[[], pl.DataFrame]
    all_nodes: Callable[[], pl.DataFrame] = pl.DataFrame
    """Both are to be called only for a small graph."""

    def greatest(self, column: str, title: str) -> Chart:
        """The vertices with the greatest values."""

        def pairs(change: Any) -> pl.DataFrame:
            return self.rows(lambda table: change(_named_values(table, column)))

        top = summaries.first(pairs, _BARS, -pl.col("value").cast(pl.Float64))
        return Bars(title, f"Vertices by {label(column)}, greatest first", top.rows())

    def groups(self, column: str, title: str) -> Chart:
        """The commonest values."""
        found = summaries.largest_groups(self.rows, column, _BARS + 1)
        note = f"Vertices by {label(column)}" + f": the {_BARS} largest" * (len(found) > _BARS)
        return Bars(title, note, [*found[:_BARS]])

    def distribution(self, column: str, title: str) -> Chart:
        """How many vertices have each value of a number, or each length of a list."""
        value = pl.col(column)
        if self._kinds()[column] == "list":
            value, column = value.list.len(), f"length of {column}"
        extent = summaries.extent(self.rows, value)
        if not extent.finite:
            return Bars(title, f"No vertex has a finite {label(column)}", [])
        bounds, logarithmic = _bins(extent)
        counts = summaries.histogram(self.rows, value, bounds)
        note = f"From {number(extent.least)} to {number(extent.greatest)}"
        left_out = {"at 0": extent.finite - counts.sum(), "with none": extent.rows - extent.finite}
        note += "".join(f"; {count:,} {what}" for what, count in left_out.items() if count)
        counted = "vertices" if extent.rows == self.vertices else "rows"
        return Histogram(title, note, column, counted, bounds, counts, logarithmic)

    def counters(self, title: str = "Counters") -> Chart:
        """The main counters in each superstep or, if there was only one, their sums."""
        steps = self.history()
        columns = history.counter_columns(steps, self.sums)
        if len(steps) < 2 or not columns:
            return Bars(title, "In the whole run", [(name, self.sums[name]) for name in columns])
        chart = Counters(**vars(history.over_supersteps(steps, title, columns)))
        chart.note += f"; {len(columns)} of the counters" * (len(columns) < len(self.sums))
        return chart

    def overview(self) -> Iterator[Picture]:
        """For a table that nothing is known of: a chart a column, the first beside the history."""
        charts = (self._column(*each) for each in list(self._kinds().items())[1:][:_MOST_COLUMNS])
        leading = [chart for chart in [next(charts, None)] if chart]
        if self.sums:
            leading.append(self.counters())
        elif len(self.history()) > 1 or not leading:
            leading.append(history.effort(self.history())[0])
        yield leading
        for chart in charts:
            yield [each for each in (chart, next(charts, None)) if each]

    def _column(self, column: str, kind: str) -> Chart:
        if kind == "name":
            return self.groups(column, label(column))
        if kind == "number" and 0 < summaries.extent(self.rows, pl.col(column)).finite <= _BARS:
            return self.greatest(column, label(column))
        return self.distribution(column, label(column))

    def _kinds(self) -> dict[str, str]:
        return dict(self.rows(_kinds).rows())


def _kinds(table: pl.DataFrame) -> pl.DataFrame:
    """Asked of the shards, where a column of ids does not yet look like one of numbers."""
    kinds = [
        "number" if dtype.is_numeric() else "list" if dtype == pl.List else "name"
        for dtype in table.dtypes
    ]
    return pl.DataFrame({"column": table.columns, "kind": kinds})


def _named_values(table: pl.DataFrame, column: str) -> pl.DataFrame:
    return table.select(name=pl.first(), value=column).filter(pl.col("value").is_finite())


def _bins(extent: Extent) -> tuple[Span, bool]:
    """Their bounds, and whether those grow by a factor. A whole number is never split."""
    least, greatest, whole = extent.least, extent.greatest, isinstance(extent.least, int)
    bins = int(np.clip(2 * extent.finite**0.5, 10, _BINS))
    spread = least >= 0 and greatest > _SKEW * max(extent.mean, extent.least_positive or 0)
    if spread:
        bounds = np.geomspace(float(extent.least_positive), float(greatest) + whole, bins + 1)
        return (np.unique(bounds.round()) - 0.5 * (greatest < 2**52) if whole else bounds), True
    if whole and max(-least, greatest) < 2**52:
        width = (greatest - least) // _BINS + 1
        return np.arange(least, greatest + width + 1, width) - 0.5, False
    if np.isclose(float(least), float(greatest), rtol=1e-9, atol=0):
        margin = abs(least) / 10 or 0.5
        return np.array([least - margin, greatest + margin]), False
    return np.linspace(least / 2, greatest / 2, bins + 1) * 2, False
