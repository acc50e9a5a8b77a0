"""A sort for kernels that compares with any function, and needs no memory."""

from typing import Any


def heap_sort(items: Any, before: Any, context: Any) -> None:
    """Sort in place by `before(context, first, second)`. Items in order cost one pass."""
    count, position = len(items), 1
    while position < count and not before(context, items[position], items[position - 1]):
        position += 1
    if position >= count:
        return
    root = count >> 1
    while count > 1:
        if root:
            root -= 1
        else:
            count -= 1
            items[0], items[count] = items[count], items[0]
        parent, child, sinking = root, 2 * root + 1, items[root]
        while child < count:
            if child + 1 < count and before(context, items[child], items[child + 1]):
                child += 1
            if not before(context, sinking, items[child]):
                break
            items[parent] = items[child]
            parent, child = child, 2 * child + 1
        items[parent] = sinking
