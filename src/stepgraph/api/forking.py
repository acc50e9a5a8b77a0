"""Refusing a job in a forked process, where Polars would wait for ever for its parent's threads."""

import os
import re
from contextlib import suppress
from pathlib import Path

from stepgraph.errors import StepgraphError

_POLARS_THREADS = re.compile(r"polars-\d|async-executor|tokio")
_found = {"before a fork": False, "lost": False}


def _note_threads() -> None:
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):
            _found["before a fork"] |= bool(_POLARS_THREADS.match(name.read_text()))


def _lose_threads() -> None:
    _found["lost"] = _found["before a fork"]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_threads, after_in_child=_lose_threads)


def require_threads() -> None:
    if _found["lost"]:
        raise StepgraphError(
            "this process was forked from one that had used Polars, which does not survive that. "
            "Start it with multiprocessing.get_context('spawn'), or use threads"
        )
