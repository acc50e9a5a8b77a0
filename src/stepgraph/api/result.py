"""What a run gives back."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, Unpack

import polars as pl

from stepgraph.api.graph import Graph, check_keywords, timing, working
from stepgraph.api.options import Location, OutputOptions
from stepgraph.engines.interface import Outcome, Shape, holding
from stepgraph.engines.local import LocalOutcome
from stepgraph.errors import InputError
from stepgraph.runtime.driver import Stopped
from stepgraph.runtime.history import History, shown_totals
from stepgraph.runtime.job import Job
from stepgraph.runtime.tables import in_ids
from stepgraph.stores.outputs import Output, require_unlabelled
from stepgraph.stores.places import printable

if TYPE_CHECKING:  # What draws is imported on first use, since every run would wait for it.
    from matplotlib.figure import Figure

    from stepgraph.report.charts import Pictures
    from stepgraph.report.sketch import Sketch

_MOST_COUNTERS = 1000
_PREVIEWED_VERTICES = 100_000


def _unchanged(table: pl.DataFrame) -> pl.DataFrame:
    return table


def output_for(location: Any, labels: frozenset[str], options: Mapping[str, Any]) -> Output:
    flags = options.get("overwrite", False), labels, options.get("drop_labels", False)
    return Output(location, options.get("output_format"), *flags, options.get("parts"))


@dataclass
class Finished:
    """A run, as the engine and the driver left it."""

    graph: Graph
    job: Job
    outcome: Outcome
    history: History
    supersteps: int
    stopped: Stopped
    totals: tuple[Any, ...]
    seconds: dict[str, float]
    table_from: "Finished | None" = None


class Result:
    """The table of a run, and how the run went. A ready-made job's subclass adds its answer."""

    answers: ClassVar[tuple[str, ...]] = ()
    """The attributes that hold the answer."""

    def __init__(self, finished: Finished, shape: Shape = _unchanged) -> None:
        self._finished, self._shape = finished, shape
        self._last = finished.table_from or finished
        self._labels = finished.graph._stored.profile.labels
        """Those of every graph that the result may have come from."""
        self.supersteps = finished.supersteps
        """Under an asynchronous schedule, the rounds between shards."""
        self.stopped = finished.stopped
        """`done`, `oscillating` or `capped`."""
        self.seconds = finished.seconds
        """How long it took to `read`, `compile`, `run` and `write`."""

    @classmethod
    def of(
        cls,
        result: "Result",
        shape: Shape = _unchanged,
        *,
        about: "Result | None" = None,
        **answers: Any,
    ) -> Self:
        """A result with an answer, and a table that `shape` makes from the program's own.

        `shape` may be given the rows of a few vertices at a time, and must treat ids as opaque.
        In a job of several runs, `about` is the one whose graph, history and counters to report.
        """
        made = cls(replace((about or result)._finished, table_from=result._finished), shape)
        made._labels = result._labels | (about or result)._labels
        vars(made).update(answers)
        return made

    def __repr__(self) -> str:
        answer = "".join(f"{name}={_brief(getattr(self, name))}, " for name in self.answers)
        return (
            f"<{type(self).__name__} {answer}{self.stopped} after {self.supersteps:,} supersteps>"
        )

    def __reduce__(self) -> Any:
        raise TypeError("a Result cannot be pickled. Pass on its table, or its summary()")

    def _repr_html_(self) -> str:
        from stepgraph.report import notebook

        small = self._finished.graph.num_vertices <= _PREVIEWED_VERTICES
        at_hand = small and isinstance(self._last.outcome, LocalOutcome)
        # A notebook is saved to a file, with what its cells show.
        head = self.head(notebook.PREVIEW_ROWS + 1) if at_hand and not self._labels else None
        return notebook.of_result(self._title, self.summary(), self.answers, head)

    @property
    def _title(self) -> str:
        """The name of the subclass or else of the program, in words."""
        named = self._finished.job.program if type(self) is Result else self
        return re.sub(
            "(?<=[a-z])[A-Z](?=[a-z])", lambda m: f" {m[0].lower()}", type(named).__name__
        )

    @property
    def is_labelled(self) -> bool:
        """Whether the input had visibility labels, which `write` carries or refuses to lose."""
        return bool(self._labels)

    @cached_property
    def table(self) -> pl.DataFrame:
        """In the graph's own ids, in id order."""
        with working():
            return self._last.outcome.table(self._shape)

    def head(self, rows: int = 10) -> pl.DataFrame:
        """The first rows of the table, which on Spark is all that the driver then holds."""
        return self._from_each_shard(lambda table: table.head(rows)).head(rows)

    def _from_each_shard(self, summarise: Shape) -> pl.DataFrame:
        shape = self._shape  # The function is sent to the shards, and must not take `self` along.
        return self._last.outcome.table(lambda table: summarise(shape(table)))

    def to_spark(self, *, drop_labels: bool = False) -> Any:
        """The table as a Spark DataFrame. From the Spark engine, it never passes the driver."""
        require_unlabelled(self._labels, drop_labels, "a Spark DataFrame")
        return self._last.outcome.to_spark(self._shape)

    @cached_property
    def graph(self) -> Graph:
        """The graph with the program's state as node columns, for another program to start from."""
        stored = self._last.outcome.graph()
        stored.profile = replace(stored.profile, labels=self._labels)
        return Graph._of(stored, self._finished.graph._inputs)

    @cached_property
    def history(self) -> pl.DataFrame:
        """A row a superstep: active vertices, messages, seconds, counters and aggregators."""
        table = self._finished.history.table(self.supersteps)
        return in_ids(table, self._finished.graph._stored.ids.at)

    @cached_property
    def counters(self) -> Mapping[str, int]:
        """Each counter's sum over all supersteps."""
        return self._finished.history.counters()

    @cached_property
    def totals(self) -> Any:
        """The aggregators of the last superstep or, where there are none, of the whole run."""
        job = self._finished.job
        return shown_totals(job.schema, job.codes, self._finished.totals)

    def trace(self, field: str, start: Any) -> list[Any]:
        """The ids met by following a state field of type `Id` from a vertex, that vertex first.

        It ends at `NO_ID`, or with the first vertex that it meets again.
        """
        job = self._last.job
        if field not in job.schema.state or job.schema.state[field].field != job.schema.id:
            raise InputError(f"the state has no field '{field}' of type sg.Id")
        number = self._finished.graph._stored.ids.position(start)
        if number is None:
            raise InputError(f"the graph has no vertex {start!r}")
        return self._last.outcome.trace(field, number)

    def write(self, location: Any, **options: Unpack[OutputOptions]) -> None:
        """Write the table to a file, a URL or a database table. `-` is CSV on standard output."""
        check_keywords(options, OutputOptions)
        output = output_for(location, self._labels, options)
        with timing(self.seconds, "write"):
            output.check_for_table(self._finished.graph._inputs, folder=None)
            self._last.outcome.write(self._shape, output)

    @property
    def sketch(self) -> "Sketch":
        """Makes the charts that `pictures` chooses."""
        from stepgraph.report.sketch import Sketch

        graph, sums = self._finished.graph, self._finished.history.counters()
        return Sketch(
            self._from_each_shard,
            lambda: self.history,
            sums.largest(_MOST_COUNTERS),
            graph.num_vertices,
            graph.num_edges,
            lambda: graph.edges,
            lambda: graph.nodes,
        )

    def pictures(self) -> "Pictures":
        """What to draw, each as a row of charts. `plot` takes the first and `report` all."""
        return self.sketch.overview()

    def plot(
        self, file: Location | None = None, *, overwrite: bool = False, drop_labels: bool = False
    ) -> "Figure":
        """Draw what suits the job and, if a file is given, save it as PNG, SVG or PDF."""
        from stepgraph.report import extra, files

        extra.require_drawing()
        from stepgraph.report.drawing import draw

        output = None if file is None else self._checked("plot", file, overwrite, drop_labels)
        with timing(self.seconds, "write"), holding():
            figure = draw(next(iter(self.pictures())))
            if output:
                files.save(figure.encoded(files.format_of(output.location)), output)
        return figure

    def report(self, file: Location, *, overwrite: bool = False, drop_labels: bool = False) -> None:
        """Write one HTML page with the answer, its pictures, and how the run went."""
        from stepgraph.report import files, page

        output = self._checked("report", file, overwrite, drop_labels)
        inputs = [printable(given) for given in self._finished.graph._inputs]
        with timing(self.seconds, "write"), holding():
            shown = self.summary(), self.answers, self.head(page.PREVIEW_ROWS + 1)
            html = page.Page(self._title, inputs, *shown, self.pictures, self.sketch).html()
            files.save(html.encode(), output)

    def _checked(self, kind: str, file: Location, overwrite: bool, drop_labels: bool) -> Output:
        from stepgraph.report import files

        output = Output(file, None, overwrite, self._labels, drop_labels)
        files.check(kind, output, self._finished.graph._inputs)
        return output

    def _derive_from(self, graph: Graph) -> None:
        """Take on a graph's labels, which a job may have lost by way of a data frame."""
        if not graph._stored.profile.labels <= self._labels:
            self._labels |= graph._stored.profile.labels
            vars(self).pop("graph", None)

    def summary(self) -> dict[str, Any]:
        """The answer and the run's figures, as `--json` prints them."""
        graph = self._finished.graph
        return {
            **{name: getattr(self, name) for name in self.answers},
            "input": graph.description,
            "vertices": graph.num_vertices,
            "edges": graph.num_edges,
            "supersteps": self.supersteps,
            "stopped": self.stopped,
            "counters": self._finished.history.counters().largest(_MOST_COUNTERS),
            "seconds": copy.copy(self.seconds),
        }


def _brief(value: Any) -> str:
    return f"[{len(value):,} ids]" if isinstance(value, list) and len(value) > 12 else repr(value)
