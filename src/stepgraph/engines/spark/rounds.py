"""A run on Spark, as the driver sees it. A round is one stage, whose tasks are in `steps`.

The edges are cached, and are never shuffled again: only state and combined messages are.
"""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from stepgraph.compiler.fields import VertexId
from stepgraph.engines.spark import steps
from stepgraph.engines.spark.cluster import session
from stepgraph.engines.spark.ids import KnownIds
from stepgraph.engines.spark.outcome import SparkOutcome
from stepgraph.engines.spark.places import absolute, require_written
from stepgraph.engines.spark.shipping import Shipment, TravellingJob
from stepgraph.engines.spark.stages import Stage
from stepgraph.engines.spark.steps import Call, Done
from stepgraph.engines.spark.topology import Topology, with_ids
from stepgraph.errors import ProgramError
from stepgraph.model.values import NO_ID
from stepgraph.runtime import tables
from stepgraph.runtime.job import Job, Order, Report, packed

if TYPE_CHECKING:
    from stepgraph.engines.spark.graph import SparkGraph

_ROUNDS_A_LINEAGE = 10
_THIN_ROUND = 1 << 20
"""A round with fewer messages than this costs far less than Spark takes to run it."""
_MOST_THIN_ROUNDS = 32
ONE_TASK = "spark.stepgraph.oneTask"
"""The setting for the most edges, plus four for each vertex, that one task finishes alone."""
_ONE_TASK = 1 << 27


class Rounds:
    def __init__(self, graph: "SparkGraph", job: Job) -> None:
        self._source, self._job = graph, job
        self._most_alone = int(session().conf.get(ONE_TASK, None) or _ONE_TASK)
        self._graph, self._width = _with_numbers(graph, job), graph.shards.width
        self._shipment = Shipment(graph.shards.context, TravellingJob.of(job, self._graph.profile))
        self._topology = Topology(self._graph, job.schema)
        self._changed: dict[str, Any] = {}
        """Every parameter that `master` has set so far."""
        self._mail: Stage | None = None
        """The latest snapshots and parcels."""
        self._cut: Stage | None = None
        """Some earlier mail, at which the lineage ends."""
        self._rounds = self._thin_rounds = self._messages = 0
        self._edges_left = graph.profile.edges
        for name, source in job.schema.state.items():
            job.default(source, f"State.{name}")
        self._look_up({name: getattr(job.program, name) for name in job.schema.parameters})

    def _look_up(self, parameters: Any) -> None:
        """Check some parameters, and learn the numbers of the ids in them."""
        for name, value in parameters.items():
            field = self._job.schema.parameters[name]
            if isinstance(getattr(field, "item", None), VertexId):
                self._source.ids.learn([each for each in value if each is not NO_ID])
            packed(field, value, self._job.codes, name)

    def _call(self, order: Order | None = None) -> Call:
        order = replace(order or Order(0, 0, ()), parameters=dict(self._changed))
        return Call(self._shipment, KnownIds(dict(self._source.ids.known.numbers)), order)

    def advance(self, order: Order) -> Report:
        self._look_up(order.parameters)
        self._changed |= order.parameters
        self._rounds += 1
        if self._mail and self._rounds % _ROUNDS_A_LINEAGE == 0:
            self._cut_lineage(self._mail)
        try:
            run = self._alone if self._should_gather(order) else self._side_by_side
            self._mail, done = run(order)
        except ProgramError as error:
            raise with_ids(error, self._source.ids) from None
        report = Report.joined([each.report for each in done])
        self._messages = int(report.tallies["messages"].sum())
        self._edges_left = sum(each.edges_left for each in done)
        self._thin_rounds = self._thin_rounds + 1 if self._messages < _THIN_ROUND else 0
        idle = not any(each.was_busy for each in done)
        if idle and order.superstep and self._job.schema.synchronous:
            # The last parcels were all for vertices that had settled, so this was no superstep.
            return replace(report, superstep=order.superstep, tallies=report.tallies[:0])
        return report

    def _cut_lineage(self, mail: Stage) -> None:
        earlier = self._cut
        self._mail = self._cut = mail.without_lineage()
        if earlier:
            earlier.uncache()

    def _should_gather(self, order: Order) -> bool:
        """Whether the run crawls from shard to shard, and what is left of it fits one task.

        A run that passes through the shards in order takes a round for each, and is left alone.
        """
        may_run_on = not self._job.schema.synchronous or order.last_superstep > order.superstep
        crawling = self._thin_rounds >= min(self._width + 2, _MOST_THIN_ROUNDS)
        fits = self._edges_left + 4 * self._graph.profile.vertices <= self._most_alone
        return may_run_on and (self._width == 1 or (crawling and fits))

    @property
    def _latest(self) -> Stage:
        """Where a task finds its shard's state."""
        return self._mail or self._graph.shards.cached()

    def _side_by_side(self, order: Order) -> tuple[Stage, list[Done]]:
        call = self._call(replace(order, last_superstep=min(order.superstep, order.last_superstep)))
        dense = self._topology.can_pull and 4 * self._messages > self._graph.profile.edges
        edges = self._topology.pulled if dense else self._topology.pushed
        task = partial(steps.advance, call)
        stage = edges.then(task, self._latest, width=self._width, keeping=self._shipment)
        if all(done := stage.run()):
            return stage, done
        self._topology.can_pull = False
        return self._side_by_side(order)

    def _alone(self, order: Order) -> tuple[Stage, list[Done]]:
        call, shards = self._call(order), self._graph.shards.cached()
        state = [self._topology.pushed, self._mail] if self._mail else []
        gathered = shards.then(partial(steps.gather, call), *state, width=1, keeping=self._shipment)
        stage = gathered.then(partial(steps.advance_alone, call), width=self._width)
        return stage, stage.run()

    def save(self, folder: str) -> list[int]:
        self._topology.pushed.then(partial(steps.save, self._call(), folder), self._latest).run()
        require_written(folder, self._width)
        return [int(bound) for bound in self._graph.bounds]

    def load(self, files: list[tuple[range, str]]) -> None:
        # The program may have come back from the checkpoint with parameters that `master` set.
        self._changed = {n: getattr(self._job.program, n) for n in self._job.schema.parameters}
        self._look_up(self._changed)
        task = partial(steps.load, self._call(), [(held, absolute(file)) for held, file in files])
        loaded = self._topology.pushed.then(task, width=self._width, keeping=self._shipment)
        loaded.run()
        self._cut_lineage(loaded)  # The files will soon be removed.

    def outcome(self) -> SparkOutcome:
        if self._mail is self._cut:  # An outcome needs mail that outlasts the job.
            self.advance(Order(0, -1, self._job.no_totals))
        assert self._mail
        return SparkOutcome(self._source, self._job, self._mail, self._call(), self._edges_left > 0)

    def close(self) -> None:
        self._topology.uncache()


def _with_numbers(graph: "SparkGraph", job: Job) -> "SparkGraph":
    """With numbers in the node columns that the state reads as ids."""
    for source in job.schema.state.values():
        column, types = source.column, graph.profile.node_types
        holds_ids = any(isinstance(part, VertexId) for part in source.field.parts())
        if column and holds_ids and not tables.has_numbers(types[column]):
            graph = graph.numbering(column)
    return graph
