"""A task as an executor sees it: records come in, records are posted, and a report goes back."""

import gc
import os
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any
from zipimport import zipimporter

from pyspark import Accumulator, AccumulatorParam, SparkFiles, TaskContext

from stepgraph.engines.spark import wire
from stepgraph.engines.spark.wire import Record
from stepgraph.errors import StepgraphError
from stepgraph.native import cache as kernels
from stepgraph.native import threads


class Post:
    """What one task has been sent, and what it sends."""

    def __init__(self, index: int, records: Iterator[Record]) -> None:
        self.index, self._records = index, records
        self._held: dict[str, list[Record]] = defaultdict(list)
        self.sent: deque[tuple[int, Record]] = deque()

    def stream(self) -> Iterator[Any]:
        """Everything, in any order, without holding on to it."""
        return (record.content for record in self._records)

    def all(self, tag: str) -> list[Any]:
        """In the order of their senders."""
        for record in self._records:
            self._held[record.tag].append(record)
        return [held.content for held in sorted(self._held[tag], key=lambda held: held.sender)]

    def one(self, tag: str) -> Any:
        (content,) = self.all(tag)
        return content

    def send(self, to: int, tag: str, content: Any) -> None:
        self.sent.append((to, Record(tag, self.index, content)))

    def keep(self, tag: str, content: Any) -> None:
        self.send(self.index, tag, content)


Task = Callable[[Post], Any]
"""What it returns is its report, which must be small."""


class ByIndex(AccumulatorParam[dict[int, Any]]):
    """Each task's report under its index, so that a retry replaces it and never counts twice."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, earlier: dict[int, Any], later: dict[int, Any]) -> dict[int, Any]:
        earlier.update(later)
        return earlier


def perform(
    task: Task,
    reports: Accumulator[dict[int, Any]],
    shuffled: bool,
    index: int,
    stream: Iterable[bytes],
) -> Iterator[bytes | memoryview]:
    """The chunks of what a task posts. For a shuffle, each follows the index of its shard."""
    stream = iter(stream)
    post, context = Post(index, wire.records(stream)), TaskContext.get()
    _find_a_cache()
    _shorten_chores(len(sys.modules))
    try:
        with threads.limit(int(context.cpus()) if context else None):
            report = task(post)
    except StepgraphError as error:  # It would be the same on a retry.
        report = error
        post.sent.clear()
    deque(stream, maxlen=0)  # Spark reuses a worker only if it has read all its input.
    reports.add({index: report})
    while post.sent:
        to, record = post.sent.popleft()
        for chunk in wire.chunks(record):
            if shuffled:
                yield int(to).to_bytes(8, "big")
            yield chunk


@cache
def _shorten_chores(modules: int) -> None:
    """Spare the worker most of an empty task's cost. It is due again when `modules` has grown.

    Around each task PySpark collects garbage among all that has been imported, and has each
    importer of its zip files read the whole index again. Python makes those anew if it needs them.
    """
    gc.collect()
    gc.freeze()
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


@cache
def _find_a_cache() -> None:
    """An executor may have no home. Its workers then share a folder that Spark removes."""
    try:
        kernels.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=kernels.folder()).close()
    except OSError:
        os.environ["STEPGRAPH_CACHE_DIR"] = SparkFiles.get("stepgraph-cache")
