"""The kernels that group, expand and merge edges."""

import secrets

import numpy as np

from stepgraph.graph.sorting import deal, scrambled, scratch_for, share, sort_pairs, task_count
from stepgraph.native import PerThread, Span, kernel
from stepgraph.native.memory import for_edges
from stepgraph.native.primitives import fetch_add

_BUCKET_EDGES = 1 << 15
_MOST_BUCKET_BITS = 11


def balanced_bounds(offsets: Span, parts: int) -> Span:
    """Cut the vertices into ranges that have about as many vertices plus edges each."""
    bounds = np.empty(parts + 1, np.int64)
    _balance(offsets, bounds)
    return bounds


@kernel
def _balance(offsets: Span, bounds: Span) -> None:
    size = len(offsets) - 1
    for part in range(len(bounds)):
        wanted, low, high = (offsets[size] + size) * part // (len(bounds) - 1), 0, size
        while low < high:
            middle = (low + high) >> 1
            if offsets[middle] + middle < wanted:
                low = middle + 1
            else:
                high = middle
        bounds[part] = low


def vertex_tasks(offsets: Span) -> Span:
    return balanced_bounds(offsets, 4 * task_count(len(offsets) + int(offsets[-1])) - 3)


def group(
    sources: Span, targets: Span, payload: Span, size: int, by_target: bool
) -> tuple[Span, Span, Span, int]:
    """Offsets, targets and payload in order of source, and how many edges repeat the one before.

    Within a source the order is by target and then payload, or else as given.
    """
    bits = max(size - 1, 0).bit_length()
    shift = max(bits - min((len(sources) // _BUCKET_EDGES).bit_length(), _MOST_BUCKET_BITS), 0)
    buckets, tasks = (size >> shift) + 1, task_count(len(sources))
    counts, descents = np.zeros(tasks * buckets, np.int64), np.zeros(1, np.int64)
    _count_buckets.each(tasks, tasks, sources, shift, counts, descents)
    bounds = deal(counts, buckets)
    if descents[0]:
        dealt = [for_edges(len(each), each.dtype) for each in (sources, targets, payload)]
        _fill_buckets.each(tasks, tasks, shift, counts, sources, targets, payload, *dealt)
        sources, targets, payload = dealt
    else:
        targets, payload = _copy(targets), _copy(payload)
    offsets, repeats = np.empty(size + 1, np.int64), np.zeros(1, np.int64)
    offsets[size] = len(sources)
    most = int(np.diff(bounds).max())
    target_bits = int(targets.max()).bit_length() if by_target and len(targets) else 32
    pairs, scratch = PerThread(lambda _: scratch_for(most)), PerThread(lambda _: scratch_for(most))
    _sort_bucket.each(
        buckets,
        *(bounds, shift, target_bits, by_target),
        *(sources, targets, payload, offsets, repeats, pairs, scratch),
    )
    return offsets, targets, payload, int(repeats[0])


def _copy(array: Span) -> Span:
    copy: Span = for_edges(len(array), array.dtype)
    copy[:] = array
    return copy


@kernel
def _count_buckets(
    task: int, tasks: int, sources: Span, shift: int, counts: Span, descents: Span
) -> None:
    counts = counts[task * (len(counts) // tasks) :]
    start, stop = share(task, tasks, len(sources))
    found = 0
    for edge in range(start, stop):
        counts[sources[edge] >> shift] += 1
        found += (sources[edge] >> shift) < (sources[max(edge - 1, 0)] >> shift)
    fetch_add(descents, 0, found)


@kernel
def _fill_buckets(
    task: int,
    tasks: int,
    shift: int,
    places: Span,
    sources: Span,
    targets: Span,
    payload: Span,
    to_sources: Span,
    to_targets: Span,
    to_payload: Span,
) -> None:
    places = places[task * (len(places) // tasks) :]
    start, stop = share(task, tasks, len(sources))
    for edge in range(start, stop):
        place = places[sources[edge] >> shift]
        places[sources[edge] >> shift] = place + 1
        to_sources[place], to_targets[place] = sources[edge], targets[edge]
        if len(payload):
            to_payload[place] = payload[edge]


@kernel
def _sort_bucket(
    bucket: int,
    bounds: Span,
    shift: int,
    target_bits: int,
    by_target: int,
    sources: Span,
    targets: Span,
    payload: Span,
    offsets: Span,
    repeats: Span,
    pairs: Span,
    scratch: Span,
) -> None:
    start, count = bounds[bucket], bounds[bucket + 1] - bounds[bucket]
    first, target_mask = bucket << shift, (1 << target_bits) - 1
    mask = -1 if by_target else ~target_mask
    keys, values = pairs[0:count], pairs[count : count + (count if len(payload) else 0)]
    for edge in range(count):
        source, target = np.int64(sources[start + edge]), np.int64(targets[start + edge])
        keys[edge] = ((source - first) << target_bits) | target
    for edge in range(len(values)):
        values[edge] = payload[start + edge]
    descents = 0
    for edge in range(1, count):
        descents += (keys[edge] & mask) < (keys[edge - 1] & mask)
    if descents:
        sort_pairs(keys, values, scratch, mask)
    if by_target and len(values):
        fetch_add(repeats, 0, _sort_repeats(keys, values, scratch))
    for edge in range(count):
        targets[start + edge] = keys[edge] & target_mask
    for edge in range(len(values)):
        payload[start + edge] = values[edge]
    _fill_offsets(
        keys, target_bits, start, offsets[first : min(first + (1 << shift), len(offsets) - 1)]
    )


def _sort_repeats(keys: Span, values: Span, scratch: Span) -> int:
    repeats, start = 0, 0
    for edge in range(1, len(keys) + 1):
        if edge == len(keys) or keys[edge] != keys[start]:
            if edge - start > 1:
                sort_pairs(values[start:edge], values[0:0], scratch, -1)
                repeats += edge - start - 1
            start = edge
    return repeats


def _fill_offsets(keys: Span, target_bits: int, start: int, offsets: Span) -> None:
    # Walking backwards leaves each vertex's first edge, with no branch to mispredict.
    following = start + len(keys)
    for vertex in range(len(offsets)):
        offsets[vertex] = following
    for edge in range(len(keys) - 1, -1, -1):
        offsets[keys[edge] >> target_bits] = start + edge
    for vertex in range(len(offsets) - 1, -1, -1):
        following = min(following, offsets[vertex])
        offsets[vertex] = following


def sources_of(offsets: Span) -> Span:
    """The source of each edge."""
    sources, bounds = for_edges(offsets[-1], np.uint32), vertex_tasks(offsets)
    _expand.each(len(bounds) - 1, bounds, offsets, sources)
    return sources


@kernel
def _expand(task: int, bounds: Span, offsets: Span, sources: Span) -> None:
    for vertex in range(bounds[task], bounds[task + 1]):
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            sources[edge] = vertex


def is_symmetric(offsets: Span, targets: Span) -> bool:
    """By a sum of randomly keyed hashes, which is wrong with a chance of about 2**-64."""
    bounds, balance = vertex_tasks(offsets), np.zeros(1, np.int64)
    _weigh_directions.each(len(bounds) - 1, bounds, offsets, targets, secrets.randbits(63), balance)
    return not balance[0]


@kernel
def _weigh_directions(
    task: int, bounds: Span, offsets: Span, targets: Span, key: int, balance: Span
) -> None:
    total = 0
    for source in range(bounds[task], bounds[task + 1]):
        for target in targets[offsets[source] : offsets[source + 1]]:
            total += scrambled(key ^ (source << 32 | target)) - scrambled(
                key ^ (target << 32 | source)
            )
    fetch_add(balance, 0, total)


def is_sound(offsets: Span, targets: Span) -> bool:
    """Whether kernels can follow some stored edges without leaving them."""
    size, faults = len(offsets) - 1, np.zeros(1, np.int64)
    if offsets.dtype != np.int64 or targets.dtype != np.uint32 or size < 0:
        return False
    _count_strays.each(task_count(len(targets)), task_count(len(targets)), targets, size, faults)
    return (
        not faults[0]
        and (offsets[0], offsets[-1]) == (0, len(targets))
        and bool((offsets[1:] >= offsets[:-1]).all())
    )


@kernel
def _count_strays(task: int, tasks: int, targets: Span, size: int, strays: Span) -> None:
    start, stop = share(task, tasks, len(targets))
    greatest = -1
    for target in targets[start:stop]:
        greatest = max(greatest, target)
    fetch_add(strays, 0, greatest >= size)


def count_targets(targets: Span, size: int) -> Span:
    """How many edges lead to each of `size` vertices."""
    tasks = max(min(task_count(len(targets)) // 4, len(targets) // max(size, 1)), 1)
    counts = np.zeros(tasks * size, np.uint32)
    _count_targets.each(tasks, tasks, targets, counts)
    return counts if tasks == 1 else counts.reshape(tasks, size).sum(axis=0, dtype=np.uint32)


@kernel
def _count_targets(task: int, tasks: int, targets: Span, counts: Span) -> None:
    counts = counts[task * (len(counts) // tasks) :]
    start, stop = share(task, tasks, len(targets))
    for target in targets[start:stop]:
        counts[target] += 1


def merge(
    offsets: Span, targets: Span, more_offsets: Span, more: Span, only_new: bool, with_rows: bool
) -> tuple[Span, Span, Span, bool]:
    """Offsets and targets of two adjacencies as one, each edge's row in the two laid end to end,
    and whether shared targets occur equally often in both."""
    bounds = vertex_tasks(offsets + more_offsets)
    merged, uneven = np.zeros(len(offsets), np.int64), np.zeros(1, np.int64)
    given = bounds, offsets, targets, more_offsets, more.astype(targets.dtype, copy=False), only_new
    _merge.each(len(bounds) - 1, *given, merged, targets[:0], merged[:0], uneven)
    np.cumsum(merged, out=merged)
    joined = for_edges(merged[-1], targets.dtype)
    rows = for_edges(merged[-1] if with_rows else 0, np.int64)
    if len(joined):
        _merge.each(len(bounds) - 1, *given, merged, joined, rows, uneven)
    return merged, joined, rows, not uneven[0]


@kernel
def _merge(
    task: int,
    bounds: Span,
    offsets: Span,
    targets: Span,
    more_offsets: Span,
    more: Span,
    only_new: int,
    merged: Span,
    joined: Span,
    rows: Span,
    uneven: Span,
) -> None:
    """Fill `joined` and `rows` or, while they are empty, put each vertex's count in `merged`."""
    for vertex in range(bounds[task], bounds[task + 1]):
        own, own_stop = offsets[vertex], offsets[vertex + 1]
        other, other_stop = more_offsets[vertex], more_offsets[vertex + 1]
        place = merged[vertex] if len(joined) else 0
        while own < own_stop or other < other_stop:
            if other == other_stop or (own < own_stop and targets[own] <= more[other]):
                target, row = targets[own], own
                own += 1
                if only_new and other < other_stop and more[other] == target:
                    other += 1
                    ours = own < own_stop and targets[own] == target
                    theirs = other < other_stop and more[other] == target
                    if ours != theirs:
                        uneven[0] = 1
                    while not ours and other < other_stop and more[other] == target:
                        other += 1
            else:
                target, row = more[other], len(targets) + other
                other += 1
            if len(joined):
                joined[place] = target
            if len(rows):
                rows[place] = row
            place += 1
        if not len(joined):
            merged[vertex + 1] = place
