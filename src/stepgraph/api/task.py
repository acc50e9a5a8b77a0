"""A job from input to output, which may be several runs. It refuses early and cleans up last."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from stepgraph.api.graph import Graph, check_keywords, timing, wants_spark
from stepgraph.api.options import InputOptions, Options, OutputOptions, Progress, ReadKeywords
from stepgraph.api.result import Result, output_for
from stepgraph.engines.interface import holding
from stepgraph.engines.local import LocalGraph
from stepgraph.errors import InputError
from stepgraph.native import loader, threads
from stepgraph.stores.inputs import is_location
from stepgraph.stores.outputs import Output, require_unlabelled

_P = ParamSpec("_P")
_R = TypeVar("_R", bound=Result)
_FOR_EACH_RUN = ("engine", "master", "shards", "max_supersteps")
_SHOWINGS = ("plot", "report")
_ONLY_FOR_READING = {"nodes", *InputOptions.__optional_keys__}


@dataclass
class Task:
    options: dict[str, Any]
    seconds: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("read", "compile", "run", "write"), 0.0)
    )
    stages: int = 0
    phase: Progress = field(default_factory=lambda: Progress("reading"))

    def report(self, progress: Progress) -> None:
        self.phase = progress
        if watcher := self.options.get("progress"):
            watcher(progress)


current: ContextVar[Task | None] = ContextVar("task", default=None)


@contextmanager
def as_current(task: Task | None) -> Iterator[None]:
    token = current.set(task)
    try:
        yield
    finally:
        current.reset(token)


def algorithm(function: Callable[Concatenate[Graph, _P], _R]) -> Callable[Concatenate[Any, _P], _R]:
    """Make `function(graph, ..., **options)` a whole job that takes all the usual options.

    It may then be given anything that `Graph` takes, and it writes `output`. The function gets
    the options that it should pass on to `run`.
    """

    @functools.wraps(function)
    def job(graph: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if current.get() is not None and isinstance(graph, Graph):
            return function(graph, *arguments, **keywords)
        options = {name: keywords.pop(name) for name in keywords.keys() & Options.__optional_keys__}
        if unknown := keywords.keys() - set(function.__code__.co_varnames[1:]):
            raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
        passed = _among(options, _FOR_EACH_RUN)
        return perform(
            graph, options, lambda read: function(read, *arguments, **keywords, **passed)
        )

    return job


def perform(given: Any, options: dict[str, Any], work: Callable[[Graph], _R]) -> _R:
    check_keywords(options, Options)
    _check_outputs(given, options)
    task = Task(options)
    announcing = loader.announcing(lambda busy: _announce(task, busy))
    with as_current(task), holding(), threads.limit(options.get("threads")), announcing:
        graph = _graph(given, task)
        _check_labels(graph, options)
        with timing(task.seconds, "run"):
            result = work(graph)
        result._derive_from(graph)
        _write(result, task)
    if options.get("checkpoint") and result.stopped != "capped":
        from stepgraph.runtime import checkpoint

        checkpoint.clear(options["checkpoint"], task.stages)
    return result


def _check_outputs(given: Any, options: dict[str, Any]) -> None:
    location = options.get("output")
    if isinstance(given, Graph):
        inputs, local = given._inputs, isinstance(given._stored, LocalGraph)
    else:
        inputs, local = (*filter(is_location, (given, options.get("nodes"))),), is_location(given)
    if options.get("keep_iterations") and not is_location(location):
        raise InputError("--keep-iterations needs an output, beside which to write them")
    if location is not None:
        folder = wants_spark(options) or (False if local else None)
        output_for(location, frozenset(), options).check_for_table(inputs, folder)
    if showings := [name for name in _SHOWINGS if options.get(name) is not None]:
        from stepgraph.report import files

        for name in showings:
            files.check(
                name, Output(options[name], overwrite=options.get("overwrite", False)), inputs
            )
        files.require_apart(
            {name: options.get(name) for name in (*showings, "output", "checkpoint")}
        )


def _write(result: Result, task: Task) -> None:
    options = task.options
    if options.get("output") is not None:
        task.report(Progress("writing"))
        result.write(options["output"], **_among(options, OutputOptions.__optional_keys__))
    for name in _SHOWINGS:
        if options.get(name) is not None:
            task.report(Progress("writing"))
            getattr(result, name)(options[name], **_among(options, ("overwrite", "drop_labels")))


def _among(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _announce(task: Task, compiling: bool) -> None:
    if watcher := task.options.get("progress"):
        watcher(Progress("compiling") if compiling else task.phase)


def _is_given(option: object) -> bool:
    return option is not None and option is not False


def _graph(given: Any, task: Task) -> Graph:
    options = task.options
    if isinstance(given, Graph):
        misplaced = sorted(name for name in _ONLY_FOR_READING if _is_given(options.get(name)))
        if misplaced:
            raise InputError(f"the graph has been read already; give {misplaced[0]} to sg.read")
        graph = given
    else:
        task.report(task.phase)
        keywords = _among(options, ReadKeywords.__optional_keys__)
        graph = Graph(given, options.get("nodes"), **keywords | {"progress": task.report})  # type: ignore[arg-type]
        task.seconds["compile"] += graph._seconds["compile"]
    task.seconds["read"] = graph._seconds.get("read", 0.0)
    return graph


def _check_labels(graph: Graph, options: dict[str, Any]) -> None:
    if labels := graph._stored.profile.labels:
        if options.get("output") is not None:
            output_for(options["output"], labels, options).check()
        for name in ("checkpoint", "keep_iterations", *_SHOWINGS):
            if options.get(name):
                require_unlabelled(
                    labels, options.get("drop_labels", False), f"--{name.replace('_', '-')}"
                )
