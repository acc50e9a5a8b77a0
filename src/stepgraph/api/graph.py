"""The graph that users hold, and how it is made from files, tables, frames and other libraries."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from stepgraph.api.forking import require_threads
from stepgraph.api.options import InputOptions, Progress, ReadKeywords
from stepgraph.engines.interface import Stored
from stepgraph.engines.local import LocalGraph
from stepgraph.errors import InputError
from stepgraph.formats.options import ReadOptions
from stepgraph.graph.build import build
from stepgraph.graph.columns import Columns
from stepgraph.native import loader, memory, threads
from stepgraph.runtime.tables import in_ids
from stepgraph.stores import inputs
from stepgraph.stores.inputs import is_location, is_mapped


def check_keywords(given: Mapping[str, Any], known: Any) -> None:
    if unknown := given.keys() - known.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    if given.get("master") and given.get("engine") not in (None, "spark"):
        raise InputError("a master is for the spark engine")
    if given.get("engine") not in (None, "local", "spark", "debug"):
        raise InputError(f"the engine is local, spark or debug, not {given['engine']!r}")
    for name in ("threads", "shards", "max_supersteps", "parts"):
        if given.get(name) is not None and given[name] < 1:
            raise InputError(f"{name} must be at least 1")


def wants_spark(options: Mapping[str, Any]) -> bool:
    return options.get("engine") == "spark" or bool(options.get("master"))


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(
        **{name: given[name] for name in given.keys() & InputOptions.__optional_keys__}
    )


@contextmanager
def working() -> Iterator[None]:
    """Around all that a user asks for: a process that cannot do it gives one clear error."""
    require_threads()
    with memory.refusing():
        yield


@contextmanager
def timing(seconds: dict[str, float], phase: str) -> Iterator[None]:
    """Add a block's time to a phase, except what went on compiling."""
    started, compiled = time.perf_counter(), loader.seconds_spent()
    try:
        with working():
            yield
    finally:
        compiling = loader.seconds_spent() - compiled
        seconds["compile"] = seconds.get("compile", 0.0) + compiling
        seconds[phase] = seconds.get(phase, 0.0) + time.perf_counter() - started - compiling


class Graph:
    """A directed graph, ready to run programs on. It never changes.

    `edges` is a Polars, pandas, Arrow or Spark frame of edges or of tasks, a NetworkX graph or a
    SciPy sparse matrix. `nodes` is a frame with an `id` column. Either may be a path or a URL.

    >>> Graph({"from": ["a", "b"], "to": ["b", "c"]})
    <Graph of 3 vertices and 2 edges>
    """

    def __init__(self, edges: Any, nodes: Any = None, **options: Unpack[ReadKeywords]) -> None:
        check_keywords(options, ReadKeywords)
        self._inputs = tuple(given for given in (edges, nodes) if is_location(given))
        self._seconds: dict[str, float] = {}
        with timing(self._seconds, "read"), threads.limit(options.get("threads")):
            self._stored = _load(edges, nodes, options)

    @classmethod
    def _of(cls, stored: Stored, inputs: tuple[Any, ...] = ()) -> "Graph":
        graph = cls.__new__(cls)
        graph._stored, graph._inputs, graph._seconds = stored, inputs, {}
        return graph

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (), vars(self)

    def __repr__(self) -> str:
        return f"<Graph of {self.num_vertices:,} vertices and {self.num_edges:,} edges>"

    def _repr_html_(self) -> str:
        from stepgraph.report.notebook import of_graph

        return of_graph(repr(self)[1:-1], self.description, self.node_columns, self.edge_columns)

    @property
    def num_vertices(self) -> int:
        return self._stored.profile.vertices

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once in each direction."""
        return self._stored.profile.edges

    @property
    def undirected(self) -> bool:
        """Whether it was read so that every edge has a reverse."""
        return self._stored.profile.undirected

    @property
    def symmetric(self) -> bool:
        """Whether it is undirected, and also has each repeated edge equally often each way."""
        return self._stored.profile.symmetric

    @property
    def id_type(self) -> pl.DataType:
        return self._stored.profile.id_type

    @property
    def node_columns(self) -> dict[str, pl.DataType]:
        return dict(self._stored.profile.node_types)

    @property
    def edge_columns(self) -> dict[str, pl.DataType]:
        return dict(self._stored.profile.edge_types)

    @property
    def description(self) -> str:
        """How the input was read: its format, direction and weights."""
        profile = self._stored.profile
        kinds = {"vertex": profile.node_types, "edge": profile.edge_types}
        weighted = " and ".join(kind for kind, columns in kinds.items() if "weight" in columns)
        parts = [profile.description, "undirected" if profile.undirected else "directed"]
        parts.append(f"{weighted or 'no'} weights")
        if profile.unlisted and "weight" in profile.node_types:
            parts.append(f"{profile.unlisted:,} with no node row, which weigh 0")
        return "; ".join(parts)

    @property
    def nodes(self) -> pl.DataFrame:
        """`id` and the node columns, in id order."""
        shard = self._stored.whole()
        return in_ids(pl.DataFrame({"id": shard.ids.series, **shard.nodes}), shard.ids.at)

    @property
    def edges(self) -> pl.DataFrame:
        """`source`, `target` and the edge columns, in that order."""
        return self._columns().edges

    def is_known_forest(self) -> bool:
        """Whether no vertex has two edges into it. On Spark, that is not worth finding out."""
        stored = self._stored
        if not isinstance(stored, LocalGraph) or self.num_edges > self.num_vertices:
            return False
        return bool(stored.shard.degrees("in").max(initial=0) <= 1)

    def first_negative_weight(self) -> str | None:
        """Where in the input the first negative edge weight is, if there is one."""
        locate = self._stored.profile.locate_negative
        return None if locate is None else locate()

    def with_columns(self, **columns: pl.Expr) -> "Graph":
        """With more node columns, each computed from a vertex's own columns and its `id`."""
        return Graph._of(self._stored.with_columns(columns), self._inputs)

    def leaving(self, column: str) -> "Graph":
        """The same vertices, with only the edges that leave one whose node column is true."""
        if self.node_columns.get(column) != pl.Boolean:
            raise InputError(f"the graph has no node column '{column}' of true and false")
        return Graph._of(self._stored.leaving(column), self._inputs)

    def _columns(self) -> Columns:
        shard = self._stored.whole()
        columns = shard.columns(0, shard.size)
        nodes = None if columns.nodes is None else in_ids(columns.nodes, shard.ids.at)
        return replace(columns, nodes=nodes, undirected=self.undirected)

    def to_networkx(self) -> Any:
        from stepgraph.formats.objects import to_networkx

        return to_networkx(self._columns())

    def to_scipy(self) -> Any:
        """A sparse array of the weights, whose rows and columns are the vertices in id order."""
        from stepgraph.formats.objects import to_scipy

        return to_scipy(self._columns())


def _unpickled() -> Graph:
    require_threads()  # before Polars is asked for its columns
    return Graph.__new__(Graph)


def _load(edges: Any, nodes: Any, given: ReadKeywords) -> Stored:
    options, report = read_options(given), given.get("progress")
    if type(edges).__module__.startswith("pyspark") or (wants_spark(given) and is_location(edges)):
        from stepgraph.engines.spark.loading import load

        stored: Stored = load(edges, nodes, options, given.get("master"), given.get("shards"))
    elif (
        is_mapped(edges, options.format)
        and nodes is None
        and options == ReadOptions(options.format)
    ):
        from stepgraph.stores.mapped import open_graph

        stored = LocalGraph(*open_graph(edges))
    else:
        columns = load_columns(edges, nodes, options, report)
        if report:
            report(Progress("building"))
        stored = LocalGraph(*build(columns))
    if (
        options.weight_column
        and "weight" not in stored.profile.edge_types | stored.profile.node_types
    ):
        raise InputError(f"--weight-column: the input has no column {options.weight_column!r}")
    return stored


def load_columns(edges: Any, nodes: Any, options: ReadOptions, report: Any) -> Columns:
    progress = report and (lambda done, total: report(Progress("reading", done, total)))
    return inputs.read(edges, nodes, options, progress)


def read(location: Any, nodes: Any = None, **options: Unpack[ReadKeywords]) -> Graph:
    """The graph in a file, a folder of parts, a glob, a URL or a table. `-` is standard input."""
    return Graph(location, nodes, **options)
