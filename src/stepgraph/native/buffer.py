"""Arrays that kernels can grow."""

import ctypes
from typing import Any

import numpy as np

from stepgraph.native.kernel import kernel
from stepgraph.native.kinds import INT, Kind, Span, SpanOf, Struct
from stepgraph.native.primitives import (
    address_of,
    call_c,
    call_python,
    fetch_add,
    hook_cell,
    item_size,
    outlined,
    span_at,
)


@outlined
def allocate(old: int, old_size: int, size: int) -> int:
    """Resize a block of memory (a new one if `old` is 0), unless the machine has too little."""
    if fetch_add(hook_cell("allowance"), 0, old_size - size) < size - old_size:
        call_python("allow", size - old_size)
    block: int = call_c("PyMem_RawRealloc", old, size)
    if block == 0:
        raise MemoryError
    return block


def free(block: int) -> None:
    call_c("PyMem_RawFree", block)


class Buffer:
    """The first `length` of `items` are in use. Its owner must `release` it."""

    items: Span
    length: int

    def append(self, item: Any) -> None:
        position = self.extend(1)
        self.items[position] = item

    def extend(self, count: int) -> int:
        """Add room for some items, and return the position of the first."""
        position = self.length
        if position + count > len(self.items):
            self.grow(position + count)
        self.length = position + count
        return position

    @outlined
    def grow(self, length: int) -> None:
        size, old = item_size(self.items), len(self.items)
        capacity = max(length, old + (old >> 1), 64)
        block = allocate(address_of(self.items), old * size, capacity * size)
        self.items = span_at(self.items, block, capacity)


def buffer_of(item: Kind) -> Struct:
    return Struct({"items": SpanOf(item), "length": INT}, Buffer)


def view(buffer: np.void, dtype: np.dtype[Any]) -> Span:
    """The items in use, valid until the buffer next grows or is released."""
    (address, _), length = buffer.item()
    if length == 0:
        return np.empty(0, dtype)
    return np.frombuffer((ctypes.c_char * (length * dtype.itemsize)).from_address(address), dtype)


def release(buffers: Span) -> None:
    """Free an array of buffers, leaving them empty."""
    _free_all(np.ascontiguousarray(buffers["items"]["address"]).ravel())
    buffers[...] = 0


@kernel
def _free_all(blocks: Span) -> None:
    for block in blocks:
        free(block)
