"""A graph or a result in a notebook's cell, in the notebook's own style."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from stepgraph.report import words
from stepgraph.report.labels import label
from stepgraph.report.markup import Html, facts, table, tag

PREVIEW_ROWS = 10
_ROOM = 400


def of_graph(
    title: str, description: str, node_columns: Mapping[str, Any], edge_columns: Mapping[str, Any]
) -> Html:
    known = {"read as": description}
    for kind, columns in (("node columns", node_columns), ("edge columns", edge_columns)):
        listed = ", ".join(f"{name} ({dtype})" for name, dtype in columns.items())
        known[kind] = label(listed or None, _ROOM)
    return tag("div", tag("strong", title), facts(known))


def of_result(
    title: str, summary: dict[str, Any], answers: Sequence[str], head: pl.DataFrame | None
) -> Html:
    lines = [tag("div", label(line, _ROOM)) for line in words.lines(summary, answers)]
    if head is None:
        return tag("div", tag("strong", title), *lines, tag("em", "See .head() or .table"))
    more = [tag("em", "More in .table")] * (len(head) > PREVIEW_ROWS)
    preview = table(head.columns, head.head(PREVIEW_ROWS).rows())
    return tag("div", tag("strong", title), *lines, preview, *more)
