"""Arrays that kernels can grow."""

import ctypes
import mmap
from functools import cache
from typing import Any

import numpy as np

from stepgraph.native.kernel import kernel
from stepgraph.native.kinds import INT, Kind, Span, SpanOf, Struct
from stepgraph.native.primitives import (
    address_of,
    call_c,
    call_python,
    copy,
    fetch_add,
    hook_cell,
    item_size,
    outlined,
    span_at,
)

_HAS_HUGE_PAGES = hasattr(mmap, "MADV_HUGEPAGE")
_HUGE_PAGES_PLEASE = getattr(mmap, "MADV_HUGEPAGE", 0)
_PAGE, _HUGE_PAGE = mmap.PAGESIZE, 1 << 21


@outlined
def allocate(old: int, old_size: int, size: int) -> int:
    """Resize a block of memory (a new one if `old` is 0), unless the machine has too little."""
    if fetch_add(hook_cell("allowance"), 0, old_size - size) < size - old_size:
        call_python("allow", size - old_size)
    block: int = call_c("PyMem_RawRealloc", old, size)
    if block == 0:
        raise MemoryError
    if _HAS_HUGE_PAGES and size >= _HUGE_PAGE:
        call_c("madvise", block & -_PAGE, size + (block & (_PAGE - 1)), _HUGE_PAGES_PLEASE)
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

    def append_if(self, wanted: bool, item: Any) -> None:
        """With no branch on `wanted`."""
        position = self.extend(1)
        self.items[position], self.length = item, position + wanted

    def extend(self, count: int) -> int:
        """Add room for some items, and return the position of the first."""
        position = self.length
        if position + count > len(self.items):
            self.grow(position + count)
        self.length = position + count
        return position

    def used(self) -> Span:
        return self.items[0 : self.length]

    def take(self, other: "Buffer") -> None:
        """Move all of another buffer's items to the end of this one."""
        if other.length:
            position = self.extend(other.length)
            copy(other.used(), self.items[position:])
            other.length = 0

    def swap(self, other: "Buffer") -> None:
        self.items, other.items = other.items, self.items
        self.length, other.length = other.length, self.length

    @outlined
    def grow(self, length: int) -> None:
        size, old = item_size(self.items), len(self.items)
        capacity = max(length, old + (old >> 1), 64)
        block = allocate(address_of(self.items), old * size, capacity * size)
        self.items = span_at(self.items, block, capacity)


class Blocks(Buffer):
    """A buffer of the addresses of blocks, which are freed with it."""


def buffer_of(item: Kind, methods: type = Buffer) -> Struct:
    return Struct({"items": SpanOf(item), "length": INT}, methods)


def view(buffer: Any, dtype: np.dtype[Any]) -> Span:
    """The items in use, valid until the buffer next grows or is released."""
    (address, _), length = buffer.item()
    if length == 0:
        return np.empty(0, dtype)
    memory = (ctypes.c_char * (length * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype)


def release(array: Span, kind: Struct) -> None:
    """Free every buffer in an array of structs, leaving them empty."""
    words = array.reshape(-1).view(np.int64)
    _release(words, kind.dtype.itemsize // 8, _words_of(kind, Blocks), _words_of(kind, Buffer))


@cache
def _words_of(kind: Struct, methods: type) -> Span:
    """Where in a struct its buffers of some class are."""
    found = [np.zeros(int(issubclass(kind.methods, methods)), np.int64)]
    for name, field in kind.fields.items():
        if isinstance(field, Struct):
            found.append(_words_of(field, methods) + kind.offsets[name] // 8)
    return np.concatenate(found)


@kernel
def _release(words: Span, stride: int, owners: Span, buffers: Span) -> None:
    for start in range(0, len(words), stride):
        for at in owners:
            for block in span_at(words, words[start + at], words[start + at + 2]):
                free(block)
        for at in buffers:
            free(words[start + at])
            words[start + at] = words[start + at + 1] = words[start + at + 2] = 0
