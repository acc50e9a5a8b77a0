"""A graph that is told a vertex and an edge at a time, each with attributes of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from stepgraph.errors import InputError
from stepgraph.formats.frames import from_values
from stepgraph.formats.joining import join, no_edges
from stepgraph.formats.options import ReadOptions
from stepgraph.formats.roles import Roles, require_column, weight_column
from stepgraph.formats.rows import Rows
from stepgraph.formats.tabular import table_columns
from stepgraph.graph.columns import Columns

Attributes = dict[str, Any]

MAX_ATTRIBUTES = 1000

# Names that no attribute has.
_ID, _SOURCE, _TARGET = "\0id", "\0source", "\0target"


@dataclass
class Drawing:
    """Each vertex and edge has a place, such as a line number, that `locate` puts into words."""

    locate: Callable[[Any], str]
    textual: bool = True
    undirected: bool = False
    vertices: dict[Any, tuple[Any, Attributes]] = field(default_factory=dict)
    edges: list[tuple[Any, Attributes]] = field(default_factory=list)

    def vertex(self, id: Any, place: Any) -> Attributes:
        """The attributes of a vertex, for the caller to fill in."""
        return self.vertices.setdefault(id, (place, {_ID: id}))[1]

    def edge(self, source: Any, target: Any, place: Any) -> Attributes:
        """The attributes of a new edge, for the caller to fill in."""
        attributes = {_SOURCE: source, _TARGET: target}
        self.edges.append((place, attributes))
        return attributes

    def columns(self, options: ReadOptions) -> Columns:
        """A vertex with no attributes gets no node row."""
        described = [vertex for vertex in self.vertices.values() if len(vertex[1]) > 1]
        edges = self._rows(self.edges, [_SOURCE, _TARGET])
        nodes = self._rows(described, [_ID])
        everyone = self._rows(list(self.vertices.values()), [_ID]).select(_ID)
        edge_names, node_names = edges.frame.columns[2:], nodes.frame.columns[1:]
        require_column(edge_names + node_names, options.weight_column, "--weight-column")
        roles = Roles(_SOURCE, _TARGET, weight=weight_column(edge_names, options))
        parts = [table_columns(edges, roles, options)]
        if described:
            roles = Roles(id=_ID, weight=weight_column(node_names, options))
            parts.append(table_columns(nodes, roles, options))
        ids = table_columns(everyone, Roles(id=_ID), options).nodes
        parts.append(Columns(no_edges(), declared=None if ids is None else ids["id"]))
        return replace(join(parts), undirected=self.undirected or options.undirected)

    def _rows(self, items: list[tuple[Any, Attributes]], ids: list[str]) -> Rows:
        names = dict.fromkeys([*ids, *(name for _, attributes in items for name in attributes)])
        if len(names) - len(ids) > MAX_ATTRIBUTES:
            extra = list(names)[len(ids) + MAX_ATTRIBUTES]
            where = self.locate(next(place for place, item in items if extra in item))
            raise InputError(
                f"{where}: there are more attributes than the limit of {MAX_ATTRIBUTES:,}"
            )
        columns = [from_values(str(name), [item.get(name) for _, item in items]) for name in names]
        places, locate = [place for place, _ in items], self.locate
        return Rows(pl.DataFrame(columns), lambda row: locate(places[row]), self.textual)
