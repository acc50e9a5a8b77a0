"""The one way in which work is given to Spark: a task a shard, which may post to the others.

All stages of one width have one partitioner, so they can be read side by side with no shuffle.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel

from stepgraph.engines.interface import holding
from stepgraph.engines.spark import jvm, tasks, wire
from stepgraph.errors import StepgraphError


class Stage:
    """Records for each of `width` shards. Its shuffle's files go when nothing refers to it."""

    def __init__(
        self, context: SparkContext, rdd: Any, width: int, needs: Sequence[object] = ()
    ) -> None:
        self.context, self.width, self._rdd = context, width, rdd
        self._needs = needs
        """What must outlive it, so that Spark can run its tasks again."""
        self._reports: Any = None
        self._shuffle: Any = None
        self._cleanup: Any = None
        self._cached = False

    @classmethod
    def empty(cls, context: SparkContext, width: int) -> "Stage":
        return cls(context, jvm.empty(context, width), width)

    @classmethod
    def of(cls, contents: RDD[Any]) -> "Stage":
        """An RDD's elements as records. It cannot be read beside another stage."""
        chunks = contents.flatMap(lambda content: wire.chunks(wire.Record("", 0, content)))
        return cls(contents.context, jvm.in_java(chunks), contents.getNumPartitions())

    def then(
        self, task: tasks.Task, *others: "Stage", width: int | None = None, keeping: object = None
    ) -> "Stage":
        """The records that `task` posts, given these and the `others`. Nothing runs yet.

        With no `width`, a task may post only to itself, and nothing is shuffled.
        """
        context, joined = self.context, self._rdd
        for other in others:
            joined = joined.union(other._rdd)
        reports = context.accumulator({}, tasks.ByIndex())
        perform: Any = partial(tasks.perform, task, reports, width is not None)
        received = jvm.in_python(context, joined)
        posted = jvm.in_java(received.mapPartitionsWithIndex(perform, width is None))
        rdd, shuffle = jvm.shuffled(context, posted, width) if width else (posted, None)
        stage = Stage(context, rdd, width or self.width, (self, *others, keeping))
        stage._reports, stage._shuffle = reports, shuffle
        stage._cleanup = jvm.when_unused(stage, partial(jvm.forget, context, reports, shuffle))
        return stage

    def run(self) -> list[Any]:
        """Run it, and return the tasks' reports in order. The first task's error is raised."""
        try:
            jvm.compute(self.context, self._rdd, self._shuffle)
        finally:
            self._raise_reported()
        return self._reported()

    def contents(self) -> Iterator[Any]:
        """Bring the records to the driver, one shard's at a time."""
        try:
            yield from _contents(jvm.fetch(self.context, self._rdd))
        finally:
            self._raise_reported()

    def _reported(self) -> list[Any]:
        reports = {} if self._reports is None else self._reports.value
        return [reports[index] for index in sorted(reports)]

    def _raise_reported(self) -> None:
        """A task that reports an error posts nothing, so none of the later ones can be trusted."""
        for stage in reversed(self._lineage()):
            for report in stage._reported():
                if isinstance(report, StepgraphError):
                    raise report from None

    def _lineage(self) -> list["Stage"]:
        """This stage and all that it is made from, nearest first."""
        found, seen = [self], {self}
        for stage in found:
            new = {need for need in stage._needs if isinstance(need, Stage)} - seen
            found += new
            seen |= new
        return found

    def cached(self) -> "Stage":
        """Keep the records in memory until the job ends."""
        if not self._cached:
            self._persist(StorageLevel.MEMORY_AND_DISK_DESER)
        return self

    def _persist(self, level: StorageLevel) -> None:
        with holding() as held:
            held.callback(self.uncache)
            self._cached = True
            jvm.persist(self.context, self._rdd, level)

    def uncache(self) -> None:
        if self._cached:
            self._cached = False
            jvm.unpersist(self._rdd)

    def uncache_earlier(self) -> None:
        """Free the stages that this is made from, except those that could not be made again."""
        for stage in self._lineage()[1:]:
            if stage._needs:
                stage.uncache()

    def without_lineage(self) -> "Stage":
        """The same records, on two executors until the job ends, with no memory of their making."""
        copy = self._rdd.union(jvm.empty(self.context, self.width))
        stage = Stage(self.context, copy, self.width)
        alone = str(self.context.master).partition("[")[0] == "local"
        stage._persist(StorageLevel.DISK_ONLY if alone else StorageLevel.DISK_ONLY_2)
        copy.rdd().localCheckpoint()
        with jvm.explaining():
            copy.count()  # Only a job that is waited for in this way cuts a lineage.
        self._raise_reported()
        return stage

    def handed_over(self) -> RDD[Any]:
        """The records' contents, for the user. Spark's own cleaner will remove this shuffle."""
        self._cleanup.detach()
        return jvm.in_python(self.context, self._rdd).mapPartitions(_contents)


def _contents(stream: Iterable[bytes]) -> Iterator[Any]:
    return (record.content for record in wire.records(stream))
