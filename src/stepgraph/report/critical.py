"""The pictures of a best path: on its triangle, as a schedule, on its graph, or in summary."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from stepgraph.report import layering, summaries
from stepgraph.report.charts import (
    Bars,
    Chart,
    Gantt,
    Lines,
    Network,
    NumberTriangle,
    Picture,
    SlackTriangle,
    Task,
)
from stepgraph.report.labels import in_full, label
from stepgraph.report.sketch import Sketch
from stepgraph.report.words import counted

_FEW_VERTICES, _FEW_EDGES = 70, 300
_UNCROWDED_EDGES = 30
_MOST_TASKS = 40
_LONGEST_SCHEDULE = 200
"""On a longer path, a task's bar would be too thin to see."""
_MOST_LAYERS, _MOST_HEIGHT = 16, 22
_NUMBERED_ROWS = 25
_PIXELS = 300
_MOST_POINTS = 1000
_MOST_NAMED = 100_000
_NAME_COLUMN = r"(?i)^((task|activity)[ _]?)?(name|title|description)$|^(task|activity)$"


@dataclass
class PathView:
    sketch: Sketch
    """Of a table with each vertex's `weight`, `distance`, `previous` and `slack`."""
    path: list[Any]
    total: float
    lightest: bool

    def pictures(self) -> Iterator[Picture]:
        if triangle := self._triangle():
            yield [triangle]
            return
        timed = self._weights.least >= 0 and self._weights.greatest > 0 and not self.lightest
        if timed and len(self.path) <= _LONGEST_SCHEDULE:
            yield [self._gantt()]
        if self._small and (network := self._network()):
            yield [network]
        else:
            yield [self._steps(), self.sketch.distribution("slack", "Slack of all vertices")]

    @property
    def _small(self) -> bool:
        return self.sketch.vertices <= _FEW_VERTICES and self.sketch.edges <= _FEW_EDGES

    @property
    def _title(self) -> str:
        return f"{'Lightest' if self.lightest else 'Critical'} path: {in_full(self.total)}"

    @property
    def _ends(self) -> str:
        count = counted(len(self.path), "vertex", "vertices")
        return f"{count}, from {label(self.path[0], 16)} to {label(self.path[-1], 16)}"

    @cached_property
    def _weights(self) -> summaries.Extent:
        return summaries.extent(self.sketch.rows, pl.col("weight"))

    @cached_property
    def _names(self) -> dict[Any, str]:
        """Each id and the name that a node column gives it, if one does."""
        nodes = self.sketch.all_nodes() if self.sketch.vertices <= _MOST_NAMED else pl.DataFrame()
        named = nodes.select(pl.selectors.string() & pl.selectors.matches(_NAME_COLUMN))
        pairs = zip(nodes["id"], named.to_series(), strict=True) if named.width else ()
        return {id: f"{id}  {name}" for id, name in pairs if name not in (None, str(id))}

    @cached_property
    def _reached(self) -> pl.DataFrame:
        return self.sketch.rows(lambda table: table.drop_nulls("distance"))

    @cached_property
    def _links(self) -> list[tuple[Any, Any, Any]]:
        """Between reached vertices, so they have no cycle. Of repeats, the one that counts."""
        edges, reached = self.sketch.all_edges(), self._reached["id"].implode()
        weight = pl.col("weight") if "weight" in edges.columns else pl.lit(None)
        edges = edges.select("source", "target", weight=weight)
        edges = edges.filter(pl.col("source").is_in(reached))
        edges = edges.sort("weight", descending=not self.lightest, maintain_order=True)
        return edges.unique(["source", "target"], keep="first", maintain_order=True).rows()

    def _gantt(self) -> Gantt:
        if self._small:
            table, links = self._reached, [link[:2] for link in self._links]
        else:
            order = ~pl.col("id").is_in(self.path), pl.col("slack"), -pl.col("weight")
            table = summaries.first(self.sketch.rows, _MOST_TASKS, *order).drop_nulls("distance")
            chosen = set(table["id"])
            links = [link for link in pairwise(self.path) if chosen.issuperset(link)]
        table = table.sort("distance", "slack", "weight", "id", nulls_last=True)
        tasks = [Task(*row) for row in table.select("id", "distance", "weight", "slack").rows()]
        shown = counted(self.sketch.vertices, "task", "tasks")
        if len(tasks) < self.sketch.vertices:
            which = (
                "the longest on the path"
                if len(self.path) > len(tasks)
                else "those with least slack"
            )
            shown = f"{len(tasks)} of {shown}: {'those in reach' if self._small else which}"
        return Gantt(self._title, f"{shown}, each at its earliest start", tasks, links, self._names)

    def _network(self) -> Network | None:
        links, note = self._links, self._ends
        if len(links) > max(_UNCROWDED_EDGES, 1.5 * len(self._reached)):
            best = set(self._reached.select("previous", "id").rows())
            links = [link for link in links if link[:2] in best]
            note += "; only the best edge into each vertex is drawn"
        places, routes = layering.arrange(self._reached["id"].to_list(), links)
        points = [*places.values(), *(point for route in routes for point in route.points)]
        if any(layer >= _MOST_LAYERS or 2 * height > _MOST_HEIGHT for layer, height in points):
            return None
        weighted = self._weights.least or self._weights.greatest
        weights = dict(self._reached.select("id", "weight").rows()) if weighted else {}
        unreached = self.sketch.vertices - len(places)
        note += f"; {unreached} out of reach" * bool(unreached)
        return Network(self._title, note, places, weights, routes, self.path, self._names)

    def _steps(self) -> Chart:
        """What each step of a short path adds, or how the total grows along a long one."""
        steps = _spread(len(self.path))
        ids = [self.path[step] for step in steps]
        total = pl.col("distance") + pl.col("weight")
        found = self.sketch.rows(lambda t: t.filter(pl.col("id").is_in(ids)).select("id", total))
        total_at = dict(found.rows())
        totals = [total_at[id] for id in ids]
        if len(ids) > _MOST_TASKS:
            line = {"total": np.array(totals, float)}
            return Lines(self._title, f"The total along {self._ends}", "step", steps, line)
        added = [after - before for before, after in pairwise([0, *totals])]
        return Bars(self._title, "What each step of it adds", list(zip(ids, added, strict=True)))

    def _triangle(self) -> Chart | None:
        """If the graph is one, whatever format it came in."""
        rows = math.isqrt(2 * self.sketch.vertices)
        shaped = (2 * self.sketch.vertices, self.sketch.edges) == (
            rows * (rows + 1),
            rows * (rows - 1),
        )
        if not (shaped and isinstance(self.path[0], int) and rows > 1):
            return None
        ids = summaries.extent(self.sketch.rows, pl.col("id"))
        numbered = rows <= _NUMBERED_ROWS
        links = self.sketch.all_edges()[:, :2].rows() if numbered else pairwise(self.path)
        if (
            ids.greatest - ids.least + 1 != self.sketch.vertices
            or not (self._weights.least or self._weights.greatest)
            or not all(_is_below(a - ids.least, b - ids.least) for a, b in links)
        ):
            return None
        path = [_place(self.path[step] - ids.least) for step in _spread(len(self.path))]
        note = f"Through a triangle of {rows:,} rows"
        if not numbered:
            return SlackTriangle(self._title, note, rows, self._raster(rows, ids.least), path)
        weights: Sequence[float] = self.sketch.rows(lambda t: t.select("weight"))[:, 0].to_list()
        cells = [list(weights[row * (row + 1) // 2 :][: row + 1]) for row in range(rows)]
        return NumberTriangle(self._title, note, cells, path)

    def _raster(self, rows: int, apex: int) -> Any:
        """The least slack in each pixel. Two pixels across make a cell, so that rows interlock."""
        side = min(rows, _PIXELS)
        position = pl.col("id") - apex
        row = (((8 * position + 1).sqrt() - 1) / 2).floor().cast(pl.Int64)
        across = 2 * (position - row * (row + 1) // 2) + rows - 1 - row
        pixel = row * side // rows * 2 * side + across * side // rows

        def least(table: pl.DataFrame) -> pl.DataFrame:
            pixels = table.lazy().select(pixel=pixel, slack=pl.col("slack").cast(pl.Float64))
            return pixels.group_by("pixel").min().collect()

        found = self.sketch.rows(least).group_by("pixel").min()
        raster = np.full(2 * side * side + 1, np.nan)
        for shift in (1, 0):
            raster[found["pixel"].to_numpy() + shift] = found["slack"].to_numpy()
        return raster[:-1].reshape(side, 2 * side)


def _spread(length: int) -> Any:
    """Evenly spaced steps of a path, with both its ends."""
    return np.linspace(0, length - 1, min(length, _MOST_POINTS)).round().astype(int)


def _place(position: int) -> tuple[int, int]:
    row = (math.isqrt(8 * position + 1) - 1) // 2
    return row, position - row * (row + 1) // 2


def _is_below(source: int, target: int) -> bool:
    return target - source - _place(source)[0] in (1, 2)
