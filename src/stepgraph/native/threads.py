"""One pool of threads for all kernels."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from stepgraph.errors import TooLargeError
from stepgraph.native import hooks

_MOST = 1024
_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def count() -> int:
    """How many threads kernels may use here: the `limit`, or else every core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(_limit.get() or cores or 1, _MOST)


@contextmanager
def limit(threads: int | None) -> Iterator[None]:
    token = _limit.set(threads or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST, "stepgraph")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def together(work: Callable[[], object], threads: int) -> None:
    """Run `work` on this thread and others at once. A failure stops them all, and is raised."""
    failures: list[BaseException] = []

    def attempt() -> None:
        hooks.current.abandoned = failures
        try:
            if not failures:
                work()
        except BaseException as failure:
            failures.append(failure)
        finally:
            hooks.current.abandoned = None

    others = []
    try:
        for _ in range(threads - 1):
            others.append(_pool().submit(attempt))
    except RuntimeError as error:
        failures.append(TooLargeError(f"{error}. Allow more memory, or give --threads 1"))
    attempt()
    # The others use memory that the caller will free, so even Ctrl-C must wait for them.
    while others := [other for other in others if not (other.cancel() or other.done())]:
        try:
            wait(others)
        except BaseException as interruption:
            failures.insert(0, interruption)
    if failures:
        raise failures[0]
