"""Plain Python functions as cached machine code that runs without the GIL.

    @kernel
    def total(values: Span) -> int:
        result = 0
        for value in values:
            result += value
        return result

A kernel takes contiguous one-dimensional arrays, numbers and frames, and returns an integer or
nothing. Plain functions that it calls are compiled with it. It sees an array as a *span*, which
can be measured, sliced, looped over and indexed, with no bounds checks and no negative indexes;
integers narrower than 64 bits are read as int64. `kernel.each` spreads tasks over threads.

Only `backend` imports Numba, and only when the cache misses, so a warm start never loads it.
"""

from stepgraph.native.kernel import PerThread, kernel
from stepgraph.native.kinds import Span

__all__ = ["PerThread", "Span", "kernel"]
