"""Sorting in two steps: one pass deals rows into buckets, and each is sorted inside the cache."""

from typing import Any

import numpy as np

from stepgraph.native import Span, threads
from stepgraph.native.primitives import copy, outlined

_DIGITS = 1 << 11
_FEW = 24
_TASK_ROWS = 1 << 16


def task_count(rows: int) -> int:
    """How many equal tasks a pass over some rows is worth."""
    return min(rows // _TASK_ROWS + 1, 4 * threads.count()) if rows > _TASK_ROWS else 1


def share(task: int, tasks: int, rows: int) -> tuple[int, int]:
    """The range of rows that falls to a task."""
    return task * rows // tasks, (task + 1) * rows // tasks


def deal(counts: Span, buckets: int) -> Span:
    """Turn each task's bucket counts into its write positions; return the buckets' bounds."""
    table = counts.reshape(-1, buckets)
    bounds = np.zeros(buckets + 1, np.int64)
    np.cumsum(table.sum(axis=0), out=bounds[1:])
    table[:] = table.cumsum(axis=0) - table + bounds[:-1]
    return bounds


def scratch_for(rows: int) -> Span:
    """Room for `sort_pairs` to sort this many rows."""
    return np.empty(2 * rows + _DIGITS, np.int64)


@outlined
def sort_pairs(keys: Span, values: Span, scratch: Span, mask: int) -> None:
    """Stably sort keys, as unsigned and by the bits in `mask`, with their values if any."""
    count = len(keys)
    if count <= _FEW:
        _insertion_sort(keys, values, mask)
        return
    varying = 0
    for key in keys:
        varying |= key ^ keys[0]
    varying &= mask
    width = 11 if count > 2048 else 8 if count > 128 else 6
    places = scratch[0 : 1 << width]
    from_keys, to_keys = keys, scratch[_DIGITS : _DIGITS + count]
    from_values, to_values = values, scratch[_DIGITS + count : _DIGITS + count + len(values)]
    shift, swapped = 0, False
    while shift < 64:
        if (varying >> shift) & 1:
            _radix_pass(from_keys, from_values, to_keys, to_values, places, shift)
            from_keys, to_keys, from_values, to_values = to_keys, from_keys, to_values, from_values
            shift, swapped = shift + width, not swapped
        else:
            shift += 1
    if swapped:
        copy(from_keys, keys)
        copy(from_values, values)


def _radix_pass(
    keys: Span, values: Span, to_keys: Span, to_values: Span, places: Span, shift: int
) -> None:
    top = len(places) - 1
    for digit in range(len(places)):
        places[digit] = 0
    for key in keys:
        places[(key >> shift) & top] += 1
    total = 0
    for digit in range(len(places)):
        places[digit], total = total, total + places[digit]
    for row in range(len(keys)):
        key = keys[row]
        place = places[(key >> shift) & top]
        places[(key >> shift) & top] = place + 1
        to_keys[place] = key
        if len(values):
            to_values[place] = values[row]


def scrambled(word: int) -> int:
    """A hash in which every bit depends on all of a word's."""
    for factor in (-0x61C8864680B583EB, 0x2545F4914F6CDD1D):
        word = (word ^ ((word >> 32) & 0xFFFFFFFF)) * factor
    return word ^ ((word >> 29) & 0x7FFFFFFFF)


def below(left: Any, right: Any) -> Any:
    """Compare two words as unsigned."""
    return np.uint64(left) < np.uint64(right)


def _insertion_sort(keys: Span, values: Span, mask: int) -> None:
    for row in range(1, len(keys)):
        place = row
        while place > 0 and below(keys[place] & mask, keys[place - 1] & mask):
            keys[place], keys[place - 1] = keys[place - 1], keys[place]
            if len(values):
                values[place], values[place - 1] = values[place - 1], values[place]
            place -= 1
