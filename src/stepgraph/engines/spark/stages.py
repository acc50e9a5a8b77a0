"""The one way in which work is given to Spark: a task a shard, which may post to the others.

All data lies in RDDs with one partitioner, so any of them can be read side by side with no
shuffle. A task's report comes back in an accumulator under the task's index, so that a retry
replaces it and is never counted twice.
"""

import os
import queue
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import (
    RDD,
    AccumulatorParam,
    SparkContext,
    SparkFiles,
    StorageLevel,
    TaskContext,
    accumulators,
)

from stepgraph.engines.interface import holding
from stepgraph.errors import ClusterError, StepgraphError
from stepgraph.native import cache as kernels
from stepgraph.native import threads

_IN_MEMORY = StorageLevel.MEMORY_AND_DISK_DESER


class Post:
    """What one task has been sent, and what it sends."""

    def __init__(self, index: int, records: Iterator[Any]) -> None:
        self.index, self._records = index, records
        self._held: dict[str, list[tuple[int, Any]]] = defaultdict(list)
        self.sent: list[Any] = []

    def stream(self) -> Iterator[Any]:
        """Everything, in any order, without holding on to it."""
        return (content for _, (_, _, content) in self._records)

    def all(self, tag: str) -> list[Any]:
        """In the order of their senders."""
        for _, (held, sender, content) in self._records:
            self._held[held].append((sender, content))
        return [content for _, content in sorted(self._held[tag], key=lambda record: record[0])]

    def one(self, tag: str) -> Any:
        (content,) = self.all(tag)
        return content

    def send(self, to: int, tag: str, content: Any) -> None:
        self.sent.append((to, (tag, self.index, content)))

    def keep(self, tag: str, content: Any) -> None:
        self.send(self.index, tag, content)


class _ByIndex(AccumulatorParam[dict[int, Any]]):
    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, earlier: dict[int, Any], later: dict[int, Any]) -> dict[int, Any]:
        earlier.update(later)
        return earlier


def _itself(key: int) -> int:
    return key


def _perform(
    task: Callable[[Post], Any], reports: Any, index: int, records: Iterator[Any]
) -> Iterator[Any]:
    post, context = Post(index, records), TaskContext.get()
    _find_a_cache()
    try:
        with threads.limit(int(context.cpus()) if context else None):
            report = task(post)
    except StepgraphError as error:  # It would be the same on a retry.
        report, post.sent = error, []
    for _ in records:  # Spark reuses a worker only if it has read all its input.
        pass
    reports.add({index: report})
    post.sent.reverse()
    while post.sent:
        yield post.sent.pop()


@cache
def _find_a_cache() -> None:
    """An executor may have no home. Its workers then share a folder that Spark removes."""
    try:
        kernels.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=kernels.folder()).close()
    except OSError:
        os.environ["STEPGRAPH_CACHE_DIR"] = SparkFiles.get("stepgraph-cache")


class Stage:
    """Records for each of `width` shards. Its shuffle's files go when nothing refers to it."""

    def __init__(self, rdd: RDD[Any], width: int, parents: Sequence[object] = ()) -> None:
        self.rdd, self.width, self._parents = rdd, width, parents
        self._reports: Any = None
        self._cached = False
        self._cleanup: Any = None

    @classmethod
    def empty(cls, context: SparkContext, width: int) -> "Stage":
        return cls(context.emptyRDD().partitionBy(width, _itself), width)

    def then(
        self,
        task: Callable[[Post], Any],
        *others: "Stage",
        width: int | None = None,
        keeping: object = None,
    ) -> "Stage":
        """The records that `task` posts, given these and the `others`. Nothing runs yet.

        With no `width`, a task may post only to itself, and nothing is shuffled.
        """
        context, joined = self.rdd.context, self.rdd._jrdd
        for other in others:
            joined = joined.union(other.rdd._jrdd)
        reports = context.accumulator({}, _ByIndex())
        # PySpark's own union would pass every record through Python once more.
        rdd: RDD[Any] = RDD(joined, context, self.rdd._jrdd_deserializer)
        rdd = rdd.mapPartitionsWithIndex(
            partial(_perform, task, reports), preservesPartitioning=not width
        )
        stage = Stage(
            rdd.partitionBy(width, _itself) if width else rdd,
            width or self.width,
            (self, *others, keeping),
        )
        stage._reports = reports
        shuffle = _shuffle_of(stage.rdd) if width else None
        stage._cleanup = when_unused(stage, partial(_forget, context, reports.aid, shuffle))
        return stage

    def run(self) -> list[Any]:
        """Run it, and return the tasks' reports in order. The first task's error is raised."""
        try:
            self.rdd._jrdd.count()
        except Py4JJavaError as error:
            self.raise_any()
            raise _explained(error) from error
        self.raise_any()
        return [report for _, report in sorted(self._reports.value.items())]

    def raise_any(self) -> None:
        """Raise the first error that a task has reported, here or in a stage just before."""
        for stage in (*self._parents, self):
            if isinstance(stage, Stage) and stage._reports is not None:
                for _, report in sorted(stage._reports.value.items()):
                    if isinstance(report, StepgraphError):
                        raise report

    def cached(self) -> "Stage":
        """Keep the records in memory until the job ends."""
        if not self._cached:
            with holding() as held:
                self.rdd._jrdd.persist(self.rdd.context._getJavaStorageLevel(_IN_MEMORY))
                self._cached = True
                held.callback(self.uncache)
        return self

    def uncache(self) -> None:
        if self._cached:
            self._cached = False
            with suppress(Py4JError, OSError):
                self.rdd._jrdd.unpersist(True)

    def without_lineage(self) -> "Stage":
        """The same records, stored on two executors, with no memory of how they were made."""
        context = self.rdd.context
        copy = self.rdd._jrdd.union(Stage.empty(context, self.width).rdd._jrdd)
        alone = context.master.partition("[")[0] == "local"
        copy.persist(
            context._getJavaStorageLevel(
                StorageLevel.DISK_ONLY if alone else StorageLevel.DISK_ONLY_2
            )
        )
        copy.rdd().localCheckpoint()
        stage = Stage(RDD(copy, context, self.rdd._jrdd_deserializer), self.width)
        stage._cached = True
        with holding() as held:
            held.callback(stage.uncache)
            try:
                copy.count()
            except Py4JJavaError as error:
                raise _explained(error) from error
        return stage

    def keep_for_ever(self) -> None:
        """Leave its shuffle to Spark's own cleaner, which knows when a DataFrame is done with it."""
        self._cleanup.detach()

    def contents(self) -> Iterator[Any]:
        """Bring the records to the driver, one shard's at a time."""
        try:
            for _, (_, _, content) in self.rdd.toLocalIterator():
                yield content
        except Py4JJavaError as error:
            raise _explained(error) from error
        self.raise_any()


def _explained(error: Py4JJavaError) -> ClusterError:
    lines = [
        line for line in str(error.java_exception.getMessage()).splitlines() if line[:1].strip()
    ]
    cause = next(
        (line for line in reversed(lines) if "Error" in line or "Exception" in line), lines[0]
    )
    advice = "See the executors' logs; with --checkpoint, a run carries on from where it was"
    if "No module named" in cause:
        advice = "Every executor needs stepgraph, and what the program imports, in its Python"
    return ClusterError(f"Spark gave up: {cause[:500].rstrip('.')}. {advice}")


def _shuffle_of(rdd: RDD[Any]) -> int:
    shuffled = rdd._jrdd.rdd().dependencies().head().rdd()
    return int(shuffled.dependencies().head().shuffleId())


def _forget(context: SparkContext, accumulator: int, shuffle: int | None) -> None:
    accumulators._accumulatorRegistry.pop(accumulator, None)
    if shuffle is not None and context._jsc is not None:
        context._jsc.sc().cleaner().get().doCleanupShuffle(shuffle, True)


def when_unused(owner: object, chore: Callable[[], object]) -> Any:
    """Do a chore once nothing refers to `owner`. A finaliser may interrupt a call to the JVM, so
    a thread of its own does it."""
    finaliser = weakref.finalize(owner, _chores().put, chore)
    finaliser.atexit = False
    return finaliser


@cache
def _chores() -> "queue.SimpleQueue[Callable[[], object]]":
    chores: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def work() -> None:
        while True:
            with suppress(Exception):  # The session has stopped, and taken it all away.
                chores.get()()

    threading.Thread(target=work, name="stepgraph-cleaner", daemon=True).start()
    return chores
