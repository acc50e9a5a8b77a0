"""A run's supersteps, however many, as a few rows or points."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from stepgraph.report.charts import Lines, Picture
from stepgraph.report.palette import SERIES

_MOST_POINTS = 400
_FIGURES = ("active", "messages", "seconds")


def counter_columns(history: pl.DataFrame, counters: Mapping[str, int]) -> dict[str, str]:
    """The main counters, each with its column: those named in capitals, then the largest."""
    named = {
        name: f"{name} (counter)" if name in ("superstep", *_FIGURES) else name
        for name in sorted(counters, key=lambda name: (not name.isupper(), -abs(counters[name])))
    }
    return dict([each for each in named.items() if each[1] in history.columns][: len(SERIES)])


def stride(history: pl.DataFrame, most: int) -> int:
    """How many supersteps must share a row, for there to be at most so many rows."""
    return max(1, -(-len(history) // most))


def condensed(history: pl.DataFrame, columns: list[str], most: int) -> pl.DataFrame:
    """The first superstep of each stretch, and the stretch's means."""
    each = stride(history, most)
    starts = history["superstep"].gather_every(each)

    def means(column: pl.Series) -> pl.Series:
        sums = np.add.reduceat(column.to_numpy(), starts.to_numpy(), dtype=float)
        return pl.Series(column.name, sums / np.diff(starts, append=len(history)))

    found = (history[name] if each == 1 else means(history[name]) for name in columns)
    return pl.DataFrame([starts, *found])


def over_supersteps(history: pl.DataFrame, title: str, columns: Mapping[str, str]) -> Lines:
    points = condensed(history, list(columns.values()), _MOST_POINTS)
    each = stride(history, _MOST_POINTS)
    note = "In each superstep" if each == 1 else f"Means of {each:,} supersteps at a time"
    lines = {name: points[column].to_numpy() for name, column in columns.items()}
    return Lines(title, note, "superstep", points["superstep"].to_numpy(), lines)


def effort(history: pl.DataFrame) -> Picture:
    titles = ("Active vertices", "Messages", "Seconds")
    return [
        over_supersteps(history, title, {column: column})
        for title, column in zip(titles, _FIGURES, strict=True)
    ]
