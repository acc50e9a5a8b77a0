"""Calling compiled functions from Python."""

import ctypes
import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stepgraph.native import threads
from stepgraph.native.frame import Frame, address
from stepgraph.native.freezing import Freezer, digest
from stepgraph.native.kinds import FLOAT, INT, Kind, Span, span_of
from stepgraph.native.primitives import fetch_add, tick

_FIRST_SITE = 2


class FaultError(Exception):
    """Compiled code raised `__cause__` at a marked `site` (see `backend.pipeline.Dialect`)."""

    def __init__(self, site: int) -> None:
        self.site = site


@dataclass
class PerThread:
    """An argument of `each` that every thread makes for itself, such as scratch space."""

    make: Callable[[int], Any]
    """Given the thread's number, from 0."""


def _take_tasks(function: Any, tasks: Span, *arguments: Any) -> None:
    task = fetch_add(tasks, 0, 1)
    while task < tasks[1]:
        function(*((task,) + arguments))  # noqa: RUF005 (Numba cannot mix the two forms)
        tick()
        task = fetch_add(tasks, 0, 1)


class Kernel:
    """A function that is compiled for each mix of argument kinds that it meets."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._entries: dict[tuple[object, ...], Callable[[Any], int]] = {}
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Any) -> int:
        return self._bind(False, arguments)()

    def each(self, count: int, *arguments: Any) -> None:
        """Run `function(task, *arguments)` for each task below `count`, on all threads."""
        tasks = np.array([0, count], np.int64)
        width = min(count, threads.count()) if count > 1 else 1

        def bind(thread: int) -> Callable[[], int]:
            own = [each.make(thread) if isinstance(each, PerThread) else each for each in arguments]
            return self._bind(True, (tasks, *own))

        def work() -> None:
            try:
                calls.pop()()
            except BaseException:
                tasks[0] = count  # The other threads take no more.
                raise

        calls = list(map(bind, range(width)))
        if width == 1:
            calls[0]()
        else:
            threads.together(work, width)

    def _bind(self, tasks: bool, arguments: tuple[Any, ...]) -> Callable[[], int]:
        kinds: list[Kind] = []
        words = [0, 0]
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                kinds.append(span_of(argument.dtype))
                words += address(argument), len(argument)
            elif isinstance(argument, Frame):
                kinds.append(argument.kind)
                words.append(argument.memory.ctypes.data)
            elif isinstance(argument, float):
                kinds.append(FLOAT)
                words += struct.unpack("q", struct.pack("d", argument))
            else:
                kinds.append(INT)
                words.append(int(argument))
        key = (tasks, *kinds)
        entry = self._entries.get(key) or self._entries.setdefault(key, self._load(tasks, kinds))
        block = (ctypes.c_int64 * len(words))(*words)

        def call(_alive: object = arguments) -> int:
            if status := entry(block):
                raise _failure(status, block[1])
            return int(block[0])

        return call

    @cached_property
    def _frozen(self) -> tuple[Any, str]:
        freezer = Freezer()
        return freezer.freeze(self._function), freezer.digest

    def _load(self, tasks: bool, kinds: list[Kind]) -> Callable[[Any], int]:
        from stepgraph.native import loader

        function, identity = self._frozen

        def build(symbol: str) -> tuple[bytes, list[str]]:
            from stepgraph.native.backend.emit import emit

            for kind in kinds:
                for constant in getattr(kind, "constants", {}).values():
                    getattr(constant, "before_compiling", lambda: None)()
            if tasks:
                return emit(symbol, _take_tasks, [function], kinds)
            return emit(symbol, function, [], kinds)

        return loader.load(digest(identity, tasks, kinds), build)


class _Raised(ctypes.Structure):
    """The head of Numba's record of an exception."""

    _fields_ = (("pickled", ctypes.c_void_p), ("size", ctypes.c_int32))


def _failure(status: int, record: int) -> BaseException:
    raised = _Raised.from_address(record)
    cls, arguments, _ = pickle.loads(ctypes.string_at(raised.pickled, raised.size))
    error: BaseException = cls(*[each for each in arguments if isinstance(each, str | int | float)])
    if status < _FIRST_SITE:
        return error
    fault = FaultError(status - _FIRST_SITE)
    fault.__cause__ = error
    return fault


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile a function on first use, and keep its machine code on disk."""
    return Kernel(function)
