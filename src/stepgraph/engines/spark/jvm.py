"""Every call that goes beneath PySpark's own API. An `rdd` here is a Java RDD of byte strings.

PySpark's `union` and `partitionBy` would unpickle and pickle each record once more.
"""

import queue
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import RDD, SparkContext, StorageLevel, accumulators
from pyspark.serializers import NoOpSerializer

from stepgraph.errors import ClusterError


@cache
def _member(owner: Any, name: str) -> Any:
    """Each look-up would be a call to the JVM."""
    return getattr(owner, name)


def in_python(context: SparkContext, rdd: Any) -> RDD[bytes]:
    return RDD(rdd, context, NoOpSerializer())


def in_java(mapped: Any) -> Any:
    """Of a PySpark RDD whose last step yields byte strings."""
    mapped._bypass_serializer = True
    return mapped._jrdd


def shuffled(context: SparkContext, rdd: Any, width: int) -> tuple[Any, Any]:
    """Of an RDD in which each string follows its partition's index. Also gives the shuffle."""
    java = context._jvm
    pairs = _member(java, "org.apache.spark.api.python.PairwiseRDD")(rdd.rdd()).asJavaPairRDD()
    pairs = pairs.partitionBy(_member(java, "org.apache.spark.HashPartitioner")(width))
    values = _member(_member(java, "org.apache.spark.api.python.PythonRDD"), "valueOfPair")
    return values(pairs), pairs.rdd().dependencies().head()


def empty(context: SparkContext, width: int) -> Any:
    """With the partitioner of every shuffle of that width."""
    return shuffled(context, context._jsc.emptyRDD(), width)[0]


def persist(context: SparkContext, rdd: Any, level: StorageLevel) -> None:
    rdd.persist(context._getJavaStorageLevel(level))


def unpersist(rdd: Any) -> None:
    with suppress(Py4JError, OSError):  # The session has stopped, and taken it away.
        rdd.unpersist(True)


def compute(context: SparkContext, rdd: Any, shuffle: Any = None) -> None:
    """Run an RDD's tasks or, given its shuffle, only those that write that. Ctrl-C cancels them."""
    if shuffle is None:
        job = rdd.countAsync()
        wait, cancel = job.get, partial(job.cancel, True)
    else:
        for_ever = _member(_member(context._jvm, "scala.concurrent.duration.Duration"), "Inf")()
        job = context._jsc.sc().submitMapStage(shuffle)
        wait, cancel = partial(job.result, for_ever, None), job.cancel
    # Ctrl-C in the middle of a call would break this thread's connection to the JVM.
    waiting = _waiters().submit(wait)
    try:
        with explaining():
            waiting.result()
    except KeyboardInterrupt:
        cancel()
        raise


def fetch(context: SparkContext, rdd: Any) -> Iterator[bytes]:
    """Bring an RDD to the driver, a partition at a time. Ctrl-C cancels its tasks."""
    tag = f"stepgraph-{uuid.uuid4()}"
    context.addJobTag(tag)  # The thread that serves the partitions starts with a copy of the tags.
    try:
        partitions = in_python(context, rdd).toLocalIterator()
    finally:
        context.removeJobTag(tag)
    try:
        with explaining():
            yield from partitions
    except KeyboardInterrupt:
        context.cancelJobsWithTag(tag)
        raise


@cache
def _waiters() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, "stepgraph-spark")


@contextmanager
def explaining() -> Iterator[None]:
    """Turn a failed job's many lines into one."""
    try:
        yield
    except Py4JJavaError as error:
        failure = error.java_exception
        if "ExecutionException" in failure.getClass().getName():
            failure = failure.getCause()
        message = str(failure.getMessage())
        lines = [line for line in message.splitlines() if line[:1].strip()]
        causes = [line for line in lines if "Error" in line or "Exception" in line]
        cause = (causes[-1] if causes else lines[0])[:500].rstrip(".")
        advice = "See the executors' logs; with --checkpoint, a run carries on from where it was"
        if "No module named" in cause:
            advice = "Every executor needs stepgraph, and what the program imports, in its Python"
        raise ClusterError(f"Spark gave up: {cause}. {advice}") from error


def forget(context: SparkContext, accumulator: Any, shuffle: Any) -> None:
    """Spark itself would keep a shuffle's files until its driver next collects garbage."""
    accumulators._accumulatorRegistry.pop(accumulator.aid, None)
    if shuffle is not None:
        context._jsc.sc().cleaner().get().doCleanupShuffle(shuffle.shuffleId(), True)


def when_unused(owner: object, chore: Callable[[], object]) -> Any:
    """Do a chore once nothing refers to `owner`, unless what this returns is detached.

    A finaliser may interrupt a call to the JVM, so a thread of its own does the chore.
    """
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
