"""Lists and sets in state and messages. Their items live in arenas, freed all at once."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from stepgraph.compiler.primitives import convert, equal, less, mixed
from stepgraph.native import Span
from stepgraph.native.buffer import allocate, free
from stepgraph.native.kinds import SLOT, Value
from stepgraph.native.ordering import heap_sort
from stepgraph.native.primitives import copy, item_size, outlined, span_at

_set_of = set  # Numba has no set comprehensions.
_UNINDEXED = 8
_FIRST_ITEMS = 4
_MOST_ITEMS = 1 << 30


def claim(arena: Any, size: int) -> int:
    """The address of some bytes that stay where they are until the arena is reset."""
    size = (size + 7) & -8
    if arena.next + size > arena.stop:
        _add_block(arena, size)
    arena.next += size
    return int(arena.next - size)


@outlined
def _add_block(arena: Any, size: int) -> None:
    size = max(size, min(2 * (arena.stop - arena.start), 1 << 20), 1 << 10)
    arena.blocks.append(allocate(0, 0, size))
    arena.start = arena.next = arena.blocks.items[arena.blocks.length - 1]
    arena.stop = arena.start + size


def reset(arena: Any) -> None:
    """Free every block but the last, and start that again."""
    if arena.blocks.length > 1:
        for block in arena.blocks.items[0 : arena.blocks.length - 1]:
            free(block)
        arena.blocks.items[0], arena.blocks.length = arena.start, 1
    arena.next = arena.start


def _ascending(_: Any, first: Any, second: Any) -> Any:
    return less(first, second)


def freeze(handle: Any, arena: Any, values: Any) -> None:
    """Make a handle of a copy of some values that will not change. A set's are sorted."""
    handle.address = handle.length = handle.capacity = 0
    if values is not None:
        items = span_at(handle.item, 0, 0)
        handle.address = claim(arena, len(values) * item_size(items))
        items, length = span_at(handle.item, handle.address, len(values)), len(values)
        for position, value in enumerate(values):
            items[position] = convert(handle.item, value)
        if handle.unique:
            heap_sort(items, _ascending, 0)
            length = 0
            for item in items:
                if length == 0 or not equal(item, items[length - 1]):
                    items[length] = item
                    length += 1
        handle.length = length


def checked(position: int, length: int) -> int:
    """A position that may count from the end."""
    position += length if position < 0 else 0
    if position < 0 or position >= length:
        raise IndexError("index out of range")
    return position


class Items(Value):
    _handle: Any
    _arena: Any

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Any]: ...

    def _items(self) -> Span:
        items: Span = span_at(self._handle.item, self._handle.address, self._handle.length)
        return items

    def _scan(self, value: Any) -> int:
        items, position = self._items(), 0
        while position < len(items) and not equal(items[position], value):
            position += 1
        return position if position < len(items) else -1

    def _move(self, capacity: int, extra: int) -> None:
        if capacity > _MOST_ITEMS:
            raise MemoryError("a list or set holds at most 2**30 items")
        old = self._items()
        self._handle.address = claim(self._arena, capacity * item_size(old) + extra)
        self._handle.capacity = capacity
        copy(old, self._items())

    def __len__(self) -> int:
        return int(self._handle.length)

    def __getitem__(self, position: int) -> Any:
        return self._items()[checked(position, len(self))]

    def __ne__(self, other: Any) -> bool:
        return not self.__eq__(other)


class FrozenList(Items):
    """A list in a message or a parameter."""

    def __contains__(self, value: Any) -> bool:
        return self._scan(value) >= 0

    def __eq__(self, other: Any) -> bool:
        same = len(self) == len(other)
        for position in range(len(self) if same else 0):
            same &= equal(self[position], other[position])
        return same

    def __add__(self, other: Any) -> Any:
        return list(self) + [convert(self._handle.item, value) for value in other]

    def __radd__(self, other: Any) -> Any:
        return [convert(self._handle.item, value) for value in other] + list(self)

    def _slice(self, bounds: slice) -> Any:
        return list(self)[bounds]

    def copy(self) -> Any:
        return list(self)

    def index(self, value: Any) -> int:
        if value not in self:
            raise ValueError("the value is not in the list")
        return self._scan(value)

    def count(self, value: Any) -> int:
        total = 0
        for item in self._items():
            total += equal(item, value)
        return total


class List(FrozenList):
    """A list in a vertex's state."""

    def _reserve(self, length: int) -> None:
        if length > self._handle.capacity:
            self._move(max(length, 2 * self._handle.capacity, _FIRST_ITEMS), 0)

    def _assign(self, values: Any) -> None:
        if values is None:
            self.clear()
        else:
            self._reserve(max(len(values), len(self)))
            items = span_at(self._handle.item, self._handle.address, 0)
            for position, value in enumerate(values):
                items[position] = convert(self._handle.item, value)
            self._handle.length = len(values)

    def __setitem__(self, position: int, value: Any) -> None:
        self._reserve(len(self))
        self._items()[checked(position, len(self))] = convert(self._handle.item, value)

    def __iadd__(self, values: Any) -> "List":
        self.extend(values)
        return self

    def append(self, value: Any) -> None:
        self._reserve(len(self) + 1)
        self._items()[len(self)] = convert(self._handle.item, value)
        self._handle.length += 1

    def extend(self, values: Any) -> None:
        left = len(values)
        for value in values:
            if left == 0:
                break
            self.append(value)
            left -= 1

    def insert(self, position: int, value: Any) -> None:
        position = max(position + len(self), 0) if position < 0 else min(position, len(self))
        self.append(value)
        copy(self._items()[position : len(self) - 1], self._items()[position + 1 :])
        self[position] = value

    def pop(self, position: int = -1) -> Any:
        self._reserve(len(self))
        position = checked(position, len(self))
        value = self[position]
        copy(self._items()[position + 1 :], self._items()[position:])
        self._handle.length -= 1
        return value

    def remove(self, value: Any) -> None:
        self.pop(self.index(value))

    def clear(self) -> None:
        self._handle.length = 0

    def sort(self, reverse: bool = False) -> None:
        self._reserve(len(self))
        heap_sort(self._items(), _ascending, 0)
        if reverse:
            self.reverse()

    def reverse(self) -> None:
        for front in range(len(self) >> 1):
            self[front], self[-1 - front] = self[-1 - front], self[front]


class FrozenSet(Items):
    """A set in a message or a parameter, whose items are in order."""

    def __contains__(self, value: Any) -> bool:
        items = self._items()
        low, high = 0, len(items)
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if less(items[middle], value) else (low, middle)
        return low < len(items) and equal(items[low], value)

    def __eq__(self, other: Any) -> bool:
        return len(self) == len(other) and self.issubset(other)

    def __or__(self, other: Any) -> Any:
        return set(self) | _set_of([convert(self._handle.item, value) for value in other])

    def __and__(self, other: Any) -> Any:
        return _set_of([convert(self._handle.item, value) for value in other if value in self])

    def __sub__(self, other: Any) -> Any:
        return _set_of([value for value in self._items() if value not in other])

    def __rsub__(self, other: Any) -> Any:
        return _set_of([value for value in other if value not in self])

    __ror__ = union = __or__
    __rand__ = intersection = __and__
    difference = __sub__

    def issubset(self, other: Any) -> bool:
        inside = True
        for value in self._items():
            inside &= value in other
        return inside

    __le__ = issubset

    def copy(self) -> Any:
        return set(self)


class Set(FrozenSet):
    """A set in a vertex's state: its items and, once there are more than a few, a hash index.

    The index holds positions plus one, and in its last cell how many it holds. An entry may be
    stale after a removal, which costs a probe and no more.
    """

    def _index(self) -> Span:
        start = self._handle.address + ((self._handle.capacity * item_size(self._items()) + 3) & -4)
        index: Span = span_at(SLOT, start, 2 * self._handle.capacity)
        return index

    def _find(self, value: Any) -> int:
        if len(self) <= _UNINDEXED:
            return self._scan(value)
        self._reserve(len(self))
        index, items = self._index(), self._items()
        cell = mixed(0, value) & (len(index) - 1)
        while index[cell]:
            if index[cell] <= len(items) and equal(items[index[cell] - 1], value):
                return int(index[cell] - 1)
            cell = (cell + 1) & (len(index) - 1)
        return -1

    def _enter(self, position: int) -> None:
        index = self._index()
        cell = mixed(0, self._items()[position]) & (len(index) - 1)
        while index[cell]:
            cell = (cell + 1) & (len(index) - 1)
        index[cell] = position + 1
        index[len(index)] += 1

    @outlined
    def _reindex(self) -> None:
        index = self._index()
        for cell in range(len(index) + 1):
            index[cell] = 0
        for position in range(len(self)):
            self._enter(position)

    def _note(self, position: int) -> None:
        if self._handle.capacity > _UNINDEXED:
            self._enter(position)
            if 2 * self._index()[2 * self._handle.capacity] > 3 * self._handle.capacity:
                self._reindex()

    def _reserve(self, length: int) -> None:
        if length > self._handle.capacity:
            capacity = 1
            while capacity < length:
                capacity *= 2
            self._move(capacity, 8 * capacity + 8 if capacity > _UNINDEXED else 0)
            if capacity > _UNINDEXED:
                self._reindex()

    def _assign(self, values: Any) -> None:
        if values is None:
            self.clear()
        elif not self.__eq__(values):
            self.clear()
            self.update(values)

    def __contains__(self, value: Any) -> bool:
        return self._find(convert(self._handle.item, value)) >= 0

    def __ior__(self, values: Any) -> "Set":
        self.update(values)
        return self

    def add(self, value: Any) -> None:
        if value not in self:
            self._reserve(len(self) + 1)
            self._items()[len(self)] = convert(self._handle.item, value)
            self._handle.length += 1
            self._note(len(self) - 1)

    def update(self, values: Any) -> None:
        for value in values:
            self.add(value)

    def discard(self, value: Any) -> None:
        position = self._find(convert(self._handle.item, value))
        if position >= 0:
            self._reserve(len(self))
            self._handle.length -= 1
            if position < len(self):
                self._items()[position] = self._items()[len(self)]
                self._note(position)

    def remove(self, value: Any) -> None:
        if value not in self:
            raise KeyError("the value is not in the set")
        self.discard(value)

    def clear(self) -> None:
        self._handle.length = 0
