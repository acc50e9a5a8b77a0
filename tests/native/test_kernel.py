import numpy as np
import pytest

from stepgraph.native import kernel, threads
from stepgraph.native.ordering import heap_sort
from stepgraph.native.primitives import fetch_add, load_acquire, tick


@kernel
def visit(task, visits):
    for _ in range(200):
        fetch_add(visits, task, 1)


def test_each_task_runs_exactly_once_with_more_threads_than_cores():
    visits = np.zeros(500, np.int64)
    with threads.limit(12):
        for _ in range(1500):
            visit.each(len(visits), visits)
    assert (visits == 200 * 1500).all()


@kernel
def fail_or_spin(task, never):
    if task == 1:
        raise KeyError("the second task")
    while not load_acquire(never, 0):
        tick()


def test_a_failure_stops_the_other_threads():
    with threads.limit(3), pytest.raises(KeyError, match="the second task"):
        fail_or_spin.each(9, np.zeros(1, np.int64))


@kernel
def total(values, scale):
    result = 0.0
    for value in values[1:]:
        result += value * scale
    return int(result)


def test_a_kernel_takes_any_contiguous_array():
    for dtype in (np.uint8, np.int32, np.float64):
        assert total(np.array([9, 200, 100], dtype), 0.5) == 150
    with pytest.raises(TypeError, match="contiguous"):
        total(np.arange(6)[::2], 1.0)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 50])
def test_heap_sort(size):
    items = np.random.default_rng(size).integers(0, 20, size).tolist()
    expected = sorted(items)
    heap_sort(items, lambda _, first, second: first < second, None)
    assert items == expected
