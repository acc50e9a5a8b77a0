"""Refusing a job that memory cannot hold, before the system kills it."""

from contextlib import suppress
from pathlib import Path

from stepgraph.errors import TooLargeError

_NEGLIGIBLE = 64 << 20
_CONTROL_GROUPS = Path("/sys/fs/cgroup")


def available() -> int:
    """The bytes that this process can still use, within any container's limit."""
    import psutil

    free = psutil.virtual_memory().available
    used = psutil.Process().memory_info()
    own = used.rss - getattr(used, "shared", 0)
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            folder = _CONTROL_GROUPS / controller / group.lstrip("/")
            for parent in (folder, *folder.parents) if controller in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    free = min(free, int((parent / name).read_text()) - own)
    return int(free)


def require(size: int) -> None:
    """Raise unless `size` more bytes fit, with a margin for what is reserved but not yet used."""
    if size < _NEGLIGIBLE:
        return
    import psutil

    free = available()
    if size + psutil.Process().memory_info().rss // 8 > free:
        raise TooLargeError(
            f"this job needs more memory than the {free / 2**30:.1f} GiB that is left. "
            "Run it on a larger machine, or on a cluster with --engine spark"
        )
