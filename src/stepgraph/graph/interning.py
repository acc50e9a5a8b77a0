"""Numbering texts, or scattered integers, in their order.

All threads enter the ids in one hash table, the distinct ones are sorted seven bytes at a time,
and each row's slot in the table is replaced by its rank.

An entry is two words, a head and a tail. A text of up to 12 bytes lies in them as in Arrow's view;
a longer one has part of its hash in the head and its address in the tail. An integer is the tail.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from stepgraph.graph.pieces import INLINE, Pieces, text_address, text_series, word_at
from stepgraph.graph.sorting import below, deal, scratch_for, share, sort_pairs, task_count
from stepgraph.native import PerThread, Span, kernel
from stepgraph.native.memory import for_edges
from stepgraph.native.primitives import (
    address_of,
    compare_swap,
    copy,
    load_acquire,
    prefetch,
    span_at,
    store_release,
)

_EMPTY, _BUSY, _INTEGER = 0, -1, 1
_LOW = 0xFFFFFFFF
_SIGN = -(1 << 63)
_BATCH = 64
_MOST_PROBES = 512
_LISTED = np.dtype([("key", np.int64), ("slot", np.uint32), ("bucket", np.uint32)])
_BUCKET_ROWS = 1 << 13


class _FullError(Exception):
    """There were more distinct ids than estimated."""


def intern(columns: Sequence[pl.Series]) -> tuple[pl.Series, Span]:
    """The distinct values in order, and each row's position among them."""
    text = columns[0].dtype == pl.String
    pieces = Pieces([each if text else each.cast(pl.Int64) for each in columns], 16 if text else 8)
    numbers = for_edges(pieces.length, np.uint32)
    capacity = 64 + 2 * _estimate_distinct(pieces, text)
    while True:
        table = np.zeros(2 * capacity, np.int64)
        try:
            batch = PerThread(lambda _: np.empty(3 * _BATCH, np.int64))
            _enter.each(len(pieces), pieces.table, text, table, numbers, batch)
            break
        except _FullError:
            capacity *= 2
    slots = _sorted_slots(table)
    ranks = np.empty(capacity, np.uint32)
    tasks = task_count(len(slots))
    sizes = np.zeros(len(slots) + 1, np.int64)
    entries = np.empty(2 * len(slots), np.int64)
    _rank.each(tasks, tasks, slots, table, ranks, entries, sizes[1:])
    del table
    renumber.each(task_count(len(numbers)), task_count(len(numbers)), numbers, ranks)
    if not text:
        return pl.Series(entries[1::2]), numbers
    offsets = np.cumsum(sizes, out=sizes)
    content = np.empty(offsets[-1], np.uint8)
    _copy_texts.each(tasks, tasks, entries, offsets, content)
    return text_series(offsets, content), numbers


def _mix(state: int, word: int) -> int:
    state = (state ^ word) * -0x61C8864680B583EB
    return (state ^ ((state >> 32) & _LOW)) * 0x2545F4914F6CDD1D


def _length(head: int) -> int:
    return (head & _LOW) - 2


def _entry(piece: Any, row: int, text: int) -> tuple[int, int, int]:
    """The head, the tail and the 32-bit hash of a row."""
    words = span_at(np.int64, piece.address, 0)
    if not text:
        return _INTEGER, words[row], (_mix(0, words[row]) >> 32) & _LOW
    head, tail = words[2 * row] + 2, words[2 * row + 1]
    length = _length(head)
    if length <= INLINE:
        return head, tail, (_mix(_mix(0, head), tail) >> 32) & _LOW
    address, state = text_address(piece, row), length
    for offset in range(0, length, 8):
        state = _mix(state, word_at(address, length, offset))
    return (state << 32) | (length + 2), address, (state >> 32) & _LOW


def _same_text(left: int, right: int, length: int) -> bool:
    difference = 0
    for offset in range(0, length, 8):
        difference |= word_at(left, length, offset) ^ word_at(right, length, offset)
    return difference == 0


def _estimate_distinct(pieces: Pieces, text: bool) -> int:
    """Count the hashes that fall in a small part of their range, by the cells that they mark."""
    if pieces.length < 1 << 16:
        return pieces.length
    cells = np.zeros(1 << 16, np.uint8)
    thinning = pieces.length.bit_length() - 16
    _mark_sample.each(len(pieces), pieces.table, text, cells, thinning)
    return int(-np.log(1 - np.count_nonzero(cells) / len(cells)) * len(cells) * 2**thinning)


@kernel
def _mark_sample(task: int, pieces: Span, text: int, cells: Span, thinning: int) -> None:
    piece = pieces[task]
    for row in range(piece.length):
        hashed = _entry(piece, row, text)[2]
        if hashed >> (16 + 16 - thinning) == 0:
            cells[hashed & 0xFFFF] = 1


@kernel
def _enter(task: int, pieces: Span, text: int, table: Span, slots: Span, batch: Span) -> None:
    piece, capacity = pieces[task], len(table) >> 1
    # A batch is hashed before it is looked up, so that its cache misses overlap.
    for start in range(0, piece.length, _BATCH):
        count = min(_BATCH, piece.length - start)
        for row in range(count):
            head, tail, hashed = _entry(piece, start + row, text)
            slot = ((hashed * capacity) >> 32) & _LOW
            prefetch(table, 2 * slot)
            batch[3 * row], batch[3 * row + 1], batch[3 * row + 2] = head, tail, slot
        for row in range(count):
            found = _find_or_add(table, batch[3 * row], batch[3 * row + 1], batch[3 * row + 2])
            slots[piece.row + start + row] = found


def _find_or_add(table: Span, head: int, tail: int, slot: int) -> int:
    probes = 0
    while probes < _MOST_PROBES:
        held = load_acquire(table, 2 * slot)
        if held == head and (
            table[2 * slot + 1] == tail
            or (_length(head) > INLINE and _same_text(table[2 * slot + 1], tail, _length(head)))
        ):
            return slot
        if held == _EMPTY:
            if compare_swap(table, 2 * slot, _EMPTY, _BUSY):
                table[2 * slot + 1] = tail
                store_release(table, 2 * slot, head)
                return slot
        elif held != _BUSY:
            slot = slot + 1 if 2 * slot + 2 < len(table) else 0
            probes += 1
    raise _FullError


def _bytes_of(table: Span, slot: int) -> Any:
    length = _length(table[2 * slot])
    start = address_of(table) + 16 * slot + 4 if length <= INLINE else table[2 * slot + 1]
    return span_at(np.uint8, start, length)


def _key(table: Span, slot: int, depth: int) -> int:
    """Seven bytes of an id from `depth` on, then how many are left (8 for more than seven)."""
    if table[2 * slot] == _INTEGER:
        return int(table[2 * slot + 1] ^ _SIGN)
    text = _bytes_of(table, slot)
    word = word_at(address_of(text), max(len(text), INLINE), depth)
    return (word & ~0xFF) | min(len(text) - depth, 8)


def _sorted_slots(table: Span) -> Span:
    """The occupied slots in the order of their ids, by a sample sort."""
    capacity = len(table) // 2
    tasks = task_count(capacity)
    buckets = 1 << min((capacity // _BUCKET_ROWS).bit_length(), 10)
    depth, splitters = 0, np.empty(0, np.int64)
    if buckets > 1:
        sample = np.flatnonzero(table[: 64 * buckets : 2])
        if len(sample):
            shared = np.empty(tasks, np.int64)
            _shared_prefix.each(tasks, table, sample[0], shared)
            depth = int(shared.min())
        _take_keys(table, sample, depth)
        sample = np.sort(np.append(sample, 0).view(np.uint64)).view(np.int64)
        splitters = sample[np.arange(1, buckets) * len(sample) // buckets]
    counts, found = np.zeros(tasks * buckets, np.int64), np.empty(tasks, np.int64)
    listed = np.empty(capacity, _LISTED)
    _list_slots.each(tasks, table, depth, splitters, listed, found, counts)
    bounds = deal(counts, buckets)
    keys, slots = np.empty(bounds[-1], np.int64), np.empty(bounds[-1], np.int64)
    _fill_buckets.each(tasks, listed, found, counts, keys, slots)
    del listed
    most = int(np.diff(bounds).max())
    scratch, stack = PerThread(lambda _: scratch_for(most)), PerThread(lambda _: scratch_for(most))
    _sort_bucket.each(buckets, bounds, table, depth, keys, slots, scratch, stack)
    return slots


@kernel
def _shared_prefix(task: int, table: Span, model: int, shared: Span) -> None:
    """How many leading bytes all of this task's ids have in common with one of them."""
    first = _bytes_of(table, model)
    length = max(len(first), 0)
    start, stop = share(task, len(shared), len(table) >> 1)
    for slot in range(start, stop):
        if length == 0:
            break
        if table[2 * slot] != _EMPTY:
            text, same = _bytes_of(table, slot), 0
            while same < min(length, len(text)) and text[same] == first[same]:
                same += 1
            length = same
    shared[task] = length


@kernel
def _take_keys(table: Span, slots: Span, depth: int) -> None:
    for row in range(len(slots)):
        slots[row] = _key(table, slots[row], depth)


def _prefetch_text(table: Span, slot: int, depth: int) -> None:
    prefetch(_bytes_of(table, slot), depth)


@kernel
def _list_slots(
    task: int, table: Span, depth: int, splitters: Span, listed: Span, found: Span, counts: Span
) -> None:
    """List a share of the occupied slots, with their keys and buckets, at the share's start."""
    start, stop = share(task, len(found), len(listed))
    listed, count = listed[start:stop], 0
    for slot in range(start, stop):
        listed[count].slot = slot
        count += table[2 * slot] != _EMPTY
    found[task], counts = count, counts[task * (len(splitters) + 1) :]
    for row in range(count):
        _prefetch_text(table, listed[min(row + 16, count - 1)].slot, depth)
        listed[row].key, listed[row].bucket = _key(table, listed[row].slot, depth), 0
    # Many searches take each step together, since one alone would wait on itself.
    for first in range(0, count, _BATCH):
        batch, step = listed[first : min(first + _BATCH, count)], (len(splitters) + 1) >> 1
        while step:
            for each in batch:
                each.bucket += step * below(splitters[each.bucket + step - 1], each.key)
            step >>= 1
        for each in batch:
            counts[each.bucket] += 1


@kernel
def _fill_buckets(
    task: int, listed: Span, found: Span, places: Span, keys: Span, slots: Span
) -> None:
    places = places[task * (len(places) // len(found)) :]
    start = share(task, len(found), len(listed))[0]
    for each in listed[start : start + found[task]]:
        place = places[each.bucket]
        places[each.bucket] = place + 1
        keys[place], slots[place] = each.key, each.slot


@kernel
def _sort_bucket(
    bucket: int,
    bounds: Span,
    table: Span,
    first_depth: int,
    keys: Span,
    slots: Span,
    scratch: Span,
    stack: Span,
) -> None:
    stack[0], stack[1], stack[2] = bounds[bucket], bounds[bucket + 1], first_depth
    height = 3
    while height:
        height -= 3
        start, stop, depth = stack[height], stack[height + 1], stack[height + 2]
        if depth > first_depth:
            for row in range(start, stop):
                keys[row] = _key(table, slots[row], depth)
        sort_pairs(keys[start:stop], slots[start:stop], scratch, -1)
        while start < stop:
            end = start + 1
            while end < stop and keys[end] == keys[start]:
                end += 1
            if end - start > 1:
                stack[height], stack[height + 1], stack[height + 2] = start, end, depth + 7
                height += 3
            start = end


@kernel
def _rank(
    task: int, tasks: int, slots: Span, table: Span, ranks: Span, entries: Span, sizes: Span
) -> None:
    start, stop = share(task, tasks, len(slots))
    for rank in range(start, stop):
        ahead = slots[min(rank + 24, stop - 1)]
        prefetch(table, 2 * ahead)
        prefetch(ranks, ahead)
        slot = slots[rank]
        ranks[slot] = rank
        entries[2 * rank], entries[2 * rank + 1] = table[2 * slot], table[2 * slot + 1]
        sizes[rank] = _length(table[2 * slot])


@kernel
def renumber(task: int, tasks: int, numbers: Span, replacements: Span) -> None:
    """Look every number up in `replacements`, in place."""
    start, stop = share(task, tasks, len(numbers))
    for row in range(start, stop):
        numbers[row] = replacements[numbers[row]]


@kernel
def _copy_texts(task: int, tasks: int, entries: Span, offsets: Span, content: Span) -> None:
    start, stop = share(task, tasks, len(offsets) - 1)
    for rank in range(start, stop):
        _prefetch_text(entries, min(rank + 16, stop - 1), 0)
        copy(_bytes_of(entries, rank), content[offsets[rank] :])
