"""Refusing a job that memory cannot hold, before the system kills it."""

import errno
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from stepgraph.errors import TooLargeError
from stepgraph.native.kinds import Span

_NEGLIGIBLE = 64 << 20
_RESERVE = 128 << 20
"""Kept free under a hard limit, since Polars ends the process if an allocation fails."""
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def _hard_limits() -> dict[str, int]:
    """Those that make an allocation fail, by psutil's name for what each counts."""
    if sys.platform != "linux":
        return {}
    import resource

    limits = {"vms": resource.RLIMIT_AS, "data": resource.RLIMIT_DATA}
    return {name: most for name, of in limits.items() if (most := resource.getrlimit(of)[0]) >= 0}


def _is_negligible(size: int) -> bool:
    return size < _NEGLIGIBLE and not _hard_limits()


def _own() -> int:
    import psutil

    used = psutil.Process().memory_info()
    return int(used.rss - getattr(used, "shared", 0))


def available() -> int:
    """The bytes that this process can still use, within any container's limit."""
    import psutil

    free = psutil.virtual_memory().available
    used = psutil.Process().memory_info()
    for usage, most in _hard_limits().items():
        free = min(free, most - getattr(used, usage) - _RESERVE)
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            folder = _CONTROL_GROUPS / controller / group.lstrip("/")
            for parent in (folder, *folder.parents) if controller in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    free = min(free, int((parent / name).read_text()) - _own())
    return max(int(free), 0)


def require(size: int) -> None:
    """Raise unless `size` more bytes fit, with a margin for what is reserved but not yet used."""
    if _is_negligible(size):
        return
    if size + _own() // 8 > available():
        gc.collect()  # A run that failed may still hold its memory.
        if size + _own() // 8 > available():
            raise _refusal()


def _refusal() -> TooLargeError:
    return TooLargeError(
        f"this job needs more memory than the {available() >> 20:,} MiB that is left. "
        "Run it on a larger machine, or on a cluster with --engine spark"
    )


@contextmanager
def refusing() -> Iterator[None]:
    """Give any library's lack of memory as our own."""
    try:
        require(1)
        yield
    except MemoryError as error:
        if isinstance(error, TooLargeError):
            raise
        raise _refusal() from error


def is_short(size: int) -> bool:
    """Whether so many more bytes would take much of what is left."""
    return size > 0 and not _is_negligible(size) and 3 * size > available()


@contextmanager
def spill_file() -> Iterator[IO[bytes]]:
    """A file with no name. Once it is mapped, the system keeps it in memory only as it can."""
    import tempfile

    try:
        with tempfile.TemporaryFile() as file:
            yield file
    except OSError as error:
        if error.errno == errno.ENOMEM:  # A limit on addresses counts mapped files too.
            raise _refusal() from error
        raise TooLargeError(
            f"this graph fits neither in memory nor in {tempfile.gettempdir()} ({error}). "
            "Set TMPDIR to a folder with more room"
        ) from error


def for_edges(count: int, dtype: Any) -> Span:
    """An empty array with an item for each edge, which goes to disk if memory is short."""
    size = int(count) * np.dtype(dtype).itemsize
    if not is_short(size):
        return np.empty(count, dtype)
    with spill_file() as file:
        # Without its blocks, a full disk would end the process at some later write.
        getattr(os, "posix_fallocate", lambda *_: None)(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=count))
