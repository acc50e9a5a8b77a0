"""Running one program on one graph."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, Unpack

from stepgraph.api.cycles import cycle_error
from stepgraph.api.graph import Graph, wants_spark
from stepgraph.api.options import Options, Progress
from stepgraph.api.result import Finished, Result, output_for
from stepgraph.api.task import Task, as_current, current, perform
from stepgraph.engines.interface import Running, Stored
from stepgraph.engines.local import LocalGraph
from stepgraph.errors import InputError
from stepgraph.model.program import BaseProgram
from stepgraph.runtime.driver import Driver
from stepgraph.runtime.job import Job
from stepgraph.stores.outputs import require_unlabelled

_SHOWN_COUNTERS = 12


def run(program: BaseProgram, graph: Any, **options: Unpack[Options]) -> Result:
    """Run a program on a `Graph`, or on anything that a `Graph` can be made from."""
    task = current.get()
    if task is None or not isinstance(graph, Graph):
        return perform(graph, dict(options), lambda read: run(program, read, **options))
    # A job that the user's own plain Python starts meanwhile is not a stage of this one.
    with as_current(None):
        return _run_stage(task, program, graph, options)


def _run_stage(task: Task, program: BaseProgram, graph: Graph, options: Options) -> Result:
    stored = _placed(graph._stored, options)
    job = Job.of(program, stored.profile, stored.ids, stored.texts)
    stage, task.stages = task.stages, task.stages + 1
    cap = options.get("max_supersteps")
    keeping = stage == 0 and bool(task.options.get("keep_iterations"))
    if (cap or keeping) and not job.schema.synchronous:
        raise InputError(
            f"{'--max-supersteps' if cap else '--keep-iterations'} does not apply: "
            f"this job runs on the {job.schema.schedule} schedule, which has no supersteps"
        )
    task.report(Progress("running"))
    with closing(_start(stored, job, options)) as session:
        driver = Driver(job, session, cap)
        watchers = _watchers(task, stage, graph, driver)
        if keeping:
            watchers.insert(0, lambda _: _keep_iteration(task, graph, driver, session))
        stopped = driver.run(watchers, stepwise=keeping)
        outcome = session.outcome()
    strict = job.schema.schedule == "topological" and not getattr(program, "skip_cycles", False)
    if strict and (unfinished := outcome.unfinished()):
        stuck, engine = Graph._of(unfinished), options.get("engine")
        raise cycle_error(
            lambda blame: run(blame, stuck, engine=engine), job.schema.direction == "out"
        )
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
    task: Task, stage: int, graph: Graph, driver: Driver
) -> list[Callable[[Driver], None]]:
    watchers: list[Callable[[Driver], None]] = []
    if task.options.get("progress"):
        watchers.append(lambda _: task.report(_progress(driver, graph)))
    if location := task.options.get("checkpoint"):
        from stepgraph.runtime.checkpoint import Checkpoints

        if task.options.get("engine") == "debug":
            raise InputError("the debug engine keeps no checkpoints; use the local engine")
        dropping = task.options.get("drop_labels", False)
        require_unlabelled(graph._stored.profile.labels, dropping, "--checkpoint")
        size = 32 * graph.num_vertices + 4 * graph.num_edges
        checkpoints = Checkpoints(location, stage, driver, graph._stored.checksum, size)
        checkpoints.resume()
        watchers.append(checkpoints)
    return watchers


def _progress(driver: Driver, graph: Graph) -> Progress:
    schema, counters = driver.job.schema, driver.counters.largest(_SHOWN_COUNTERS)
    if schema.synchronous:
        return Progress("running", 0, 0, driver.superstep, driver.pending, counters)
    total = graph.num_vertices if schema.schedule == "topological" else 0
    return Progress("running", driver.history.computed, total, None, driver.pending, counters)


def _keep_iteration(task: Task, graph: Graph, driver: Driver, session: Running) -> None:
    """Each is a folder with one part, as a Hadoop job would leave it."""
    from stepgraph.stores.iterations import iteration_output

    output = output_for(task.options["output"], graph._stored.profile.labels, task.options)
    resumable = bool(task.options.get("checkpoint"))
    with iteration_output(output, driver.superstep - 1, resumable) as part:
        session.outcome().write(lambda table: table, part)
