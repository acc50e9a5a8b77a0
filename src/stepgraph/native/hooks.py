"""The two things that a running kernel asks of Python: may it go on, and may it have memory."""

import threading
from collections.abc import Callable

import numpy as np

from stepgraph.native.memory import require

_ALLOWANCE = 128 << 20

current = threading.local()
"""`current.abandoned` is a list that is non-empty once this thread's work is no longer wanted."""

allowance = np.array([_ALLOWANCE], np.int64)
"""The bytes that kernels may still allocate before they ask again."""


class AbandonedError(Exception):
    """Ends a kernel whose fellow threads have failed or been interrupted."""


def poll(_: int) -> None:
    # Running any Python code at all is what lets the main thread's signal handlers run.
    if getattr(current, "abandoned", None):
        raise AbandonedError


def allow(size: int) -> None:
    require(size + _ALLOWANCE)
    allowance[0] = _ALLOWANCE


HOOKS: dict[str, Callable[[int], None]] = {"poll": poll, "allow": allow}
SYMBOLS = {f"stepgraph_{name}": id(hook) for name, hook in HOOKS.items()}
SYMBOLS["stepgraph_allowance"] = allowance.ctypes.data
