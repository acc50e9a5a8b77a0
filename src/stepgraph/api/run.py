"""Running one program on one graph."""

from collections.abc import Callable
from typing import Any, Unpack

from stepgraph.api.graph import Graph, wants_spark
from stepgraph.api.options import Options, Progress
from stepgraph.api.result import Finished, Result, output_for
from stepgraph.api.task import Task, current, perform
from stepgraph.engines.interface import Running, Stored
from stepgraph.engines.local import LocalGraph
from stepgraph.errors import CycleError, InputError
from stepgraph.model.program import BaseProgram, Program
from stepgraph.model.values import NO_ID, Id, Min
from stepgraph.runtime.driver import Driver
from stepgraph.runtime.job import Job

_SHOWN_IN_A_CYCLE = 30
_SHOWN_COUNTERS = 12


def run(program: BaseProgram, graph: Any, **options: Unpack[Options]) -> Result:
    """Run a program on a `Graph`, or on anything that a `Graph` can be made from."""
    task = current.get()
    if task is None:
        return perform(graph, dict(options), lambda read: run(program, read, **options))
    stored = _placed(graph._stored, options)
    job = Job.of(program, stored.profile, stored.ids, stored.texts)
    stage, task.stages = task.stages, task.stages + 1
    for name in () if job.schema.synchronous else ("max_supersteps", "keep_iterations"):
        if options.get(name) or (name == "keep_iterations" and task.options.get(name)):
            raise InputError(
                f"--{name.replace('_', '-')} does not apply: "
                f"this job runs on the {job.schema.schedule} schedule, which has no supersteps"
            )
    task.report(Progress("running"))
    session = _start(stored, job, options)
    try:
        driver = Driver(job, session, options.get("max_supersteps"))
        stepwise = bool(task.options.get("keep_iterations"))
        stopped = driver.run(_watchers(task, stage, graph, driver, session), stepwise)
        outcome = session.outcome()
    finally:
        session.close()
    if job.schema.schedule == "topological" and (unfinished := outcome.unfinished()):
        raise _cycle(Graph._of(unfinished), job, options)
    figures = driver.history, driver.superstep, stopped, driver.totals, task.seconds
    return Result(Finished(graph, job, outcome, *figures))


def _placed(stored: Stored, options: Options) -> Stored:
    """The graph where the engine needs it."""
    if wants_spark(options):
        from stepgraph.engines.spark.placing import on_spark

        return on_spark(stored, options.get("master"), options.get("shards"))
    if options.get("engine") and not isinstance(stored, LocalGraph):
        return LocalGraph(stored.whole(), stored.profile)
    return stored


def _start(stored: Stored, job: Job, options: Options) -> Running:
    if options.get("engine") == "debug" and isinstance(stored, LocalGraph):
        from stepgraph.engines.debug import DebugSession

        return DebugSession(stored, job)
    return stored.start(job, options.get("shards"))


def _watchers(
    task: Task, stage: int, graph: Graph, driver: Driver, session: Running
) -> list[Callable[[Driver], None]]:
    watchers: list[Callable[[Driver], None]] = []
    if task.options.get("progress"):
        watchers.append(lambda _: task.report(_progress(driver, graph)))
    if task.options.get("keep_iterations"):
        watchers.append(lambda _: _keep_iteration(task, stage, graph, driver, session))
    if location := task.options.get("checkpoint"):
        from stepgraph.runtime.checkpoint import Checkpoints

        if task.options.get("engine") == "debug":
            session.save("")
        size = 32 * graph.num_vertices + 4 * graph.num_edges
        checkpoints = Checkpoints(location, stage, driver, graph._stored.checksum, size)
        checkpoints.resume()
        watchers.append(checkpoints)
    return watchers


def _progress(driver: Driver, graph: Graph) -> Progress:
    schema, counters = driver.job.schema, driver.counters.largest(_SHOWN_COUNTERS)
    if schema.synchronous:
        return Progress("running", 0, 0, driver.superstep, driver.pending, counters)
    done = sum(int(tallies["active"].sum()) for tallies in driver.history.tallies)
    total = graph.num_vertices if schema.schedule == "topological" else 0
    return Progress("running", done, total, None, driver.pending, counters)


def _keep_iteration(task: Task, stage: int, graph: Graph, driver: Driver, session: Running) -> None:
    """Each is a folder with one part, as a Hadoop job would leave it."""
    from stepgraph.stores.iterations import iteration_output

    output = output_for(task.options["output"], graph._stored.profile.labels, task.options)
    with iteration_output(
        output, driver.superstep - 1, bool(task.options.get("checkpoint"))
    ) as part:
        session.outcome().write(lambda table: table, part)


class _Blame(Program):
    """Each vertex that never computed finds the smallest such vertex that it waits for."""

    class State:
        stuck: bool
        awaited: Id = NO_ID

    class Totals:
        first: Id = Min

    Message = Id
    combine = min

    def compute(self, v: Any, messages: Any) -> None:
        if v.stuck and v.superstep == 0:
            v.broadcast(v.id)
        elif v.stuck:
            v.awaited = messages[0]
            v.add("first", v.id)
        v.vote_to_halt()


class _BlameBackwards(_Blame):
    direction = "in"


def _cycle(graph: Graph, job: Job, options: Options) -> CycleError:
    forwards = job.schema.direction == "out"
    token = current.set(Task({}))
    try:
        blamed = run(
            _Blame() if forwards else _BlameBackwards(), graph, engine=options.get("engine")
        )
    finally:
        current.reset(token)
    route = blamed.trace("awaited", blamed.totals.first)
    cycle = route[route.index(route[-1]) : -1][:: -1 if forwards else 1]
    start = cycle.index(min(cycle))
    cycle = cycle[start:] + cycle[:start]
    shown = [*map(repr, cycle[:_SHOWN_IN_A_CYCLE])]
    if len(cycle) > _SHOWN_IN_A_CYCLE:
        shown.append(f"({len(cycle) - _SHOWN_IN_A_CYCLE:,} more)")
    return CycleError(
        f"the graph has a cycle: {' -> '.join([*shown, shown[0]])}. Remove one of its edges", cycle
    )
